/* The stdio transport: a message on each line. One thread reads and another writes, so a caller
 * only ever waits for its own response, and may leave at any time without tearing a line. */
#include "base/lock.h"
#include "base/thread.h"
#include "http/json.h"
#include "tools/mask.h"
#include "tools/upstream/carrier.h"
#include "tools/upstream/child.h"

#include <sys/eventfd.h>

#define OUTBOX_MAX (2 * MESSAGE_MAX)
#define LAST_WORDS_MAX 300
#define GRACE_MS 2000 /* for it to exit once its input has ended */

struct waiter {
    struct exchange *exchange;
    int wake; /* an eventfd */
    LIST_ENTRY(waiter) link;
};

struct stdio {
    struct carrier carrier;
    struct entry *entry;
    struct child *child;
    LIST_ENTRY(stdio) link;

    /* The reader's own. */
    struct buf line;
    struct buf unmasked;   /* from its standard error */
    struct buf last_words; /* the end of that, masked */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    LIST_HEAD(, waiter) waiters;
    struct buf outbox;
    struct error failure; /* once it is broken */
    bool is_reading;
    bool is_closed;
};

static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, stdio) running;

static void fail(struct stdio *stdio, const struct error *failure)
{
    HOLD(&stdio->lock);
    if (!stdio->carrier.is_broken)
        stdio->failure = *failure;
    stdio->carrier.is_broken = true;
    const struct waiter *waiter;
    LIST_FOREACH (waiter, &stdio->waiters, link)
        eventfd_write(waiter->wake, 1);
    pthread_cond_broadcast(&stdio->changed);
}

/* Takes the message. `waiter` may be NULL. */
static int enqueue(struct stdio *stdio, json_t *message, struct waiter *waiter, struct error *err)
{
    auto_buf struct buf line = BUF(MESSAGE_MAX);
    json_append(&line, message);
    buf_add_str(&line, "\n");
    if (buf_check(&line, "the request", err) < 0)
        return -1;

    HOLD(&stdio->lock);
    if (stdio->carrier.is_broken) {
        *err = stdio->failure;
        return -1;
    }
    buf_add(&stdio->outbox, line.data, line.len);
    if (stdio->outbox.failed) {
        stdio->outbox.failed = false;
        return error_set(err, ERROR_UNAVAILABLE, "it is not keeping up with its requests");
    }
    if (waiter)
        LIST_INSERT_HEAD(&stdio->waiters, waiter, link);
    pthread_cond_broadcast(&stdio->changed);
    return 0;
}

static int carry(struct carrier *carrier, struct exchange *exchange, struct error *err)
{
    struct stdio *stdio = (struct stdio *)carrier;
    if (!json_object_get(exchange->message, "id"))
        return enqueue(stdio, json_incref(exchange->message), NULL, err);

    auto_fd int wake = eventfd(0, EFD_CLOEXEC);
    struct waiter waiter = {exchange, .wake = wake};
    if (wake < 0)
        return error_system(err, "making an eventfd");
    if (enqueue(stdio, json_incref(exchange->message), &waiter, err) < 0)
        return -1;
    exchange->may_have_acted = true;
    int result = io_wait(wake, POLLIN, exchange->wait, err);

    HOLD(&stdio->lock);
    LIST_REMOVE(&waiter, link);
    if (result == 0 && !exchange->response)
        *err = stdio->failure;
    return exchange->response ? carrier_charge(exchange, exchange->footprint, err) : -1;
}

/* Takes the response. Its caller may have left. */
static void deliver(struct stdio *stdio, json_t *response, size_t footprint)
{
    HOLD(&stdio->lock);
    const struct waiter *waiter;
    LIST_FOREACH (waiter, &stdio->waiters, link) {
        struct exchange *exchange = waiter->exchange;
        if (!exchange->response &&
            json_equal(json_object_get(exchange->message, "id"), json_object_get(response, "id"))) {
            exchange->response = response;
            exchange->footprint = footprint;
            eventfd_write(waiter->wake, 1);
            return;
        }
    }
    json_decref(response);
}

/* Many servers print a banner or a log here too, so only a spoilt message is a failure. */
static int hear_line(struct stdio *stdio, struct error *err)
{
    const char *line = buf_str(&stdio->line);
    json_auto_t *message = json_read_any(line, stdio->line.len, err);
    if (!message)
        return *line == '{' && strstr(line, "\"jsonrpc\"") ? carrier_unreadable(err) : 0;
    if (!json_object_get(message, "method")) {
        deliver(stdio, TAKE(message), json_footprint(line, stdio->line.len));
        return 0;
    }
    json_t *reply = carrier_hear(&stdio->carrier, message);
    return reply ? enqueue(stdio, reply, NULL, err) : 0;
}

static int hear_output(struct stdio *stdio, struct span rest, struct error *err)
{
    while (rest.len > 0) {
        const char *end = memchr(rest.bytes, '\n', rest.len);
        size_t len = end ? (size_t)(end + 1 - rest.bytes) : rest.len;
        buf_add(&stdio->line, rest.bytes, len);
        rest = (struct span){rest.bytes + len, rest.len - len};
        if (buf_check(&stdio->line, "the server's message", err) < 0 ||
            (end && hear_line(stdio, err) < 0))
            return -1;
        if (end)
            buf_free(&stdio->line);
    }
    return 0;
}

static void hear_complaint(struct stdio *stdio, struct span text, bool is_last)
{
    struct buf *words = &stdio->last_words;
    buf_add(&stdio->unmasked, text.bytes, text.len);
    mask_stream(stdio->entry->secrets, &stdio->unmasked, is_last, words);
    buf_drop(words, words->len - MIN(words->len, LAST_WORDS_MAX));
}

