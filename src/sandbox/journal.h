/* Each sandbox's log, and why it ended. Both outlast it. */
#pragma once

#include "sandbox/sandbox.h"
#include "store/history.h"
#include "store/keys.h"
#include <sys/queue.h>

enum ending_reason {
    ENDED_KILLED,
    ENDED_EXPIRED,
    ENDED_IDLE,
    ENDED_OUT_OF_MEMORY,
    ENDED_OVER_MEMORY,
    ENDED_OUT_OF_DISK,
    ENDED_HOST_RESTARTED,
    ENDED_GUEST_DIED,
    ENDED_UNATTENDED,
    ENDED_ELSEWHERE,
};

/* The first is stored and shown to programs, so it never changes. */
const char *ending_name(enum ending_reason reason);
const char *ending_sentence(enum ending_reason reason);

/* These return at once. The line is stored a moment later, cut short if it is long. */
void journal_add(const struct sandbox *box, bool is_warning, const char *format, ...) PRINTF(3, 4);
#define journal_note(box, ...) journal_add(box, false, __VA_ARGS__)
#define journal_warn(box, ...) journal_add(box, true, __VA_ARGS__)

/* For a warning where only the id is at hand. */
void journal_warn_of(const char *id, const char *line);

/* A sandbox of the server's own has no log. While one of these is added, it gets the warnings. */
struct journal_listener {
    const char *id;
    void (*hear)(const char *line, void *context);
    void *context;
    LIST_ENTRY(journal_listener) link;
};

void journal_listen(struct journal_listener *listener);
void journal_stop_listening(struct journal_listener *listener);

/* The log of a sandbox that the key may see, oldest first. If it has ended, the last line says why.
 */
int journal_read(const struct key *key, const char *id, event_visitor *visit, void *context,
                 struct error *err);

typedef int ended_visitor(const struct ending *ending, const struct sandbox_spec *spec,
                          void *context, struct error *err);

/* Those of a tenant, or of ANY_TENANT, that the key may see and that have ended, the latest first.
 * Given an id, only that one. */
int journal_each_ended(const struct key *key, int64_t tenant, const char *id, ended_visitor *visit,
                       void *context, struct error *err);

/* For this folder. */
int journal_start(struct error *err);
void journal_stop(void);
