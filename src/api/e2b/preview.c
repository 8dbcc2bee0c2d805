/* Requests to the ports of a sandbox. */
#include "api/services.h"
#include "base/text.h"
#include "http/digest.h"
#include "http/proxy.h"
#include "sandbox/port.h"
#include "template/interpreter.h"

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool has_prefix(const struct http_header *header, const char *prefix)
{
    return strncasecmp(header->name, prefix, strlen(prefix)) == 0;
}

/* An application may have an X-API-Key or an Authorization of its own, and those it gets. */
static bool is_ours(const struct http_header *header, const void *context)
{
    static const char *const names[] = {"E2b-Sandbox-Id", "E2b-Sandbox-Port",
                                        "E2b-Traffic-Access-Token"};
    const struct sandbox *box = ((const struct request *)context)->box;
    const struct sandbox_info *info = sandbox_info(box);
    const char *space = strrchr(header->value, ' ');
    return is_among(header->name, names, COUNT(names)) ||
           key_has_our_shape(space ? space + 1 : header->value) ||
           secret_equal(header->value, info->token) ||
           pass_recognise(box, header->value, NULL, &(struct pass){0});
}

/* A reply by routing headers is on the API's origin, where a sandbox may set nothing that lasts.
 * Nor may it ever give orders to a reverse proxy, which would fetch a place of its choosing. */
static bool is_overreach(const struct http_header *header, const void *context)
{
    static const char *const lasting[] = {"Alt-Svc",
                                          "Edge-Control",
                                          "Surrogate-Control",
                                          "Clear-Site-Data",
                                          "NEL",
                                          "Report-To",
                                          "Service-Worker-Allowed",
                                          "Set-Cookie",
                                          "Strict-Transport-Security"};
    const struct request *req = context;
    return has_prefix(header, "X-Accel-") ||
           (req->answers_cors && has_prefix(header, "Access-Control-")) ||
           (!req->by_host && (is_among(header->name, lasting, COUNT(lasting)) ||
                              strcasestr(header->name, "Cache-Control")));
}

static void expand_mask(const struct request *req, const char *mask, struct buf *out)
{
    static const char variable[] = "${PORT}";
    for (const char *found; (found = strstr(mask, variable)); mask = found + strlen(variable))
        buf_printf(out, "%.*s%d", (int)(found - mask), mask, (int)req->port);
    buf_add_str(out, mask);
}

static int forward(struct request *req, struct error *err)
{
    struct http_exchange *http = req->http;
    auto_operation struct operation op =
        OPERATION(req->box, NULL, http_wait(http, HTTP_PATIENCE_MS));
    int server = req->port == INTERPRETER_PORT ? interpreter_connect(&op, err)
                                               : port_connect(&op, (int)req->port, err);
    if (server < 0 || tether_tie(&req->tether, req->box, http->request->transport->fd, err) < 0)
        return -1;

    if (!req->by_host) {
        http_add_header(http, "Content-Security-Policy", "sandbox");
        http_add_header(http, "X-Content-Type-Options", "nosniff");
        http_add_header(http, "Cache-Control", "no-store");
        http_add_header(http, "Vary", "E2b-Sandbox-Id");
    }
    const char *mask = sandbox_info(req->box)->spec.host_mask;
    auto_buf struct buf host = BUF(KIB);
    if (mask)
        expand_mask(req, mask, &host);
    const struct proxy_rules rules = {.host = host.data,
                                      .trusts_forwarded = req->settings->behind_proxy,
                                      .keeps_from_server = is_ours,
                                      .keeps_from_client = is_overreach,
                                      .context = req};
    return http_proxy(http, &TRANSPORT(server), &rules, err);
}

/* Clients match the first of these sentences. */
static void refuse(struct request *req, const struct error *err)
{
    if (req->http->begun || (err->kind != ERROR_NOT_FOUND && err->kind != ERROR_CLOSED)) {
        refuse_plainly(req, err);
        return;
    }
    char message[sizeof err->message + 64] = "The sandbox is running but port is not open";
    if (err->kind == ERROR_CLOSED)
        text_format(message, sizeof message, "The server on this port did not answer in HTTP: %s",
                    err->message);
    reply_json(req, 502,
               json_pack("{ss so sI si}", "sandboxId", req->sandbox_id, "message",
                         json_text(message), "port", req->port, "code", 502));
}

static const struct route routes[] = {
    {"*", "/*", NEEDS_TRAFFIC_TOKEN_IF_PRIVATE, BY_ACCESS, forward},
    {0},
};

const struct service e2b_preview_service = {routes, refuse};
