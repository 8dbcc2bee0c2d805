/* The inside of an uplink, for this folder. */
#pragma once

#include "base/io.h"
#include "base/lock.h"
#include "base/ration.h"
#include "egress/names.h"
#include "egress/uplink.h"

#include <stdatomic.h>
#include <sys/queue.h>

struct uplink {
    atomic_int references;
    struct capture capture;
    int64_t tenant;
    char sandbox[48];
    atomic_int lookups; /* that are under way */

    pthread_mutex_t lock; /* over the rest */
    struct policy *policy;
    struct names names;
    LIST_HEAD(, flow) flows;
    int64_t reports_ms; /* when the present run of them began */
    int report_count;
    uint32_t last_report; /* a hash */
};

extern struct uplink_settings uplink_settings;

void link_prepare(const struct uplink_settings *settings);

struct uplink *link_retain(struct uplink *link);
void link_release(struct uplink *link);
DEFINE_RELEASE(release_link, struct uplink *, link_release)
#define auto_link AUTO(release_link)

/* The present one, for the caller to release. */
struct policy *link_policy(struct uplink *link);

/* Takes a place among all the server's outbound connections and lookups. */
int link_admit(const struct uplink *link, struct share *place, struct error *err);

/* A wait that also ends when the uplink is closed. */
struct wait link_wait(const struct uplink *link, int64_t ms);

/* Adds to the sandbox's log, but not so much as to flood it. */
void link_report(struct uplink *link, const char *format, ...) PRINTF(2, 3);
