/* What the file tools share: where a path really leads, and what they last saw there. For this
 * folder. */
#pragma once

#include "tools/tool.h"

#include <limits.h>

struct place {
    char path[PATH_MAX]; /* absolute, and through no link */
};

/* From the call's argument `path`, which if relative starts at the working directory. */
int place_find(const struct call *call, struct place *place, struct error *err);

/* The same, and fails unless it is beneath the working directory. */
int place_find_writable(const struct call *call, struct place *place, struct error *err);

int place_note_seen(const struct call *call, const struct place *place, const char *digest,
                    struct error *err);

/* Fails unless a tool has read or written it, and found these contents. */
int place_check_seen(const struct call *call, const struct place *place, const char *digest,
                     struct error *err);
