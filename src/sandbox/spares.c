/* Each create orders one more of its kind. So the stock follows what is asked for, grows to the
 * largest recent burst, and costs no more work than the creates themselves did. */
#include "sandbox/spares.h"

#include <sys/queue.h>

#include "base/lock.h"
#include "base/log.h"
#include "base/meter.h"
#include "base/text.h"
#include "base/thread.h"
#include "sandbox/persist.h"

/* To make one sooner would slow the next create, or this one's first command. */
#define LULL_MS 20
#define SHELF_LIFE_MS 600000
#define RETRY_REMOVAL_MS 1000
#define LAST_WORK_S 2

struct spare {
    const struct profile *profile;
    char id[SANDBOX_ID_SIZE]; /* empty until it is made */
    char layer[NAME_MAX];
    char image[SANDBOX_ID_SIZE]; /* or empty */
    struct sandbox_limits limits;
    struct boot boot;
    int64_t expires_ms;
    TAILQ_ENTRY(spare) link;
};

TAILQ_HEAD(spare_list, spare);

struct shelf {
    struct spare_list list; /* the oldest first */
    int64_t count;
};

/* Held while one is on no shelf, being made or removed. Taken first. */
static pthread_mutex_t working = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct shelf ordered = {.list = TAILQ_HEAD_INITIALIZER(ordered.list)};
static struct shelf ready = {.list = TAILQ_HEAD_INITIALIZER(ready.list)};
static struct shelf doomed = {.list = TAILQ_HEAD_INITIALIZER(doomed.list)};
static int64_t most_kept, lull_ms;

static int64_t count_ready(void)
{
    HOLD(&lock);
    return ready.count;
}

METER(stock, "hutch_spares", "Sandboxes that are made and waiting.", .read = count_ready);
METER(taken, "hutch_spares_taken_total", "Creates that were given a spare.");

void boot_close(struct boot *boot)
{
    fd_close(&boot->exit_fd);
    capture_close(&boot->capture);
}

static void shelve(struct shelf *shelf, struct spare *spare)
{
    TAILQ_INSERT_TAIL(&shelf->list, spare, link);
    shelf->count++;
}

static struct spare *unshelve(struct shelf *shelf, struct spare *spare)
{
    TAILQ_REMOVE(&shelf->list, spare, link);
    shelf->count--;
    return spare;
}

/* Has it removed at that time. Under `lock`. */
static void doom(struct spare *spare, int64_t due_ms)
{
    spare->expires_ms = due_ms;
    shelve(&doomed, spare);
    pthread_cond_signal(&changed);
}

static bool can_be_spare(const struct profile *profile, const struct sandbox_spec *spec)
{
    return profile->check_room && spec->role == ROLE_TENANT && !spec->source_disk &&
           json_array_size(spec->mounts) == 0;
}

static bool suits(const struct spare *spare, const struct profile *profile,
                  const struct sandbox_spec *spec)
{
    return spare->profile == profile && text_equal(spare->layer, spec->layer) &&
           text_equal(spare->image, spec->image ? spec->image : "") &&
           memcmp(&spare->limits, &spec->limits, sizeof spec->limits) == 0;
}

/* The newest is taken, so that those which are not needed grow old and go. */
void spares_take(const struct profile *profile, const struct sandbox_spec *spec,
                 char id[SANDBOX_ID_SIZE], struct boot *boot)
{
    HOLD(&lock);
    lull_ms = clock_steady_ms() + LULL_MS;
    if (!can_be_spare(profile, spec))
        return;

    for (struct spare *spare = TAILQ_LAST(&ready.list, spare_list), *older; spare; spare = older) {
        older = TAILQ_PREV(spare, spare_list, link);
        if (!suits(spare, profile, spec))
            continue;
        unshelve(&ready, spare);
        if (!io_ready(spare->boot.exit_fd, POLLIN)) {
            text_format(id, SANDBOX_ID_SIZE, "%s", spare->id);
            *boot = spare->boot;
            meter_count(&taken, "");
            free(spare);
            return;
        }
        doom(spare, 0);
    }
}

void spares_order(const struct profile *profile, const struct sandbox_spec *spec)
{
    struct spare *spare = can_be_spare(profile, spec) ? malloc(sizeof *spare) : NULL;
    if (!spare)
        return;
    *spare = (struct spare){.profile = profile, .limits = spec->limits, .boot = NO_BOOT};
    text_format(spare->layer, sizeof spare->layer, "%s", spec->layer);
    text_format(spare->image, sizeof spare->image, "%s", spec->image ? spec->image : "");

    HOLD(&lock);
    lull_ms = clock_steady_ms() + LULL_MS;
    shelve(&ordered, spare);
    if (ordered.count > most_kept)
        free(unshelve(&ordered, TAILQ_FIRST(&ordered.list)));
    else if (ordered.count == 1)
        pthread_cond_signal(&changed);
}

