#include "egress/uplink.h"

#include "base/text.h"
#include "base/thread.h"
#include "egress/flow.h"
#include "egress/link.h"
#include "egress/lookup.h"

#include <sys/epoll.h>

static int events = -1;

/* By descriptor. An event names that and not the uplink, which may have been closed since. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct uplink **watched;
static size_t watched_size;

static const enum capture_socket readable[] = {CAPTURE_TAP, CAPTURE_QUERIES};

static struct uplink *find(int fd)
{
    HOLD(&lock);
    return watched[fd] ? link_retain(watched[fd]) : NULL;
}

/* One packet is taken at a time, so a sandbox that floods gets only its turn. */
static void *run(void *unused)
{
    for (;;) {
        struct epoll_event ready[32];
        int count = epoll_wait(events, ready, COUNT(ready), -1);
        for (int i = 0; i < count; i++) {
            auto_link struct uplink *link = find(ready[i].data.fd);
            if (link && ready[i].data.fd == link->capture.sockets[CAPTURE_TAP])
                flow_take_syn(link);
            else if (link)
                lookup_take_query(link);
        }
    }
    return NULL;
}

int uplinks_start(const struct uplink_settings *settings, struct error *err)
{
    link_prepare(settings);
    events = epoll_create1(EPOLL_CLOEXEC);
    return events < 0 ? error_system(err, "preparing the network") : thread_start(run, NULL, err);
}

static int watch(struct uplink *link, int fd, struct error *err)
{
    HOLD(&lock);
    if ((size_t)fd >= watched_size) {
        size_t size = 2 * (size_t)fd;
        struct uplink **larger = reallocarray(watched, size, sizeof(struct uplink *));
        if (!larger)
            return error_no_memory(err);
        memset(larger + watched_size, 0, (size - watched_size) * sizeof(struct uplink *));
        watched = larger;
        watched_size = size;
    }
    if (epoll_ctl(events, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) < 0)
        return error_system(err, "watching the sandbox's network");
    watched[fd] = link;
    return 0;
}

static void unwatch(int fd)
{
    HOLD(&lock);
    if (epoll_ctl(events, EPOLL_CTL_DEL, fd, NULL) == 0)
        watched[fd] = NULL;
}

struct uplink *uplink_open(struct capture *capture, int64_t tenant, const char *sandbox,
                           struct policy *policy, struct error *err)
{
    struct uplink *link = malloc(sizeof *link);
    if (!link) {

        (void)error_no_memory(err);
        return NULL;
    }
    *link = (struct uplink){.references = 1,
                            .capture = *capture,
                            .tenant = tenant,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .policy = policy_retain(policy)};
    *capture = NO_CAPTURE;
    text_format(link->sandbox, sizeof link->sandbox, "%s", sandbox);

    for (size_t i = 0; i < COUNT(readable); i++) {
        if (watch(link, link->capture.sockets[readable[i]], err) < 0) {
            uplink_close(link);
            return NULL;
        }
    }
    return link;
}

void uplink_set_policy(struct uplink *link, struct policy *policy)
{
    HOLD(&link->lock);
    policy_release(link->policy);
    link->policy = policy_retain(policy);
    flows_review(link);
}

void uplink_cut(struct uplink *link)
{
    HOLD(&link->lock);
    flows_cut(link);
}

void uplink_close(struct uplink *link)
{
    for (size_t i = 0; i < COUNT(readable); i++)
        unwatch(link->capture.sockets[readable[i]]);
    shutdown(link->capture.sockets[CAPTURE_TAP], SHUT_RDWR); /* which ends each link_wait */
    uplink_cut(link);
    link_release(link);
}
