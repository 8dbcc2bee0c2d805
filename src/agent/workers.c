#include "agent/workers.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "agent/kit.h"
#include "base/io.h"
#include "base/text.h"
#include "client/chore.h"
#include "http/json.h"

#define PROMPT                                                                                     \
    "You are a worker: another agent has given you one task, in a Linux sandbox that you share "   \
    "with it and perhaps with other workers. Do that task and no more. Nobody can answer a "       \
    "question. Your last message, the one with no tool call, is all that the other agent will "    \
    "see, so make it a full report."

struct worker {
    struct agent agent;
    struct chore chore;
    json_t *report;
    struct worker *next;
};

static void worker_free(struct worker *worker)
{
    agent_free(&worker->agent);
    json_decref(worker->report);
    free(worker);
}
DEFINE_RELEASE(release_worker, struct worker *, worker_free)

static int explain(const struct agent *agent, const char *name, struct error *err)
{
    if (!text_equal(name, WORKER_TOOL))
        return 0;
    if (!agent->agency->may_spawn)
        return error_set(err, ERROR_FORBIDDEN,
                         "workers need a key that holds spawn: do the work yourself");
    if (agent->depth >= agent->agency->max_depth)
        return error_set(err, ERROR_LIMIT, "workers may be only %jd deep: do the work yourself",
                         (intmax_t)agent->agency->max_depth);
    return 0;
}

static void offer(const struct agent *agent, json_t *tools)
{
    if (!kit_allows(agent, WORKER_TOOL) || explain(agent, WORKER_TOOL, &(struct error){0}) < 0)
        return;
    json_array_append_new(
        tools,
        kit_describe(
            WORKER_TOOL,
            "Start another agent on a task that can be done on its own. It works in your sandbox, "
            "and sees none of this conversation. This returns at once, and its answer comes later "
            "as a message. To wait for that, reply with no tool call.",
            "{\"type\": \"object\", \"required\": [\"prompt\"], \"properties\": {"
            "\"prompt\": {\"type\": \"string\", \"description\": \"The whole task.\"},"
            "\"tools\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}, \"description\": "
            "\"The names of those of your tools that it may use. By default, all that it can "
            "have.\"}}}",
            false));
}

static int work(struct chore *chore, struct error *err)
{
    struct worker *worker = chore->context;
    worker->agent.voice.stop = chore->stop;
    worker->report = agent_report(&worker->agent, agent_run(&worker->agent, err), err);
    return 0;
}

/* A worker starts with what its parent is allowed, less what only an owner can have. */
static int narrow(struct agent *agent, json_t *names, struct error *err)
{
    json_auto_t *possible = kits_offer(agent);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!kit_named(possible, name))
            return error_set(err, ERROR_INVALID,
                             "\"%.100s\" is not among the tools that you can give a worker", name);
    }
    if (names) {
        json_decref(agent->allowed);
        agent->allowed = json_deep_copy(names);
    }
    return 0;
}

static int spawn(struct agent *parent, json_t *arguments, struct error *err)
{
    static const struct kit *const kits[] = {&hutch_kit, &worker_kit, NULL};
    struct agency *agency = parent->agency;
    const char *prompt = member_text(arguments, "prompt");
    json_t *names = NULL;
    if (member_check_only(arguments, (const char *[]){"prompt", "tools", NULL}, err) < 0 ||
        member_strings(arguments, "tools", JSON_ARRAY, &names, err) < 0)
        return -1;
    if (!*prompt)
        return error_set(err, ERROR_INVALID, "\"prompt\" must be the text of the task");

    AUTO(release_worker) struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return error_no_memory(err);
    struct agent *agent = &worker->agent;
    *agent = (struct agent){.agency = agency,
                            .link = parent->link,
                            .kits = kits,
                            .allowed = json_deep_copy(parent->allowed),
                            .depth = parent->depth + 1};
    agent->link.only_attaches = true;
    if (narrow(agent, names, err) < 0 || agent_begin(agent, PROMPT, err) < 0 ||
        agent_tell(agent, prompt, err) < 0)
        return -1;
    if (agency->workers_started++ >= agency->max_workers)
        return error_set(err, ERROR_LIMIT,
                         "only %jd workers may be started for one task: do the rest yourself",
                         (intmax_t)agency->max_workers);

    text_format(agent->voice.name, sizeof agent->voice.name, "%s%s%d", parent->voice.name,
                parent->voice.name[0] ? "." : "worker-", ++parent->workers_named);
    worker->chore = CHORE(work, worker);
    if (agent_record(parent, json_pack("{ss}", "started", agent->voice.name), err) < 0 ||
        chore_start(&worker->chore, err) < 0)
        return -1;
    worker->next = parent->workers;
    parent->workers = TAKE(worker);
    return 0;
}

