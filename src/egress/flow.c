#include "egress/flow.h"

#include "base/meter.h"
#include "base/text.h"
#include "base/thread.h"
#include "egress/inspect.h"
#include "egress/lookup.h"
#include "egress/packet.h"
#include "egress/rules.h"

#include <arpa/nameser.h>
#include <sys/syscall.h>

#define DIAL_TIMEOUT_MS 60000
#define HANDSHAKE_TIMEOUT_MS 3000
#define GLANCE_MS 10
#define STARVED_MS 200

METER(opened, "hutch_egress_connections_total", "Connections that sandboxes made to the outside.");

struct flow {
    struct uplink *link;
    struct share place;
    struct syn syn;

    /* Under the uplink's lock. Only its own thread changes those but `client` and `is_cut`. */
    struct policy *policy; /* that it was judged by */
    struct destination to;
    char asked_for[DOMAIN_SIZE]; /* over the connection, if that has been looked at */
    bool is_approved;
    int client, server;
    bool is_cut;
    LIST_ENTRY(flow) among;
};

static bool same_end(const struct sockaddr_in *a, const struct sockaddr_in *b)
{
    return a->sin_addr.s_addr == b->sin_addr.s_addr && a->sin_port == b->sin_port;
}

/* Made directly, as TSan takes a connect() for the making of a descriptor that nobody else may be
 * using. */
static void reset(int socket)
{
    (void)syscall(SYS_connect, socket, &(struct sockaddr){.sa_family = AF_UNSPEC},
                  sizeof(struct sockaddr));
}

/* A reset, so that nothing cut short can pass for whole. */
static void cut(struct flow *flow)
{
    flow->is_cut = true;
    reset(flow->client);
    reset(flow->server);
}

void flows_cut(struct uplink *link)
{
    struct flow *flow;
    LIST_FOREACH (flow, &link->flows, among)
        cut(flow);
}

static bool same_or_absent(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}

static bool same_proxy(struct socks a, struct socks b)
{
    return a.port == b.port && same_or_absent(a.host, b.host) &&
           same_or_absent(a.username, b.username) && same_or_absent(a.password, b.password);
}

static bool is_outdated(const struct flow *flow)
{
    const struct policy *now = flow->link->policy, *then = flow->policy;
    const char *name = flow->asked_for[0] ? flow->asked_for : flow->to.name;
    const struct address *address = flow->to.has_address ? &flow->to.address : NULL;
    const json_t *headers[] = {rules_for(policy_rules(now), name),
                               rules_for(policy_rules(then), name)};

    return dial_judge(&flow->to, now) == VERDICT_DENIED ||
           policy_judge(now, name, address) == VERDICT_DENIED ||
           (headers[0] != headers[1] && !json_equal(headers[0], headers[1])) ||
           !same_proxy(policy_proxy(now), policy_proxy(then));
}

/* One that has yet to say what it is for could go on to ask for anything, so it cannot stay. */
static void review(struct flow *flow)
{
    struct policy *now = flow->link->policy;
    bool unchecked = !flow->asked_for[0] &&
                     dial_judge(&flow->to, flow->policy) == VERDICT_ALLOWED &&
                     dial_judge(&flow->to, now) == VERDICT_BY_NAME;
    if (now != flow->policy && (unchecked || is_outdated(flow)))
        cut(flow);
}

void flows_review(struct uplink *link)
{
    struct flow *flow;
    LIST_FOREACH (flow, &link->flows, among)
        if (flow->server >= 0)
            review(flow);
}

static void reset_on_close(int socket, bool wanted)
{
    (void)setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = wanted},
                     sizeof(struct linger));
}

/* Whichever thread accepts a connection gives it to the flow that it belongs to. Returns false
 * if the server is too short of something to take one. */
static bool accept_waiting(struct uplink *link)
{
    for (;;) {
        struct sockaddr_in from = {0}, to = {0};
        auto_fd int client =
            accept4(link->capture.sockets[CAPTURE_LISTENER], (struct sockaddr *)&from,
                    &(socklen_t){sizeof from}, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client < 0)
            return errno == EAGAIN || errno == ECONNABORTED;
        reset_on_close(client, true); /* even should the gateway be killed */
        (void)getsockname(client, (struct sockaddr *)&to, &(socklen_t){sizeof to});

        struct flow *flow;
        LIST_FOREACH (flow, &link->flows, among)
            if (client >= 0 && flow->is_approved && flow->client < 0 &&
                same_end(&flow->syn.from, &from) && same_end(&flow->syn.to, &to))
                flow->client = fd_take(&client);
    }
}

/* Returns 1 once it has its client, 0 until then, and -1 if it has been cut. */
static int find_client(struct flow *flow, bool *is_starved)
{
    HOLD(&flow->link->lock);
    if (!flow->is_cut && !flow->is_approved)
        packet_approve(flow->link->capture.sockets[CAPTURE_TAP], &flow->syn);
    flow->is_approved = true;
    *is_starved = !accept_waiting(flow->link);
    return flow->is_cut ? -1 : flow->client >= 0;
}

/* The handshake is usually over as soon as the SYN is written. It never is if the program has given
 * up meanwhile. One that cannot be accepted yet looks open to the program, so it is waited for. */
