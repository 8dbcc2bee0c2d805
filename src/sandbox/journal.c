#include "sandbox/journal.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "sandbox/permit.h"
#include "sandbox/persist.h"

#define GATHER_MS 200
#define BATCH 64
#define MESSAGE_SIZE 256
#define WAITING_MAX 20000
#define PRUNE_EVERY_MS 60000

static const struct {
    const char *name;
    const char *sentence;
} reasons[] = {
    [ENDED_KILLED] = {"killed", "it was killed"},
    [ENDED_EXPIRED] = {"expired", "it expired"},
    [ENDED_IDLE] = {"idle", "it was idle"},
    [ENDED_OUT_OF_MEMORY] = {"out of memory",
                             "its guest was killed when it or the host ran out of memory"},
    [ENDED_OVER_MEMORY] = {"over memory", "it went over its limit on memory"},
    [ENDED_OUT_OF_DISK] = {"out of disk", "it went over its limit on disk"},
    [ENDED_HOST_RESTARTED] = {"host restarted", "the host restarted"},
    [ENDED_GUEST_DIED] = {"crashed", "its guest died"},
    [ENDED_ELSEWHERE] = {"gone", "the remote service no longer has it"},
    [ENDED_UNATTENDED] = {"lost", "it stopped while the server was restarting"},
};

struct line {
    char sandbox[SANDBOX_ID_SIZE];
    int64_t at_ms;
    bool is_warning;
    char message[MESSAGE_SIZE];
    STAILQ_ENTRY(line) link;
};

static pthread_mutex_t storing =
    PTHREAD_MUTEX_INITIALIZER; /* keeps batches in order; taken first */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t added = PTHREAD_COND_INITIALIZER;
static STAILQ_HEAD(, line) waiting = STAILQ_HEAD_INITIALIZER(waiting);
static size_t waiting_count;

static pthread_mutex_t listening = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, journal_listener) listeners = LIST_HEAD_INITIALIZER(listeners);

const char *ending_name(enum ending_reason reason)
{
    return reasons[reason].name;
}

const char *ending_sentence(enum ending_reason reason)
{
    return reasons[reason].sentence;
}

void journal_listen(struct journal_listener *listener)
{
    HOLD(&listening);
    LIST_INSERT_HEAD(&listeners, listener, link);
}

void journal_stop_listening(struct journal_listener *listener)
{
    HOLD(&listening);
    LIST_REMOVE(listener, link);
}

static void tell_listener(const char *id, const char *text)
{
    HOLD(&listening);
    const struct journal_listener *listener;
    LIST_FOREACH (listener, &listeners, link)
        if (text_equal(listener->id, id))
            listener->hear(text, listener->context);
}

static void add_line(const char *id, bool is_warning, const char *text)
{
    if (id[0] == HELPER_LETTER) {
        if (is_warning)
            tell_listener(id, text);
        return;
    }
    auto_free struct line *line = malloc(sizeof *line);
    if (!line)
        return;
    *line = (struct line){.is_warning = is_warning};
    text_format(line->sandbox, sizeof line->sandbox, "%s", id);
    text_format(line->message, sizeof line->message, "%s", text);
    text_defuse(line->message);

    HOLD(&lock);
    if (waiting_count >= WAITING_MAX)
        return;
    line->at_ms = clock_now_ms();
    STAILQ_INSERT_TAIL(&waiting, line, link);
    line = NULL;
    if (waiting_count++ == 0)
        pthread_cond_signal(&added);
}