static json_t *call(struct agent *parent, const char *name, json_t *arguments, struct error *err)
{
    return spawn(parent, arguments, err) < 0
               ? NULL
               : json_pack("{sb ss}", "success", true, "worker", parent->workers->agent.voice.name);
}

const struct kit worker_kit = {.offer = offer, .call = call, .explain = explain};

static int pass_on(struct agent *parent, const char *name, json_t *report, struct error *err)
{
    bool has_answered = json_is_true(json_object_get(report, "success"));
    const char *said = member_text(report, has_answered ? "answer" : "error");
    console_note(&parent->voice, "%s has %s: %.200s", name, has_answered ? "answered" : "failed",
                 said);

    json_auto_t *whole = json_pack("{ss}", "worker", name);
    json_object_update(whole, report);
    auto_free char *text = json_dumps(whole, JSON_COMPACT);
    return agent_record(
        parent,
        json_pack("{ss s{ss ss}}", "ended", name, "message", "role", "worker", "content", text),
        err);
}

static int retire(struct agent *parent, struct worker **place, struct error *err)
{
    AUTO(release_worker) struct worker *worker = *place;
    *place = worker->next;
    chore_join(&worker->chore, err);
    return pass_on(parent, worker->agent.voice.name, worker->report, err);
}

int workers_collect(struct agent *parent, struct error *err)
{
    for (struct worker **place = &parent->workers; *place;) {
        if (!io_ready((*place)->chore.done, POLLIN))
            place = &(*place)->next;
        else if (retire(parent, place, err) < 0)
            return -1;
    }
    return 0;
}

int workers_await(const struct agent *parent, struct error *err)
{
    struct pollfd fds[WORKERS_MAX + 1] = {{parent->voice.stop, POLLIN, 0}};
    size_t count = 1;
    for (const struct worker *worker = parent->workers; worker && count < COUNT(fds);
         worker = worker->next)
        fds[count++] = (struct pollfd){worker->chore.done, POLLIN, 0};
    if (TEMP_FAILURE_RETRY(poll(fds, count, -1)) < 0)
        return error_system(err, "waiting for workers");
    return voice_sleep(&parent->voice, 0, err);
}

int workers_dismiss(struct agent *parent, struct error *err)
{
    int result = 0;
    for (const struct worker *worker = parent->workers; worker; worker = worker->next)
        eventfd_write(worker->chore.stop, 1);
    while (parent->workers)
        result |= retire(parent, &parent->workers, err);
    return result;
}

int workers_recall(struct agent *parent, const json_t *entries, struct error *err)
{
    json_auto_t *out = json_object();
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *started = member_text(json_array_get(entries, i), "started");
        if (*started) {
            json_object_set_new(out, started, json_null());
            parent->workers_named++;
        }
        json_object_del(out, member_text(json_array_get(entries, i), "ended"));
    }

    json_auto_t *report =
        kit_failure("it was cut off with you, and may have done part of its work");
    for (void *each = json_object_iter(out); each; each = json_object_iter_next(out, each))
        if (pass_on(parent, json_object_iter_key(each), report, err) < 0)
            return -1;
    return 0;
}
