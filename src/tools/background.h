/* An agent's background processes, for this folder. Each has a note, and a file for its output. */
#pragma once

#include "tools/tool.h"

/* Puts its id in the result. `timeout_ms` is 0 for none. */
int background_start(struct call *call, const char *code, const char *cid, int64_t timeout_ms,
                     struct error *err);

/* Each of these gives {id, pid, command, status, startedAt, logFile}, and perhaps cid, timeoutMs
 * and exitCode. The status is running or exited, and is up to date. */
json_t *background_list(const struct call *call, struct error *err);
json_t *background_find(const struct call *call, const char *id, struct error *err);

/* Asks it to end, and soon makes it. Brings `process` up to date. */
int background_stop(const struct call *call, json_t *process, struct error *err);