static bool await_client(struct flow *flow)
{
    int found;
    bool is_starved;
    for (int64_t deadline = clock_steady_ms() + HANDSHAKE_TIMEOUT_MS;
         (found = find_client(flow, &is_starved)) == 0 &&
         (is_starved || clock_steady_ms() < deadline);) {
        struct error none_yet;
        if (is_starved)
            clock_sleep_ms(STARVED_MS);
        else
            (void)io_wait(flow->link->capture.sockets[CAPTURE_LISTENER], POLLIN, WAIT_MS(GLANCE_MS),
                          &none_yet);
    }
    if (found > 0) {
        (void)setsockopt(flow->client, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int));
        io_tune_tcp(flow->client);
    }
    return found > 0;
}

static int reach_server(struct flow *flow, struct error *err)
{
    struct destination to = flow->to;
    int server = dial_out(&to, flow->policy, link_wait(flow->link, DIAL_TIMEOUT_MS), err);
    if (server < 0)
        return -1;
    reset_on_close(server, true);
    meter_count(&opened, "");

    HOLD(&flow->link->lock);
    flow->to = to;
    flow->server = server;
    review(flow);
    return 0;
}

static bool note_name(const char *name, void *context)
{
    struct flow *flow = context;
    HOLD(&flow->link->lock);
    text_format(flow->asked_for, sizeof flow->asked_for, "%s", name);
    review(flow);
    return !flow->is_cut;
}

static bool is_for_resolver(const struct syn *syn)
{
    return syn->to.sin_addr.s_addr == htonl(CAPTURE_RESOLVER) &&
           syn->to.sin_port == htons(NS_DEFAULTPORT);
}

static void report(struct uplink *link, const struct destination *to, const struct error *err)
{
    if (err->kind == ERROR_FORBIDDEN || err->kind == ERROR_LIMIT)
        link_report(link, "refused a connection to %s: %s", destination_format(to).text,
                    err->message);
    else if (err->kind != ERROR_CANCELED && err->kind != ERROR_CLOSED)
        link_report(link, "a connection to %s failed: %s", destination_format(to).text,
                    err->message);
}

static void carry(struct flow *flow)
{
    struct error err;
    bool is_dns = is_for_resolver(&flow->syn);
    bool reached = is_dns || reach_server(flow, &err) == 0;
    if (!reached)
        report(flow->link, &flow->to, &err);
    if (!reached || !await_client(flow)) {
        packet_refuse(flow->link->capture.sockets[CAPTURE_TAP], &flow->syn);
        return;
    }

    const struct passage passage = {flow->link,   flow->policy, &flow->to, flow->client,
                                    flow->server, note_name,    flow};
    if (is_dns) {
        lookup_serve_stream(flow->link, flow->client);
    } else if (inspect_and_carry(&passage, &err) < 0) {
        report(flow->link, &flow->to, &err);
        return;
    }
    reset_on_close(flow->server, false);
    reset_on_close(flow->client, false);
}

static void dismiss(struct flow *flow)
{
    {
        HOLD(&flow->link->lock);
        LIST_REMOVE(flow, among);
    }
    share_return(&flow->place);
    fd_close(&flow->client);
    fd_close(&flow->server);
    policy_release(flow->policy);
    link_release(flow->link);
    free(flow);
}

static void *run(void *flow)
{
    carry(flow);
    dismiss(flow);
    return NULL;
}

static struct destination trace(struct uplink *link, const struct syn *syn)
{
    uint32_t address = ntohl(syn->to.sin_addr.s_addr);
    const char *name = names_find(&link->names, address, link->policy);
    struct destination to = {.tenant = link->tenant,
                             .port = ntohs(syn->to.sin_port),
                             .has_address = !name || !names_is_stand_in(address),
                             .address = address_from_v4(address)};
    text_format(to.name, sizeof to.name, "%s", name ? name : "");
    return to;
}

/* Returns 1 and a new flow, or 0 if this SYN repeats one that has a flow. */
static int enlist(struct uplink *link, const struct syn *syn, struct destination *to,
                  struct flow **made, struct error *err)
{
    HOLD(&link->lock);
    int64_t count = 0;
    struct flow *flow;
    LIST_FOREACH (flow, &link->flows, among) {
        if (flow->syn.sequence == syn->sequence && same_end(&flow->syn.from, &syn->from) &&
            same_end(&flow->syn.to, &syn->to))
            return 0;
        count++;
    }

    *to = trace(link, syn);
    if (count >= uplink_settings.per_sandbox)
        return error_set(err, ERROR_LIMIT,
                         "the sandbox has %jd open, its limit (network.connections)",
                         (intmax_t)count);
    if (!(flow = *made = malloc(sizeof *flow)))
        return error_no_memory(err);
    *flow = (struct flow){.link = link_retain(link),
                          .syn = *syn,
                          .policy = policy_retain(link->policy),
                          .to = *to,
                          .client = -1,
                          .server = -1};
    LIST_INSERT_HEAD(&link->flows, flow, among);
    return 1;
}

void flow_take_syn(struct uplink *link)
{
    char packet[128];
    struct syn syn;
    int tap = link->capture.sockets[CAPTURE_TAP];
    ssize_t len = recv(tap, packet, sizeof packet, MSG_DONTWAIT);
    if (len < 0 || !packet_read_syn(packet, (size_t)len, &syn))
        return;

    struct error err;
    struct destination to;
    struct flow *flow = NULL;
    int result = enlist(link, &syn, &to, &flow, &err);
    if (result == 0 || (result > 0 && link_admit(link, &flow->place, &err) == 0 &&
                        thread_start(run, flow, &err) == 0))
        return;
    if (flow)
        dismiss(flow);
    report(link, &to, &err);
    packet_refuse(tap, &syn);
}
