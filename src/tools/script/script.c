#include "tools/script/script.h"

#include "base/ration.h"
#include "base/text.h"
#include "http/json.h"
#include "tools/script/errands.h"
#include "tools/script/workers.h"
#include "wire/script.h"

#define LOG_BYTES_MAX MIB
#define LOG_LINES_MAX 10000
#define WARNINGS_MAX 5
#define WARNING_MAX (8 * KIB)
#define OUTPUT_MAX (16 * MIB)
#define QUEUE_MS 10000 /* for which a script waits for another to finish */
#define LONGEST_REST_MS 100
#define PROGRESS_EVERY_MS 1000
#define FRAMES_AT_A_TIME 64

struct run {
    const struct script *script;
    struct outcome *outcome;
    struct worker worker;
    struct errands errands;
    struct buf value; /* of the message that is arriving */
    bool was_starved;
    size_t log_bytes;
    size_t output_bytes;
    int64_t lines_dropped;
    int64_t began_ms, last_returned_ms, last_reported_ms;
};

#define RUNS                                                                                       \
    {                                                                                              \
        .none_left = "the server is running all the scripts that it can: try again shortly",       \
        .none_yours =                                                                              \
            "this tenant is running all the scripts that it may: wait for some to finish",         \
    }

/* Apps that scripts have called are counted apart, or they would wait for their own callers. */
static struct ration runs = RUNS, inner_runs = RUNS;

int scripts_start(struct error *err)
{
    runs.for_all = inner_runs.for_all = tools_settings->js.at_once;
    runs.for_one = inner_runs.for_one = runs.for_all / 2;
    return workers_start(err);
}

void outcome_free(struct outcome *outcome)
{
    json_decref(outcome->logs);
    json_decref(outcome->output);
    json_decref(outcome->warnings);
    json_decref(outcome->result);
    json_decref(outcome->message);
}

void outcome_fail(struct outcome *outcome, const char *kind, json_t *message)
{
    json_decref(TAKE(outcome->result));
    json_decref(outcome->message);
    outcome->kind = kind;
    outcome->message = message;
}

static void fail(struct run *run, const char *message)
{
    outcome_fail(run->outcome, run->script->job, json_text(message));
}

/* The first sentence is Executor's. */
static void time_out(struct run *run, int64_t after_ms, const char *more)
{
    outcome_fail(
        run->outcome, "timeout",
        json_sprintf("QuickJS execution timed out after %jdms%s", (intmax_t)after_ms, more));
}

static int make_no_sense(struct error *err)
{
    return error_set(err, ERROR_INVALID, "the JavaScript engine sent nonsense, and was stopped");
}

/* Where QuickJS has no memory to make an error with, it throws null, or drops the promise. */
static int take_failure(struct run *run, json_t *failure, struct error *err)
{
    static const char *const kinds[] = {"bundle", "input", "network"};
    const char *kind = NULL, *message = NULL;
    if (json_unpack(failure, "{ss ss%}", "kind", &kind, "message", &message, &(size_t){0}) < 0)
        return make_no_sense(err);

    if (run->was_starved && (text_equal(message, "null") || text_equal(kind, "timeout"))) {
        fail(run, "out of memory");
        return 0;
    }
    fail(run, message);
    for (size_t i = 0; i < COUNT(kinds) && !text_equal(run->script->job, "execute"); i++)
        run->outcome->kind = text_equal(kind, kinds[i]) ? kinds[i] : run->outcome->kind;
    if (text_equal(kind, "timeout"))
        time_out(run, run->script->timeout_ms,
                 ". Or it would have: it awaits a promise that nothing can settle");
    return 0;
}

static int take_output(struct run *run, json_t *item, size_t size, struct error *err)
{
    struct outcome *outcome = run->outcome;
    if ((run->output_bytes += size) > OUTPUT_MAX)
        return error_set(err, ERROR_TOO_LARGE, "the script emitted more than %zu MiB",
                         OUTPUT_MAX / MIB);
    outcome->output = outcome->output ? outcome->output : json_array();
    return json_array_append(outcome->output, item) < 0 ? make_no_sense(err) : 0;
}

