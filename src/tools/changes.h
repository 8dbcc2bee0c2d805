/* Finding how a sandbox's files differ from those that it is noted to hold. For this folder. */
#pragma once

#include "sandbox/bulk.h"

/* Objects by name, which need not be UTF-8. They start empty. */
struct changes {
    json_t *changed; /* for changes_read */
    json_t *gone;    /* the digests that they had */
};

int changes_gather(struct sandbox *box, bool afresh, int caller, struct changes *changes,
                   struct error *err);

struct finding changes_read(const json_t *changed);

/* Returns 1 and the digest that it was noted with, or 0 if it is not held. */
int changes_find_held(const char *sandbox, const char *name, char digest[65], struct error *err);

int changes_note_held(const char *sandbox, const char *name, int64_t stamp, const char *digest,
                      struct error *err);
