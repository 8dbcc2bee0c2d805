#include "egress/inspect.h"

#include "egress/hello.h"
#include "egress/pump.h"
#include "egress/requests.h"
#include "egress/rules.h"
#include "http/transport.h"

#include <ctype.h>

#define OPENING_MAX (32 * KIB)
#define OPENING_TIMEOUT_MS 30000
#define METHOD_MAX 32
#define TLS_HANDSHAKE 22

int inspect_check_name(const struct passage *passage, const char *name, struct error *err)
{
    const struct destination *to = passage->to;
    if (policy_judge(passage->policy, name, to->has_address ? &to->address : NULL) ==
        VERDICT_DENIED)
        return error_set(err, ERROR_FORBIDDEN,
                         "it asked for %s, which the sandbox's network policy does not allow",
                         *name ? name : "no name");
    return passage->note_name(name, passage->context)
               ? 0
               : error_set(err, ERROR_CANCELED, "the policy has changed");
}

/* Waits until the client has sent more than `len` bytes, and leaves them unread. */
static ssize_t peek(int client, char *bytes, size_t len, struct wait wait, struct error *err)
{
    (void)setsockopt(client, SOL_SOCKET, SO_RCVLOWAT, &(int){(int)len + 1}, sizeof(int));
    int waited = io_wait(client, POLLIN, wait, err);
    (void)setsockopt(client, SOL_SOCKET, SO_RCVLOWAT, &(int){1}, sizeof(int));
    ssize_t more = waited < 0 ? -1 : recv(client, bytes, OPENING_MAX, MSG_PEEK | MSG_DONTWAIT);
    return more > (ssize_t)len ? more : -1;
}

enum opening {
    OPENING_HTTP,
    OPENING_UNDECIDED,
    OPENING_OTHER,
};

/* Servers skip empty lines before a request. */
static enum opening classify(const char *bytes, size_t len)
{
    const char *line = bytes, *end = bytes + len;
    while (line < end && (*line == '\r' || *line == '\n'))
        line++;
    const char *line_end = memchr(line, '\n', (size_t)(end - line));
    if (memmem(line, (size_t)((line_end ? line_end : end) - line), "HTTP/1.", 7))
        return OPENING_HTTP;

    const char *after = line;
    while (after < end && isgraph((unsigned char)*after))
        after++;
    bool has_method =
        after - line <= METHOD_MAX && (after == end || isblank((unsigned char)*after));
    return has_method && !line_end ? OPENING_UNDECIDED : OPENING_OTHER;
}

static bool is_http(const char *bytes, size_t len, int port)
{
    static const char ssh[] = "SSH-2.0-";
    bool is_ssh = len >= strlen(ssh) && memcmp(bytes, ssh, strlen(ssh)) == 0;
    return ((port == 80 || port == 443) && !is_ssh) || classify(bytes, len) == OPENING_HTTP;
}

/* Waits until either end speaks. Returns how much the client has said, which is left unread. */
static size_t await_words(const struct passage *passage, char *bytes, size_t room)
{
    struct pollfd ends[] = {{passage->client, POLLIN, 0}, {passage->server, POLLIN, 0}};
    while (poll(ends, COUNT(ends), -1) < 0)
        continue;
    ssize_t len = recv(passage->client, bytes, room, MSG_PEEK | MSG_DONTWAIT);
    return len < 0 ? 0 : (size_t)len;
}

/* An opening that could yet become a request is passed on, as another protocol may be waiting for
 * an answer to it. If it does become one, it is too late to check its Host. */
static int carry_other(const struct passage *passage, char *bytes, size_t len, struct error *err)
{
    struct transport server = TRANSPORT(passage->server);
    for (size_t sent = 0; sent < len && classify(bytes, len) != OPENING_OTHER;) {
        if (len == OPENING_MAX || classify(bytes, len) == OPENING_HTTP)
            return error_set(err, ERROR_FORBIDDEN,
                             "on this port, an HTTP request's first line must come in one piece");
        const struct span piece = {bytes + sent, len - sent};
        (void)recv(passage->client, bytes + sent, piece.len, MSG_DONTWAIT);
        if (transport_write(&server, &piece, 1, OPENING_TIMEOUT_MS, err) < 0)
            return -1;
        sent = len;
        len += await_words(passage, bytes + len, OPENING_MAX - len);
    }
    return pump(passage->client, passage->server, err);
}

static int carry_tls(const struct passage *passage, char *bytes, ssize_t len, bool strict,
                     struct error *err)
{
    struct hello hello = {0};
    const struct wait wait = WAIT_MS(OPENING_TIMEOUT_MS);
    while (len > 0 && hello_read((struct span){bytes, (size_t)len}, &hello) == HELLO_PARTIAL)
        len = peek(passage->client, bytes, (size_t)len, wait, err);

    if ((strict || hello.name[0]) && inspect_check_name(passage, hello.name, err) < 0)
        return -1;
    if (hello.speaks_http1 && rules_for(policy_rules(passage->policy), hello.name))
        return requests_carry_tls(passage, hello.name, err);
    return pump(passage->client, passage->server, err);
}

int inspect_and_carry(const struct passage *passage, struct error *err)
{
    bool strict = dial_judge(passage->to, passage->policy) == VERDICT_BY_NAME;
    if (!strict && !policy_rules(passage->policy))
        return pump(passage->client, passage->server, err);

    auto_free char *bytes = malloc(OPENING_MAX);
    if (!bytes)
        return error_no_memory(err);

    /* A server that speaks first, as for SSH or mail, serves neither TLS nor HTTP. */
    size_t len = await_words(passage, bytes, OPENING_MAX);
    if (len > 0 && bytes[0] == TLS_HANDSHAKE)
        return carry_tls(passage, bytes, (ssize_t)len, strict, err);
    if (len == 0 || !strict)
        return pump(passage->client, passage->server, err);
    return is_http(bytes, len, passage->to->port) ? requests_carry_plain(passage, err)
                                                  : carry_other(passage, bytes, len, err);
}
