#include "egress/requests.h"

#include "base/text.h"
#include "egress/authority.h"
#include "egress/rules.h"
#include "egress/trust.h"
#include "http/proxy.h"

#include <openssl/ssl.h>
#include <strings.h>

#define PATIENCE_MS 30000

struct relay {
    const struct passage *passage;
    const char *name; /* that the server has proved, or NULL without TLS */
    struct transport client, server;
    const struct error *distrust; /* why it has not after all, or NULL */
};

static void release_relay(struct relay *relay)
{
    SSL_free(relay->client.tls);
    SSL_free(relay->server.tls);
}

static bool is_replaced(const struct http_header *header, const void *headers)
{
    return rules_replace(headers, header->name);
}

/* A whole URL as the target would overrule the Host. */
static int read_host(const struct http_exchange *http, char host[DOMAIN_SIZE], struct error *err)
{
    const char *given = http_header(http, "Host"), *target = http->request->target;
    const char *port = given ? strchr(given, ':') : NULL;
    if (!given || (target[0] != '/' && !text_equal(target, "*")) ||
        (port && !text_made_of(port + 1, TEXT_DIGITS, 5)) ||
        !domain_read(given, strcspn(given, ":"), host))
        return error_set(err, ERROR_FORBIDDEN,
                         "a request must have a Host, and a path as its target");
    return 0;
}

static int forward(struct relay *relay, struct http_exchange *http, struct error *err)
{
    const struct passage *passage = relay->passage;
    char host[DOMAIN_SIZE];
    if (relay->distrust) {
        *err = *relay->distrust;
        return -1;
    }
    if (read_host(http, host, err) < 0)
        return -1;
    bool is_named = relay->name && text_equal(host, relay->name);
    if (inspect_check_name(passage, host, err) < 0)
        return -1;

    /* The reply to TRACE is the request. */
    auto_buf struct buf added = BUF(HTTP_HEAD_MAX);
    json_auto_t *headers =
        is_named && !text_equal(http->method, "TRACE")
            ? rules_select(rules_for(policy_rules(passage->policy), host), http->request)
            : NULL;
    if (rules_apply(headers, passage->to->tenant, &added, err) < 0)
        return -1;

    const struct proxy_rules rules = {.is_transparent = true,
                                      .added = buf_str(&added),
                                      .keeps_from_server = is_replaced,
                                      .context = headers};
    return http_proxy(http, &relay->server, &rules, err);
}

/* A program shows a reply to its user, where of a reset it could say little. */
static void explain(const struct relay *relay, struct http_exchange *http, const struct error *err)
{
    link_report(relay->passage->link, "%s a request to %s: %s",
                err->kind == ERROR_FORBIDDEN ? "refused" : "could not pass on",
                destination_format(relay->passage->to).text, err->message);
    http->closing = true;
    buf_clear(&http->headers);
    buf_printf(&http->out, "hutch: %s\n", err->message);
    http_reply(http, err->kind == ERROR_FORBIDDEN ? 403 : 502, "text/plain");
}

/* Returns 0 if either end closes instead. Clients know what to do about that. */
static int await_request(struct relay *relay, struct http_reader *reader, struct error *err)
{
    const struct wait now = {.deadline = 0, .caller = -1};
    for (;;) {
        char unasked;
        int result = http_await_message(reader, now, err);
        if (result >= 0 || err->kind != ERROR_TIMEOUT)
            return result;
        if (!relay->distrust && (transport_read(&relay->server, &unasked, 1, now, err) >= 0 ||
                                 err->kind != ERROR_TIMEOUT))
            return 0;
        struct pollfd ends[] = {{relay->client.fd, POLLIN, 0},
                                {relay->distrust ? -1 : relay->server.fd, POLLIN, 0}};
        poll(ends, COUNT(ends), -1);
    }
}

/* Returns 1 if another may follow. */
static int serve_request(struct relay *relay, struct http_reader *reader, struct error *err)
{
    http_expect_message(reader);
    if (http_read_head(reader, WAIT_MS(PATIENCE_MS), err) < 0)
        return -1;

    auto_exchange struct http_exchange http = http_exchange_new(reader);
    int result = forward(relay, &http, err);
    /* A server that closes as a request is sent is one that a client tries again. */
    if (result < 0 && (http.begun || err->kind == ERROR_CANCELED || err->kind == ERROR_CLOSED))
        return -1;
    if (result < 0)
        explain(relay, &http, err);
    return http.ended && !http.closing && reader->complete;
}

static int serve(struct relay *relay, struct error *err)
{
    auto_reader struct http_reader reader;
    http_reader_init(&reader, &relay->client, HTTP_REQUEST);
    int result;
    while ((result = await_request(relay, &reader, err)) > 0 &&
           (result = serve_request(relay, &reader, err)) > 0)
        continue;
    if (result == 0)
        transport_linger(&relay->client);
    return result;
}

int requests_carry_plain(const struct passage *passage, struct error *err)
{
    struct relay relay = {passage, .client = TRANSPORT(passage->client),
                          .server = TRANSPORT(passage->server)};
    return serve(&relay, err);
}

int requests_carry_tls(const struct passage *passage, const char *name, struct error *err)
{
    struct error distrust;
    AUTO(release_relay)
    struct relay relay = {passage, name, TRANSPORT(passage->client), TRANSPORT(passage->server),
                          NULL};
    if (trust_connect(&relay.server, name, WAIT_MS(PATIENCE_MS), &distrust) < 0) {
        distrust.kind = ERROR_UNAVAILABLE;
        relay.distrust = &distrust;
    }
    if (authority_accept(&relay.client, name, WAIT_MS(PATIENCE_MS), err) < 0)
        return error_set(err, ERROR_INVALID,
                         "the program gave up its TLS handshake: to have headers added, it must "
                         "trust the certificates in $SSL_CERT_FILE");
    return serve(&relay, err);
}
