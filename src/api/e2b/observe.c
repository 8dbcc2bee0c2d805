/* A sandbox's metrics and its log. */
#include "api/services.h"
#include "sandbox/journal.h"
#include "sandbox/metrics.h"

static json_t *describe_sample(const struct sample *sample, const struct sandbox_limits *limits)
{
    return json_pack("{ss sI sI sf sI sI sI sI sI}", "timestamp", clock_format(sample->at_ms).text,
                     "timestampUnix", sample->at_ms / 1000, "cpuCount", limits->cpus, "cpuUsedPct",
                     sample->cpu_percent, "memUsed", sample->memory_bytes, "memTotal",
                     limits->memory_mb * (int64_t)MIB, "memCache", sample->cache_bytes, "diskUsed",
                     sample->disk_bytes, "diskTotal", limits->disk_mb * (int64_t)MIB);
}

static int metrics(struct request *req, struct error *err)
{
    int64_t start_s = 0, end_s = INT64_MAX;
    auto_sandbox struct sandbox *box = request_sandbox(req, err);
    if (!box || request_query_int(req, "start", 0, INT64_MAX, &start_s, err) < 0 ||
        request_query_int(req, "end", 0, INT64_MAX, &end_s, err) < 0)
        return -1;

    size_t count;
    auto_free struct sample *samples = metrics_read(box, &count, err);
    if (!samples)
        return -1;
    reply_begin_array(req, NULL);
    for (const struct sample *sample = samples; sample < samples + count; sample++)
        if (sample->at_ms / 1000 >= start_s && sample->at_ms / 1000 <= end_s &&
            reply_add_item(req, describe_sample(sample, &sandbox_info(box)->spec.limits), err) < 0)
            return -1;
    return reply_end_array(req, 200);
}

struct excerpt {
    int64_t start_ms;
    int64_t room;
    json_t *lines;
    json_t *entries;
};

/* Each line is given twice: as an entry, and in an older form that is itself JSON. */
static int add_event(const struct event *event, void *context, struct error *err)
{
    struct excerpt *excerpt = context;
    if (event->at_ms < excerpt->start_ms || excerpt->room-- <= 0)
        return 0;

    const struct clock_text time = clock_format(event->at_ms);
    json_auto_t *entry =
        json_pack("{ss ss so}", "timestamp", time.text, "level",
                  event->is_warning ? "warn" : "info", "message", json_text(event->message));
    auto_free char *line = json_dumps(entry, JSON_COMPACT);
    if (!line || json_object_set_new(entry, "fields", json_object()) < 0 ||
        json_array_append(excerpt->entries, entry) < 0 ||
        json_array_append_new(excerpt->lines,
                              json_pack("{ss ss}", "timestamp", time.text, "line", line)) < 0)
        return error_no_memory(err);
    return 0;
}

static int logs(struct request *req, struct error *err)
{
    json_auto_t *lines = json_array(), *entries = json_array();
    struct excerpt excerpt = {.room = INT32_MAX, .lines = lines, .entries = entries};
    if (request_query_int(req, "start", 0, INT64_MAX, &excerpt.start_ms, err) < 0 ||
        request_query_int(req, "limit", 0, INT32_MAX, &excerpt.room, err) < 0 ||
        journal_read(&req->key, request_param(req, "id"), add_event, &excerpt, err) < 0)
        return -1;
    return reply_json(req, 200, json_pack("{sO sO}", "logs", lines, "logEntries", entries));
}

static const struct route routes[] = {
    {"GET", "/sandboxes/{id}/metrics", NEEDS_KEY, TO_READ, metrics},
    {"GET", "/sandboxes/{id}/logs", NEEDS_KEY, TO_READ, logs},
    {0},
};

const struct service e2b_observe_service = {routes, refuse_plainly};
