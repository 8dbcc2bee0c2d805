#include "egress/dial.h"

#include "base/text.h"
#include "egress/guard.h"
#include "egress/tunnel.h"

#include <netdb.h>
#include <netinet/tcp.h>

#define NEXT_ADDRESS_MS 5000

static const char *operators_proxy;

DEFINE_RELEASE(release_results, struct addrinfo *, freeaddrinfo)

void dial_use_proxy(const char *url)
{
    operators_proxy = url;
}

bool dial_has_proxy(const struct policy *policy)
{
    return operators_proxy || (policy && policy_proxy(policy).host);
}

int dial_resolve(const char *name, struct addresses *found, struct error *err)
{
    AUTO(release_results) struct addrinfo *results = NULL;
    int failure = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &results);
    if (failure)
        return error_set(err,
                         failure == EAI_NONAME || failure == EAI_NODATA ? ERROR_NOT_FOUND
                                                                        : ERROR_UNAVAILABLE,
                         "the name %s does not resolve: %s", name, gai_strerror(failure));
    found->count = 0;
    for (const struct addrinfo *at = results; at && found->count < ADDRESSES_MAX; at = at->ai_next)
        found->items[found->count++] = address_from_socket(at->ai_addr);
    return 0;
}

struct destination_text destination_format(const struct destination *to)
{
    struct destination_text out;
    const struct address_text address = address_format(&to->address);
    const char *host = to->name[0] ? to->name : address.text;
    text_format(out.text, sizeof out.text, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, to->port);
    return out;
}

enum verdict dial_judge(const struct destination *to, const struct policy *policy)
{
    return policy ? policy_judge(policy, to->name[0] ? to->name : NULL,
                                 to->has_address ? &to->address : NULL)
                  : VERDICT_ALLOWED;
}

static int connect_directly(const struct destination *to, struct wait wait, struct error *err)
{
    const union socket_address target = address_to_socket(&to->address, to->port);
    auto_fd int fd = socket(target.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &target.any, sizeof target) < 0 && errno != EINPROGRESS)) {
        error_fill_errno(err, ERROR_UNAVAILABLE, "connecting");
        return -1;
    }
    if (io_wait(fd, POLLOUT, wait, err) < 0)
        return -1;

    int failure = 0;
    (void)getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    if (!failure)
        return fd_take(&fd);
    errno = failure;
    error_fill_errno(err, ERROR_UNAVAILABLE, "connecting");
    return -1;
}

static bool name_leads_only_where_allowed(const struct destination *to, const struct policy *policy)
{
    struct error refusal;
    struct addresses found;
    if ((policy && !policy_allows_anywhere(policy, to->name)) ||
        dial_resolve(to->name, &found, &refusal) < 0)
        return false;
    for (size_t i = 0; i < found.count; i++)
        if (guard_check(to->tenant, &found.items[i], to->port, &refusal) < 0)
            return false;
    return true;
}

/* A proxy would rather have the name, for rules of its own. But it resolves that again and takes
 * any of the addresses, so unless all would do it gets the one that was checked. */
static struct destination_text target_for_proxy(struct destination to, const struct policy *policy)
{
    if (to.has_address && to.name[0] && !name_leads_only_where_allowed(&to, policy))
        to.name[0] = '\0';
    return destination_format(&to);
}

/* The tenant's proxy is itself a destination that the tenant has chosen. */
static int connect_by_socks(const struct destination *to, const struct policy *policy,
                            struct wait wait, struct error *err)
{
    const struct socks socks = policy_proxy(policy);
    const struct destination_text target = target_for_proxy(*to, policy);
    struct destination proxy = {.tenant = to->tenant, .port = socks.port};
    text_format(proxy.name, sizeof proxy.name, "%s", socks.host);
    auto_fd int fd = dial_out(&proxy, NULL, wait, err);
    int tunnel = fd < 0 ? -1 : tunnel_open_over(fd, &socks, target.text, wait, err);
    return tunnel < 0 ? error_wrap(err, "the proxy %s", destination_format(&proxy).text) : tunnel;
}

static int check_and_connect(struct destination *to, const struct policy *policy, struct wait wait,
                             struct error *err)
{
    if (dial_judge(to, policy) == VERDICT_DENIED)
        return error_set(err, ERROR_FORBIDDEN, "the sandbox's network policy does not allow it");
    int opened = to->has_address ? guard_check(to->tenant, &to->address, to->port, err) : 0;
    if (opened < 0 && !to->is_operators)
        return -1;
    to->is_opened = opened > 0;

    if (policy && policy_proxy(policy).host)
        return connect_by_socks(to, policy, wait, err);
    if (!operators_proxy || to->is_opened)
        return connect_directly(to, wait, err);
    int tunnel = tunnel_open(operators_proxy, target_for_proxy(*to, policy).text, wait, err);
    return tunnel < 0 ? error_wrap(err, "the server's proxy") : tunnel;
}

static int connect_by_name(struct destination *to, const struct policy *policy, struct wait wait,
                           struct error *err)
{
    struct addresses found = {0};
    if (dial_resolve(to->name, &found, err) < 0)
        return dial_has_proxy(policy) ? check_and_connect(to, policy, wait, err) : -1;

    int fd = -1;
    to->has_address = true;
    for (size_t i = 0; i < found.count && fd < 0; i++) {
        struct error failure;
        struct wait turn = wait;
        if (i + 1 < found.count)
            turn.deadline = MIN(wait.deadline, clock_steady_ms() + NEXT_ADDRESS_MS);
        to->address = found.items[i];
        fd = check_and_connect(to, policy, turn, &failure);
        if (fd < 0 && (i == 0 || err->kind == ERROR_FORBIDDEN))
            *err = failure;
    }
    return fd;
}

int dial_out(struct destination *to, const struct policy *policy, struct wait wait,
             struct error *err)
{
    bool may_resolve = !to->has_address && dial_judge(to, policy) != VERDICT_DENIED;
    int fd = may_resolve ? connect_by_name(to, policy, wait, err)
                         : check_and_connect(to, policy, wait, err);
    if (fd >= 0)
        io_tune_tcp(fd);
    return fd;
}