static void explain_end(struct stdio *stdio, const struct process_end *end, struct error *err)
{
    struct error how = {.message = "exit status 0"};
    (void)process_check_end(end, &how);
    hear_complaint(stdio, (struct span){"", 0}, true);
    struct buf *words = &stdio->last_words;
    for (size_t i = 0; i < words->len; i++)
        if ((unsigned char)words->data[i] < ' ')
            words->data[i] = ' ';
    error_fill(err, ERROR_CLOSED, "its process has ended (%s)%s%s", how.message,
               words->len ? ". It last said: " : "", buf_str(words));
}

static void *read_all(void *argument)
{
    struct stdio *stdio = argument;
    struct process_output output;
    struct process_end end;
    struct error err;
    int more;
    while ((more = stdio->child->read(stdio->child, &output, &end, &err)) > 0) {
        if (output.stream == STREAM_STDERR)
            hear_complaint(stdio, output.bytes, false);
        else if (hear_output(stdio, output.bytes, &err) < 0)
            break;
    }
    if (more == 0)
        explain_end(stdio, &end, &err);
    else if (more < 0)
        err.kind = ERROR_CLOSED;
    fail(stdio, &err);

    HOLD(&stdio->lock);
    stdio->is_reading = false;
    pthread_cond_broadcast(&stdio->changed);
    return NULL;
}

/* Returns false when nothing more is to be written. */
static bool take_outbox(struct stdio *stdio, struct buf *lines)
{
    HOLD(&stdio->lock);
    while (stdio->outbox.len == 0 && !stdio->is_closed && !stdio->carrier.is_broken)
        pthread_cond_wait(&stdio->changed, &stdio->lock);
    buf_free(lines);
    *lines = stdio->outbox;
    stdio->outbox = BUF(OUTBOX_MAX);
    return lines->len > 0 && !stdio->carrier.is_broken;
}

static void await_reader(struct stdio *stdio, int64_t ms)
{
    int64_t deadline = clock_steady_ms() + ms;
    const struct timespec until = {deadline / 1000, deadline % 1000 * 1000000};
    HOLD(&stdio->lock);
    while (stdio->is_reading &&
           pthread_cond_clockwait(&stdio->changed, &stdio->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
}

static void await_everyone(struct stdio *stdio)
{
    HOLD(&stdio->lock);
    while (stdio->is_reading || !stdio->is_closed)
        pthread_cond_wait(&stdio->changed, &stdio->lock);
}

static void set_running(struct stdio *stdio, bool is_running)
{
    HOLD(&running_lock);
    if (is_running)
        LIST_INSERT_HEAD(&running, stdio, link);
    else
        LIST_REMOVE(stdio, link);
}

static void destroy(struct stdio *stdio)
{
    set_running(stdio, false);
    stdio->child->free(stdio->child);
    entry_release(stdio->entry);
    buf_free(&stdio->line);
    buf_free(&stdio->unmasked);
    buf_free(&stdio->last_words);
    buf_free(&stdio->outbox);
    pthread_cond_destroy(&stdio->changed);
    pthread_mutex_destroy(&stdio->lock);
    free(stdio);
}

/* The writer also clears up. It lets the reader fail first, which has more to say of the cause. */
static void *write_all(void *argument)
{
    struct stdio *stdio = argument;
    struct child *child = stdio->child;
    auto_buf struct buf lines = {0};
    struct error err = {.message = "it has been closed"};
    while (take_outbox(stdio, &lines) &&
           child->write(child, (struct span){lines.data, lines.len},
                        WAIT_MS(stdio->entry->timeout_ms + GRACE_MS), &err) == 0)
        continue;

    child->close_input(child, WAIT_MS(GRACE_MS));
    await_reader(stdio, GRACE_MS);
    err.kind = ERROR_CLOSED;
    error_prefix(&err, "writing to it");
    fail(stdio, &err);
    child->kill(child);
    await_everyone(stdio);
    destroy(stdio);
    return NULL;
}

static void close_stdio(struct carrier *carrier)
{
    struct stdio *stdio = (struct stdio *)carrier;
    HOLD(&stdio->lock);
    stdio->is_closed = true;
    pthread_cond_broadcast(&stdio->changed);
}

struct carrier *carrier_open_stdio(struct entry *entry, int64_t tenant, struct wait wait,
                                   struct error *err)
{
    struct stdio *stdio = malloc(sizeof *stdio);
    if (!stdio) {
        error_no_memory(err);
        return NULL;
    }
    struct child *child = entry->is_sandboxed ? child_start_in_sandbox(entry, tenant, wait, err)
                                              : child_start_on_host(entry, err);
    if (!child) {
        free(stdio);
        err->kind = ERROR_UNAVAILABLE;
        return NULL;
    }
    *stdio = (struct stdio){
        .carrier = {carry, .close = close_stdio},
        .entry = entry_retain(entry),
        .child = child,
        .line = BUF(MESSAGE_MAX),
        .unmasked = BUF(MESSAGE_MAX),
        .last_words = BUF(MESSAGE_MAX),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .outbox = BUF(OUTBOX_MAX),
        .is_reading = true,
    };
    set_running(stdio, true);
    if (thread_start(read_all, stdio, err) < 0)
        stdio->is_reading = false;
    else if (thread_start(write_all, stdio, err) == 0)
        return &stdio->carrier;

    close_stdio(&stdio->carrier);
    child->kill(child);
    await_everyone(stdio);
    destroy(stdio);
    return NULL;
}

void carriers_kill_processes(void)
{
    HOLD(&running_lock);
    const struct stdio *stdio;
    LIST_FOREACH (stdio, &running, link)
        stdio->child->kill(stdio->child);
}
