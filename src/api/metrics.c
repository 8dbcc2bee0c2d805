/* The whole server's figures, in Prometheus's text format. */
#include <inttypes.h>
#include <time.h>

#include "api/services.h"
#include "api/traffic.h"
#include "base/file.h"
#include "base/meter.h"
#include "base/text.h"

static void describe(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_meter(const struct meter *meter, void *out)
{
    describe(out, meter->name, meter->read ? "gauge" : "counter", meter->help);
    for (size_t i = 0; i < METER_SERIES_MAX && meter->series[i].value; i++) {
        buf_add_str(out, meter->name);
        if (meter->label)
            buf_printf(out, "{%s=\"%s\"}", meter->label, meter->series[i].value);
        buf_printf(out, " %" PRId64 "\n", meter->series[i].count);
    }
}

/* The server and a sandbox's guest each have a /health, so `to` tells them apart. */
static void begin_series(struct buf *out, const char *name, const struct route *route)
{
    buf_printf(out, "hutch_http_%s{to=\"%s\",method=\"%s\",route=\"%s\"", name,
               route->access < NEEDS_SANDBOX_ID ? "server" : "sandbox", route->method,
               route->pattern);
}

static void add_statuses(const struct route_figures *figures, void *out)
{
    for (int status = 0; status < STATUS_LIMIT; status++) {
        if (figures->by_status[status] == 0)
            continue;
        begin_series(out, "requests_total", figures->route);
        buf_printf(out, ",code=\"%d\"} %" PRId64 "\n", status, figures->by_status[status]);
    }
}

static void add_durations(const struct route_figures *figures, void *out)
{
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        begin_series(out, "request_duration_seconds_bucket", figures->route);
        buf_printf(out, ",le=\"%g\"} %" PRId64 "\n", (double)traffic_bounds_us[i] / 1e6,
                   figures->within[i]);
    }
    begin_series(out, "request_duration_seconds_bucket", figures->route);
    buf_printf(out, ",le=\"+Inf\"} %" PRId64 "\n", figures->count);
    begin_series(out, "request_duration_seconds_sum", figures->route);
    buf_printf(out, "} %.6f\n", (double)figures->total_us / 1e6);
    begin_series(out, "request_duration_seconds_count", figures->route);
    buf_printf(out, "} %" PRId64 "\n", figures->count);
}

static void add_requests(struct buf *out)
{
    describe(out, "hutch_http_requests_total", "counter", "Requests that have ended.");
    traffic_read(add_statuses, out);
    describe(out, "hutch_http_request_duration_seconds", "histogram",
             "From a request's head to the end of its reply.");
    traffic_read(add_durations, out);
}

/* No tenant's name has a character that a label would need escaped. */
static void name_tenant(const struct tenant *tenant, void *names)
{
    char id[24];
    text_format(id, sizeof id, "%" PRId64, tenant->id);
    json_object_set_new(names, id, json_string(tenant->name));
}

static void tally(json_t *counts, const json_t *names, const struct sandbox *box)
{
    const struct sandbox_spec *spec = &sandbox_info(box)->spec;
    char id[24], labels[256];
    text_format(id, sizeof id, "%" PRId64, spec->tenant);
    text_format(labels, sizeof labels, "tenant=\"%s\",profile=\"%s\",state=\"%s\"",
                member_text(names, id), spec->profile,
                state_is_paused(sandbox_status(box).state) ? "paused" : "running");
    json_object_set_new(counts, labels,
                        json_integer(json_integer_value(json_object_get(counts, labels)) + 1));
}

static int add_sandboxes(struct buf *out, struct error *err)
{
    auto_sandbox_list struct sandbox_list all = {0};
    json_auto_t *names = json_object(), *counts = json_object();
    if (sandbox_search(EVERY_SANDBOX, &all, err) < 0 ||
        store_each_tenant(NULL, name_tenant, names, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++)
        tally(counts, names, all.items[i]);

    const char *labels;
    json_t *count;
    describe(out, "hutch_sandboxes", "gauge", "Sandboxes that are running or paused.");
    json_object_foreach (counts, labels, count)
        buf_printf(out, "hutch_sandboxes{%s} %lld\n", labels, json_integer_value(count));
    return 0;
}

static int64_t resident_bytes(void)
{
    auto_buf struct buf pages = BUF(256);
    (void)file_read(AT_FDCWD, "/proc/self/statm", &pages, &(struct error){0});
    const char *second = strchr(buf_str(&pages), ' ');
    return second ? strtoll(second, NULL, 10) * getpagesize() : -1;
}

static int64_t open_descriptors(void)
{
    auto_dir DIR *listing = opendir("/proc/self/fd");
    int64_t count = -1; /* for the listing's own */
    while (listing && file_next_name(listing))
        count++;
    return count;
}

static int64_t most_descriptors(void)
{
    return sysconf(_SC_OPEN_MAX);
}

static int64_t start_time_s;

__attribute__((constructor)) static void note_start(void)
{
    start_time_s = clock_now_ms() / 1000;
}

static int64_t start_time(void)
{
    return start_time_s;
}

METER(resident, "process_resident_memory_bytes", "The gateway's memory.", .read = resident_bytes);
METER(open_fds, "process_open_fds", "The gateway's descriptors.", .read = open_descriptors);
METER(max_fds, "process_max_fds", "How many it may have.", .read = most_descriptors);
METER(started, "process_start_time_seconds", "When the gateway started.", .read = start_time);

static void add_program(struct buf *out)
{
    describe(out, "hutch_build_info", "gauge", "Always 1.");
    buf_add_str(out, "hutch_build_info{version=\"" HUTCH_VERSION "\"} 1\n");
    describe(out, "process_cpu_seconds_total", "counter", "The gateway's CPU time.");
    buf_printf(out, "process_cpu_seconds_total %.3f\n", (double)clock() / CLOCKS_PER_SEC);
}

static int scrape(struct request *req, struct error *err)
{
    struct buf *out = &req->http->out;
    if (!req->key.is_operator && !json_lists(req->settings->metrics_tenants, req->key.tenant_name))
        return error_set(err, ERROR_FORBIDDEN,
                         "these figures are of every tenant, so they take the operator's key, or "
                         "one of a tenant that is in the setting metrics.tenants");
    if (add_sandboxes(out, err) < 0)
        return -1;
    meters_read(add_meter, out);
    add_program(out);
    add_requests(out);
    http_reply(req->http, 200, "text/plain; version=0.0.4; charset=utf-8");
    return 0;
}

static const struct route routes[] = {
    {"GET", "/metrics", NEEDS_KEY, TO_READ, scrape},
    {0},
};

const struct service metrics_service = {routes, refuse_plainly};
