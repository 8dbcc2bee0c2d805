#include "egress/inspect.h"

#include "egress/hello.h"
#include "egress/pump.h"
#include "egress/requests.h"
#include "egress/rules.h"

#define OPENING_MAX (32 * KIB)
#define OPENING_TIMEOUT_MS 30000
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

static bool is_http(const char *bytes, size_t len, int port)
{
    static const char ssh[] = "SSH-2.0-";
    const char *line_end = memchr(bytes, '\n', len);
    if (port == 80 || port == 443)
        return len < strlen(ssh) || memcmp(bytes, ssh, strlen(ssh)) != 0;
    return memmem(bytes, line_end ? (size_t)(line_end - bytes) : len, " HTTP/1.", 8) != NULL;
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

    /* A server that speaks first, as for SSH or mail, serves neither TLS nor HTTP. */

    struct pollfd ends[] = {{passage->client, POLLIN, 0}, {passage->server, POLLIN, 0}};
    while (poll(ends, COUNT(ends), -1) < 0)
        continue;
    auto_free char *bytes = malloc(OPENING_MAX);
    if (!bytes)
        return error_no_memory(err);
    ssize_t len = recv(passage->client, bytes, OPENING_MAX, MSG_PEEK | MSG_DONTWAIT);

    if (len > 0 && bytes[0] == TLS_HANDSHAKE)
        return carry_tls(passage, bytes, len, strict, err);
    if (len > 0 && strict && is_http(bytes, (size_t)len, passage->to->port))
        return requests_carry_plain(passage, err);
    return pump(passage->client, passage->server, err);
}
