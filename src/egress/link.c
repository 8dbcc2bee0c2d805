#include "egress/link.h"

#include "base/io.h"
#include "base/meter.h"

#include <stdarg.h>

#define REPORT_RUN_MS 10000
#define REPORTS_PER_RUN 50

struct uplink_settings uplink_settings;

static struct ration places = {
    .none_left = "the server has too many outbound connections",
    .none_yours = "this tenant's sandboxes have too many outbound connections",
};

void link_prepare(const struct uplink_settings *settings)
{
    uplink_settings = *settings;
    places.for_all = settings->for_all;
    places.for_one = settings->for_all / 2;
}

struct uplink *link_retain(struct uplink *link)
{
    link->references++;
    return link;
}

void link_release(struct uplink *link)
{
    if (--link->references > 0)
        return;
    capture_close(&link->capture);
    policy_release(link->policy);
    names_free(&link->names);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

struct policy *link_policy(struct uplink *link)
{
    HOLD(&link->lock);
    return policy_retain(link->policy);
}

int link_admit(const struct uplink *link, struct share *place, struct error *err)
{
    *place = (struct share){.ration = &places, .owner = link->tenant};
    return share_resize(place, 1, err);
}

struct wait link_wait(const struct uplink *link, int64_t ms)
{
    return (struct wait){clock_steady_ms() + ms, link->capture.sockets[CAPTURE_TAP]};
}

METER(troubles, "hutch_egress_failures_total",
      "Sandboxes' lookups, connections and requests that were refused or failed.");

void link_report(struct uplink *link, const char *format, ...)
{
    char line[512];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    meter_count(&troubles, "");

    HOLD(&link->lock);
    if (clock_steady_ms() - link->reports_ms >= REPORT_RUN_MS) {
        link->reports_ms = clock_steady_ms();
        link->report_count = 0;
    }
    if (link->report_count > REPORTS_PER_RUN ||
        (link->report_count > 0 && names_hash(line) == link->last_report))
        return;
    link->last_report = names_hash(line);
    uplink_settings.report(link->sandbox, link->report_count++ < REPORTS_PER_RUN
                                              ? line
                                              : "more is being refused than is logged");
}