void journal_add(const struct sandbox *box, bool is_warning, const char *format, ...)
{
    char text[MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    add_line(box->info.id, is_warning, text);
}

void journal_warn_of(const char *id, const char *line)
{
    add_line(id, true, line);
}

static size_t take_batch(struct line *lines[BATCH])
{
    HOLD(&lock);
    size_t count = MIN(waiting_count, BATCH);
    for (size_t i = 0; i < count; i++) {
        lines[i] = STAILQ_FIRST(&waiting);
        STAILQ_REMOVE_HEAD(&waiting, link);
    }
    waiting_count -= count;
    return count;
}

static void put_back(struct line *const *lines, size_t count)
{
    HOLD(&lock);
    waiting_count += count;
    pthread_cond_signal(&added);
    while (count-- > 0)
        STAILQ_INSERT_HEAD(&waiting, lines[count], link);
}

/* While the disk is full, lines wait for room. */
static void store_waiting(void)
{
    HOLD(&storing);
    struct line *lines[BATCH];
    for (size_t count = BATCH; count == BATCH && (count = take_batch(lines)) > 0;) {
        struct error err;
        struct event events[BATCH];
        for (size_t i = 0; i < count; i++)
            events[i] = (struct event){lines[i]->sandbox, lines[i]->at_ms, lines[i]->is_warning,
                                       lines[i]->message};
        static bool lacks_room; /* under `storing` */
        bool failed = store_add_events(events, count, &err) < 0;
        if (failed && !lacks_room)
            log_warning("storing sandboxes' logs: %s", err.message);
        if ((lacks_room = failed && err.kind == ERROR_NO_SPACE)) {
            put_back(lines, count);
            return;
        }
        for (size_t i = 0; i < count; i++)
            free(lines[i]);
    }
}

void journal_stop(void)
{
    store_waiting();
}

static void await_lines(int64_t until)
{
    HOLD(&lock);
    const struct timespec deadline = {until / 1000, until % 1000 * 1000000};
    if (waiting_count == 0)
        pthread_cond_timedwait(&added, &lock, &deadline);
}

static void *run(void *unused)
{
    for (int64_t prune_at = 0;; clock_sleep_ms(GATHER_MS)) {
        struct error err;
        store_waiting();
        if (clock_now_ms() >= prune_at) {
            prune_at = clock_now_ms() + PRUNE_EVERY_MS;
            if (store_prune_history(&err) < 0)
                log_warning("removing old logs: %s", err.message);
        }
        await_lines(prune_at);
    }
    return NULL;
}

int journal_start(struct error *err)
{
    return thread_start(run, NULL, err);
}

struct listing {
    const struct key *key;
    ended_visitor *visit;
    void *context;
};

static int visit_ended(const struct ending *ending, void *context, struct error *err)
{
    const struct listing *listing = context;
    struct sandbox_spec spec = {0};
    json_auto_t *settings = json_loads(ending->settings, 0, NULL);
    if (persist_read_settings(settings, &spec, err) < 0)
        return -1;
    return permit_sight(listing->key, &spec) ? listing->visit(ending, &spec, listing->context, err)
                                             : 0;
}

struct last_line {
    struct event event;
    char text[128];
};

static int word_ending(const struct ending *ending, const struct sandbox_spec *spec, void *context,
                       struct error *err)
{
    struct last_line *last = context;
    size_t i = 0;
    while (i + 1 < COUNT(reasons) && !text_equal(reasons[i].name, ending->reason))
        i++;
    bool usual = i == ENDED_KILLED || i == ENDED_EXPIRED || i == ENDED_IDLE;
    text_format(last->text, sizeof last->text, "ended: %s%s%s%s", ending->reason, usual ? "" : " (",
                usual ? "" : reasons[i].sentence, usual ? "" : ")");
    last->event =
        (struct event){.at_ms = ending->ended_ms, .is_warning = !usual, .message = last->text};
    return 0;
}

int journal_read(const struct key *key, const char *id, event_visitor *visit, void *context,
                 struct error *err)
{
    struct last_line last = {0};
    struct listing ended = {key, word_ending, &last};
    auto_sandbox struct sandbox *box = permit_find(key, id, err);
    if (!box &&
        (store_each_ending(key->tenant, id, visit_ended, &ended, err) < 0 || !last.event.message))
        return -1;
    store_waiting();
    if (store_each_event(id, visit, context, err) < 0)
        return -1;
    return box ? 0 : visit(&last.event, context, err);
}

int journal_each_ended(const struct key *key, int64_t tenant, const char *id, ended_visitor *visit,
                       void *context, struct error *err)
{
    return store_each_ending(tenant, id, visit_ended, &(struct listing){key, visit, context}, err);
}
