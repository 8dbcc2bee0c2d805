/* Starting an agent's command, for this folder. */
#pragma once

#include "sandbox/process.h"
#include "tools/tool.h"

/* Starts it in the workspace's directory. With a `cid`, it gets that skill and the caller's
 * secrets. */
int run_start(struct call *call, struct operation *op, struct process_spec spec, const char *cid,
              int64_t *pid, struct error *err);

/* As a shell gives it. */
int run_exit_code(const struct process_end *end);