static int take_message(struct run *run, int type, int64_t id, struct error *err)
{
    const struct caller *caller = run->script->caller;
    const struct buf *text = &run->value;
    run->log_bytes += type == SCRIPT_LOG ? text->len : 0;
    if (type == SCRIPT_LOG &&
        (run->log_bytes > LOG_BYTES_MAX || json_array_size(run->outcome->logs) == LOG_LINES_MAX)) {
        run->lines_dropped++;
        return 0;
    }

    if (type == SCRIPT_WARNING && json_array_size(run->outcome->warnings) == WARNINGS_MAX)
        return 0;

    size_t size = json_footprint(buf_str(text), text->len);
    if (text->failed)
        return make_no_sense(err);
    json_auto_t *value = text->len ? json_read_any(text->data, text->len, err) : json_null();
    if (!value)
        return error_wrap(err, "%s cannot be sent",
                          type == SCRIPT_RESULT ? "the result" : "a value");
    if (type != SCRIPT_CALL && caller->reserve(caller->context, size, err) < 0)
        return -1;

    switch (type) {
    case SCRIPT_CALL:
        return json_is_plain_string(json_object_get(value, "path"))
                   ? errands_add(&run->errands, id, value, size, err)
                   : error_set(err, ERROR_INVALID, "a tool's path cannot hold a NUL");
    case SCRIPT_LOG:
        return json_is_string(value) && json_array_append(run->outcome->logs, value) == 0
                   ? 0
                   : make_no_sense(err);
    case SCRIPT_OUTPUT:
        return take_output(run, value, text->len, err);
    case SCRIPT_WARNING:
        run->outcome->warnings = run->outcome->warnings ? run->outcome->warnings : json_array();
        return json_is_string(value) && text->len <= WARNING_MAX &&
                       json_array_append(run->outcome->warnings, value) == 0
                   ? 0
                   : make_no_sense(err);
    case SCRIPT_STARVED:
        run->was_starved = true;
        return 0;
    case SCRIPT_RESULT:
        run->outcome->result = TAKE(value);
        return 0;
    case SCRIPT_FAILURE:
        return take_failure(run, value, err);
    default:
        return make_no_sense(err);
    }
}

static bool is_over(const struct run *run)
{
    return run->outcome->result || run->outcome->kind;
}

/* Returns 1 if there may be more, since a worker that never stops must still meet its deadline. */
static int hear(struct run *run, struct error *err)
{
    for (int i = 0; i < FRAMES_AT_A_TIME && !is_over(run); i++) {
        int64_t id;
        struct frame frame;
        int received = channel_try_receive(&run->worker.channel, &frame, err);
        if (received <= 0)
            return received;
        if (!script_take(&frame, &run->value, &id))
            continue;
        if (take_message(run, frame.type, id, err) < 0)
            return -1;
        buf_clear(&run->value);
    }
    return 1;
}

/* Returns whether all has been sent. A worker's having died is left for hear() to find. */
static bool speak(struct run *run)
{
    struct error err;
    struct channel *channel = &run->worker.channel;
    int sent;
    while ((sent = channel_try_flush(channel, &err)) > 0 &&
           errands_take_answer(&run->errands, &channel->out))
        continue;
    return sent != 0;
}

static void report_progress(struct run *run)
{
    const struct caller *caller = run->script->caller;
    char message[96];
    run->last_reported_ms = clock_steady_ms();
    text_format(message, sizeof message, "running for %jd s, with %jd tool calls",
                (intmax_t)(run->last_reported_ms - run->began_ms) / 1000,
                (intmax_t)run->errands.total);
    if (caller->progress)
        caller->progress(caller->context, message);
}