static bool try_removing(struct spare *spare, struct error *err)
{
    boot_close(&spare->boot);
    return spare->profile->remove(spare->id, err) == 0;
}

/* Nothing else knows of it, so if it were forgotten it would run for as long as this server. */
static void discard(struct spare *spare)
{
    struct error err;
    if (try_removing(spare, &err)) {
        free(spare);
        return;
    }
    log_warning("removing the spare %s, which will be tried again: %s", spare->id, err.message);
    HOLD(&lock);
    doom(spare, clock_steady_ms() + RETRY_REMOVAL_MS);
}

/* A failure is told to nobody: the next create will meet it too, and has someone to tell. */
static void make(struct spare *spare)
{
    struct sandbox_info info = {.spec = {.layer = spare->layer,
                                         .image = *spare->image ? spare->image : NULL,
                                         .limits = spare->limits}};
    persist_make_id(SANDBOX_LETTER, info.id);
    text_format(spare->id, sizeof spare->id, "%s", info.id);
    spare->boot.exit_fd =
        spare->profile->start(&info, false, &spare->boot.capture, &(struct error){0});
    if (spare->boot.exit_fd < 0) {
        discard(spare);
        return;
    }
    spare->expires_ms = clock_steady_ms() + SHELF_LIFE_MS;
    HOLD(&lock);
    shelve(&ready, spare);
}

static int64_t first_expiry_ms(const struct shelf *shelf)
{
    return shelf->count ? TAILQ_FIRST(&shelf->list)->expires_ms : NEVER;
}

/* When there is next something to do. Under `lock`. */
static int64_t next_due_ms(void)
{
    int64_t expiry_ms = MIN(first_expiry_ms(&ready), first_expiry_ms(&doomed));
    return MIN(ordered.count ? lull_ms : NEVER, expiry_ms);
}

static void await_work(void)
{
    HOLD(&lock);
    for (int64_t due; (due = next_due_ms()) > clock_steady_ms();)
        pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC,
                               &(struct timespec){due / 1000, due % 1000 * 1000000});
}

/* One to remove if it has an id, and else one to make; or NULL. */
static struct spare *next_job(void)
{
    HOLD(&lock);
    int64_t now = clock_steady_ms();
    if (first_expiry_ms(&doomed) <= now)
        return unshelve(&doomed, TAILQ_FIRST(&doomed.list));
    struct spare *oldest = TAILQ_FIRST(&ready.list);
    bool may_make = ordered.count && now >= lull_ms;
    if (oldest && (oldest->expires_ms <= now || (may_make && ready.count >= most_kept)))
        return unshelve(&ready, oldest);
    return may_make ? unshelve(&ordered, TAILQ_FIRST(&ordered.list)) : NULL;
}

static void *run(void *unused)
{
    for (;;) {
        await_work();
        HOLD(&working);
        struct spare *spare = next_job();
        if (spare && *spare->id)
            discard(spare);
        else if (spare)
            make(spare);
    }
    return NULL;
}

int spares_start(int64_t most, struct error *err)
{
    most_kept = most;
    return thread_start(run, NULL, err);
}

/* Of those that have this image, or of all if it is NULL. */
static struct spare *take_first(struct shelf *shelf, const char *image)
{
    HOLD(&lock);
    struct spare *spare;
    TAILQ_FOREACH (spare, &shelf->list, link)
        if (!image || text_equal(spare->image, image))
            return unshelve(shelf, spare);
    return NULL;
}

static void drop(const char *image)
{
    for (struct spare *spare; (spare = take_first(&ordered, image));)
        free(spare);
    for (struct spare *spare; (spare = take_first(&ready, image));)
        discard(spare);
}

void spares_drop_image(const char *image)
{
    HOLD(&working);
    drop(image);
}

void spares_stop(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LAST_WORK_S;
    (void)pthread_mutex_timedlock(&working, &deadline); /* for good */
    drop(NULL);
    for (struct spare *spare; (spare = take_first(&doomed, NULL)); free(spare))
        (void)try_removing(spare, &(struct error){0}); /* or the next server sweeps it */
}
