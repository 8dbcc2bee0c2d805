/* Keeping a caller's secrets out of results. For this folder. */
#pragma once

#include "base/source.h"
#include "tools/tool.h"

#define MASK "[secret]"
#define MASK_MARGIN (64 * KIB) /* to read beyond what is shown, so that no secret is cut in two */

/* The strings to hide from a call: its own secrets, and those that its sandbox's background
 * processes were given. */
json_t *mask_gather(const struct call *call);

/* Short ones are left out of those. This adds them, for a command that was given them. */
int mask_short_ones_too(struct call *call, struct error *err);

bool mask_would_change(const json_t *masked, struct span text);

/* Moves text from `pending` to `out`, masked. Unless it is the last, some stays behind that could
 * be the start of a secret. */
void mask_stream(const json_t *masked, struct buf *pending, bool is_last, struct buf *out);

/* Masks its `error` and its `warning`. */
int mask_result(const json_t *masked, json_t *result);
