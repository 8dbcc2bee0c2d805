/* Finding how a sandbox's files differ from those that it is noted to hold. For this folder. */
#pragma once

#include "base/ration.h"
#include "sandbox/bulk.h"

/* Objects by name, which need not be UTF-8. */
struct changes {
    json_t *changed; /* for changes_read */
    json_t *gone;    /* the digests that they had */
    struct share memory;
};

#define auto_changes AUTO(changes_free)
void changes_free(struct changes *changes);

/* `earlier` is a part of the last `changed` that was not acted on, and counts until the sandbox
 * says otherwise. Without it, the whole tree is compared. `changes` starts zeroed. */
int changes_gather(struct sandbox *box, json_t *earlier, struct wait wait, struct changes *changes,
                   struct error *err);

bool changes_is_new(const json_t *changed); /* to the sandbox, which is not noted to hold it */
struct finding changes_read(const json_t *changed);

/* Returns 1 and the digest that it was noted with, or 0 if it is not held. */
int changes_find_held(const char *sandbox, const char *name, char digest[65], struct error *err);

int changes_note_held(const char *sandbox, const char *name, int64_t stamp, const char *digest,
                      struct error *err);

/* Returns 1 if there is something at this name that is not as it was noted, or else 0. */
int changes_check_one(struct sandbox *box, const char *name, struct wait wait, struct error *err);

/* Whether it is beneath a directory that is not looked into. */
bool changes_skip(const char *name);
