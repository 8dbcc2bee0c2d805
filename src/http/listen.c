#include <netdb.h>

#include "base/text.h"
#include "http/server.h"

DEFINE_RELEASE(release_addresses, struct addrinfo *, freeaddrinfo)

static int resolve(const char *address, struct addrinfo **found, struct error *err)
{
    int64_t port;
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || !text_to_int(colon + 1, 0, 65535, &port))
        return error_set(err, ERROR_INVALID, "it is not HOST:PORT, as 127.0.0.1:7749 is");

    char host[NI_MAXHOST];
    int bracket = address[0] == '[' && colon[-1] == ']';
    text_format(host, sizeof host, "%.*s", (int)(colon - address) - 2 * bracket, address + bracket);
    int failure =
        getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, found);
    return failure ? error_set(err, ERROR_INVALID, "%s", gai_strerror(failure)) : 0;
}

static int describe(int listener, struct buf *out, struct error *err)
{
    char host[NI_MAXHOST], port[NI_MAXSERV];
    struct sockaddr_storage bound;
    socklen_t len = sizeof bound;
    if (getsockname(listener, (struct sockaddr *)&bound, &len) < 0 ||
        getnameinfo((struct sockaddr *)&bound, len, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return error_system(err, "finding the port");

    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        buf_printf(out, "127.0.0.1:%s", port);
    else
        buf_printf(out, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return 0;
}

int http_listen(const char *address, struct buf *reached_at, struct error *err)
{
    AUTO(release_addresses) struct addrinfo *found = NULL;
    if (resolve(address, &found, err) < 0)
        return error_wrap(err, "listening on %s", address);

    auto_fd int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener >= 0 && found->ai_family == AF_INET6)
        (void)setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, found->ai_addr, found->ai_addrlen) < 0 || listen(listener, SOMAXCONN) < 0)
        return error_system(err, "listening on %s", address);
    return describe(listener, reached_at, err) < 0 ? -1 : fd_take(&listener);
}
