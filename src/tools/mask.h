/* Keeping a caller's secrets out of results. For this folder. */
#pragma once

#include "tools/tool.h"

/* The strings to hide from a call: its own secrets, and those that its sandbox's background
 * processes were given. */
json_t *mask_gather(const struct call *call);

/* Moves text from `pending` to `out`, masked. Unless it is the last, whatever could be the start of
 * a secret stays behind. */
void mask_stream(const json_t *masked, struct buf *pending, bool is_last, struct buf *out);

/* Masks each string that is a member of it. */
int mask_result(const json_t *masked, json_t *result);
