/* One line of `hutch mcp`'s input: taking it to the server, and writing out what comes back. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "client/chore.h"
#include "client/mcp.h"

#define ERRAND_TOO_LATE "cancelled, because the input has ended"

struct errand_route {
    const char *state; /* the directory */
    const char *path;
    struct mcp_session session;
};

struct errand {
    struct errand_route *route;
    struct buf line;
    json_t *message;    /* NULL if the line is not JSON */
    struct error fault; /* why not */
    atomic_bool is_withdrawn;
    struct chore chore; /* which fails only if the output does */
    TAILQ_ENTRY(errand) link;
};

/* Takes the line. The errand is run by starting its chore. */
struct errand *errand_new(struct errand_route *route, struct buf *line);

/* Hangs up on the server, which cancels the call, and says so unless it was withdrawn. */
void errand_interrupt(struct errand *errand);

/* The same, but nothing more is written for it. */
void errand_withdraw(struct errand *errand);

/* Answers with an error instead of running it. Fails if the output does. */
int errand_refuse(struct errand *errand, const struct error *reason, struct error *err);

/* Interrupts it and waits, if it is running. */
void errand_free(struct errand *errand);
