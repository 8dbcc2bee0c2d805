#include "api/traffic.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/meter.h"
#include "base/random.h"
#include "base/text.h"

#define ROUTE_SLOTS 512 /* several times as many as there are routes */
#define STATUS_CLIENT_LEFT 499

const int64_t traffic_bounds_us[BUCKET_COUNT] = {
    1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 1000000, 5000000, 30000000, 300000000};

static const struct route no_route = {.method = "", .pattern = ""};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct route_figures *by_route[ROUTE_SLOTS];
static int64_t open_requests, last_ended_ms;
static bool is_closed;

static int64_t count_open(void)
{
    HOLD(&lock);
    return open_requests;
}

METER(open_gauge, "hutch_http_requests_open", "Requests that are being handled.",
      .read = count_open);

bool api_close_if_quiet(int64_t since_ms)
{
    HOLD(&lock);
    return is_closed = open_requests == 0 && last_ended_ms <= since_ms;
}

/* A reverse proxy's own id is kept, so that the two logs can be joined. */
static void choose_id(struct request *req)
{
    const char *given = req->settings->behind_proxy ? http_header(req->http, "X-Request-Id") : NULL;
    if (given && text_made_of(given, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-", sizeof req->id - 1)) {
        text_format(req->id, sizeof req->id, "%s", given);
        return;
    }
    uint8_t bytes[8];
    random_bytes(bytes, sizeof bytes);
    text_hex(bytes, sizeof bytes, req->id);
}

bool traffic_begin(struct request *req)
{
    req->began_us = clock_steady_us();
    choose_id(req);
    HOLD(&lock);
    if (is_closed)
        return false;
    open_requests++;
    log_request_id = req->id;
    return true;
}

/* Under the lock. NULL if memory is short. */
static struct route_figures *figures_of(const struct route *route)
{
    size_t slot = (uintptr_t)route / sizeof *route % ROUTE_SLOTS;
    while (by_route[slot] && by_route[slot]->route != route)
        slot = (slot + 1) % ROUTE_SLOTS;
    if (!by_route[slot] && (by_route[slot] = calloc(1, sizeof **by_route)))
        by_route[slot]->route = route;
    return by_route[slot];
}

static void count(const struct route *route, int status, int64_t elapsed_us)
{
    /* A server in a sandbox can answer with any status, and each would be a series. */
    if (route->access == NEEDS_TRAFFIC_TOKEN_IF_PRIVATE)
        status = MIN(status, STATUS_LIMIT - 1) / 100 * 100;

    HOLD(&lock);
    open_requests--;
    last_ended_ms = clock_steady_ms();
    struct route_figures *figures = figures_of(route);
    if (!figures)
        return;
    figures->by_status[status]++;
    figures->count++;
    figures->total_us += elapsed_us;
    for (size_t i = 0; i < BUCKET_COUNT; i++)
        figures->within[i] += elapsed_us <= traffic_bounds_us[i];
}

/* The route stands for the path, since a path or a query can be a credential. */
static void note(const struct request *req, const struct route *route, int status,
                 int64_t elapsed_us)
{
    static struct log_site refusals, faults; /* so that strangers cannot hide the second */
    bool has_failed = status >= 400 && !req->sandbox_id && route->access < NEEDS_SANDBOX_ID &&
                      !text_equal(route->pattern, "/health");
    int64_t wanted = req->settings->logged_requests;
    if (wanted == LOG_NO_REQUESTS || (wanted == LOG_FAILED_REQUESTS && !has_failed))
        return;

    const struct sandbox *box = req->box ? req->box : req->subject;
    const struct log_field fields[] = {
        {"method", .text = req->http->method},
        {"route", .text = route->pattern},
        {"status", .number = status},
        {"duration_ms", .number = elapsed_us / 1000},
        {"tenant", .text = req->key.tenant_name},
        {"key", .text = req->key.id},
        {"sandbox", .text = box ? sandbox_info(box)->id : req->made},
        {0},
    };
    struct log_site *site = wanted == LOG_ALL_REQUESTS ? NULL : status < 500 ? &refusals : &faults;
    log_fields(site, "info", fields, "request");
}

void traffic_end(const struct request *req)
{
    const struct route *route = req->route ? req->route : &no_route;
    int status = req->http->status ? req->http->status : STATUS_CLIENT_LEFT;
    int64_t elapsed_us = clock_steady_us() - req->began_us;
    note(req, route, status, elapsed_us);
    count(route, status, elapsed_us);
    log_request_id = NULL;
}

static bool copy_slot(size_t slot, struct route_figures *copy)
{
    HOLD(&lock);
    if (by_route[slot])
        *copy = *by_route[slot];
    return by_route[slot];
}

void traffic_read(void (*visit)(const struct route_figures *figures, void *context), void *context)
{
    struct route_figures copy;
    for (size_t slot = 0; slot < ROUTE_SLOTS; slot++)
        if (copy_slot(slot, &copy))
            visit(&copy, context);
}
