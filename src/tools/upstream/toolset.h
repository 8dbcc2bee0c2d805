/* What a server offers, as tools: its own, and four more for its resources and prompts. A toolset
 * is JSON that never changes. */
#pragma once

#include "tools/upstream/session.h"
#include "tools/upstream/upstream.h"

json_t *toolset_fetch(struct session *session, struct wait wait, struct error *err);

/* An array, as upstream_tools has it, or NULL if the toolset is. */
json_t *toolset_tools(const json_t *toolset);

/* As upstream_call, but it leaves `code` alone. No such tool is ERROR_NOT_FOUND. */
json_t *toolset_call(const json_t *toolset, struct session *session, struct upstream_call *call,
                     struct wait wait, struct error *err);
