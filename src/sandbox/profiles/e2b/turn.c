#include "sandbox/profiles/e2b/turn.h"

#include <sys/queue.h>

#include "base/io.h"
#include "base/lock.h"
#include "base/text.h"
#include "sandbox/sandbox.h"

#define BACK_OFF_MS 5000
#define LOOK_EVERY_MS 50

struct turn {
    char id[SANDBOX_ID_SIZE];
    int64_t ends_ms; /* NEVER while it is under way */
    struct error failure;
    LIST_ENTRY(turn) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, turn) turns;

/* Frees those that have ended, on its way. */
static struct turn *find(const char *id)
{
    struct turn *found = NULL;
    for (struct turn *turn = LIST_FIRST(&turns), *next; turn; turn = next) {
        next = LIST_NEXT(turn, link);
        if (turn->ends_ms <= clock_steady_ms()) {
            LIST_REMOVE(turn, link);
            free(turn);
        } else if (text_equal(turn->id, id)) {
            found = turn;
        }
    }
    return found;
}

/* Returns 1 if it took the turn, or 0 if another thread has it. */
static int try_to_take(const char *id, struct turn **taken, struct error *err)
{
    HOLD(&lock);
    struct turn *turn = find(id);
    if (turn && turn->ends_ms == NEVER)
        return 0;
    if (turn) {
        *err = turn->failure;
        return -1;
    }
    if (!(turn = calloc(1, sizeof *turn)))
        return error_no_memory(err);
    text_format(turn->id, sizeof turn->id, "%s", id);
    turn->ends_ms = NEVER;
    LIST_INSERT_HEAD(&turns, turn, link);
    *taken = turn;
    return 1;
}

struct turn *turn_take(const char *id, int caller, struct error *err)
{
    struct turn *turn = NULL;
    while (!io_ready(caller, POLLRDHUP)) {
        if (try_to_take(id, &turn, err) != 0)
            return turn;
        clock_sleep_ms(LOOK_EVERY_MS);
    }
    error_fill(err, ERROR_CANCELED, "the client has gone");
    return NULL;
}

void turn_end(struct turn *turn, const struct error *failure)
{
    HOLD(&lock);
    turn->ends_ms = failure ? clock_steady_ms() + BACK_OFF_MS : 0;
    if (failure)
        turn->failure = *failure;
}