/* Returns when it is next to be looked at. */
static int64_t keep_time(struct run *run)
{
    int64_t now_ms = clock_steady_ms(), most_ms = tools_settings->js.deadline_s * 1000;
    int64_t quiet_until =
        errands_are_out(&run->errands) ? NEVER : run->last_returned_ms + run->script->timeout_ms;
    int64_t deadline = MIN(quiet_until, run->began_ms + most_ms);
    if (now_ms >= deadline && deadline == quiet_until)
        time_out(run, run->script->timeout_ms, "");
    else if (now_ms >= deadline)
        time_out(run, most_ms, ". That is the server's deadline, which timeout_ms cannot raise");
    else if (now_ms >= run->last_reported_ms + PROGRESS_EVERY_MS)
        report_progress(run);
    return MIN(deadline, run->last_reported_ms + PROGRESS_EVERY_MS);
}

static int converse(struct run *run, struct error *err)
{
    for (int more = 0; !is_over(run);) {
        if (errands_advance(&run->errands))
            run->last_returned_ms = clock_steady_ms();
        struct pollfd ends[] = {
            {run->script->caller->socket, POLLRDHUP, 0},
            {run->worker.channel.fd, speak(run) ? POLLIN : POLLIN | POLLOUT, 0},
            {run->errands.sockets[0], POLLIN, 0},
        };
        int64_t next_look = keep_time(run);
        (void)poll(ends, COUNT(ends), more ? 0 : clock_poll_timeout(next_look));
        if (ends[0].revents)
            return error_set(err, ERROR_CANCELED, "the client has gone");

        more = hear(run, err);
        if (more < 0 && err->kind == ERROR_CLOSED)
            fail(run, run->was_starved ? "out of memory"
                                       : "the JavaScript engine crashed while it ran this script");
        else if (more < 0)
            fail(run, err->message);
    }
    return 0;
}

static int await_room(struct share *place, int caller, struct error *err)
{
    int rest_ms = 1;
    for (int64_t deadline = clock_steady_ms() + QUEUE_MS; share_resize(place, 1, err) < 0;
         clock_sleep_ms(rest_ms = MIN(2 * rest_ms, LONGEST_REST_MS)))
        if (clock_steady_ms() > deadline || io_ready(caller, POLLRDHUP))
            return -1;
    return 0;
}

static int send_request(struct run *run, struct error *err)
{
    auto_buf struct buf text = BUF(SCRIPT_GIVEN_MAX);
    json_object_set_new(run->script->request, "job", json_string(run->script->job));
    json_append(&text, json_incref(run->script->request));
    if (buf_check(&text, "the script", err) < 0)
        return -1;
    script_put(&run->worker.channel.out, SCRIPT_RUN, 0, (struct span){text.data, text.len});
    return 0;
}

static void end_run(struct run *run)
{
    worker_dismiss(&run->worker);
    errands_end(&run->errands);
    buf_free(&run->value);
}

int script_run(const struct script *script, struct outcome *outcome, struct error *err)
{
    auto_share struct share place = {script->caller->is_script ? &inner_runs : &runs,
                                     script->caller->selection.tenant, 0};
    AUTO(end_run) struct run run = {script, outcome, WORKER, .value = BUF(SCRIPT_SENT_MAX)};
    errands_init(&run.errands, script);
    if (!(outcome->logs = json_array()))
        return error_no_memory(err);
    if (await_room(&place, script->caller->socket, err) < 0 || worker_take(&run.worker, err) < 0 ||
        send_request(&run, err) < 0)
        return -1;

    run.began_ms = run.last_returned_ms = run.last_reported_ms = clock_steady_ms();
    if (converse(&run, err) < 0)
        return -1;
    if (run.lines_dropped)
        json_array_append_new(outcome->logs, json_sprintf("[warn] %jd more lines were dropped",
                                                          (intmax_t)run.lines_dropped));
    return 0;
}
