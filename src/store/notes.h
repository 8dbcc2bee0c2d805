/* What the tools remember about a sandbox: values by kind and name, which are encrypted and go when
 * it does. Visitors must not use the store. */
#pragma once

#include "base/buf.h"

#include <stdint.h>

/* The numbers are stored. */
enum note_kind {
    NOTE_STATE = 1, /* of the sandbox as a whole */
    NOTE_HELD,      /* by path: a file as it was when it was last stored */
    NOTE_SEEN,      /* by path: a file as a tool last read or wrote it */
    NOTE_WITHHELD,  /* by path or by contents: what must not become an artifact */
    NOTE_PROCESS,   /* by id */
};

struct note_name {
    const char *sandbox;
    enum note_kind kind;
    const char *name;
};

/* NULL removes it. Fails with ERROR_NOT_RUNNING if the sandbox has ended. */
int store_set_note(struct note_name which, const char *value, struct error *err);

/* Appends the value, if `value` is not NULL. Returns 1, or 0 if there is none. */
int store_get_note(struct note_name which, struct buf *value, struct error *err);

typedef int note_visitor(const char *name, const char *value, void *context, struct error *err);

/* In the order of their names: the one with this name and those beneath it, as paths. */
int store_each_note(struct note_name under, note_visitor *visit, void *context, struct error *err);

int store_count_notes(const char *sandbox, enum note_kind kind, struct error *err);
int store_clear_notes(const char *sandbox, enum note_kind kind, struct error *err);

/* That a key has a sandbox, so that its loss can be told from its never having had one. The second
 * returns 1 if it had. That is forgotten with the sandbox's log. */
int store_bind_key(int64_t tenant, const char *key, const char *sandbox, struct error *err);
int store_unbind_key(int64_t tenant, const char *key, struct error *err);
