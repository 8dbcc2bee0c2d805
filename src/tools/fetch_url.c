/* sandbox_fetch_url. The gateway makes the request, under the sandbox's policy. */
#include "egress/fetch.h"
#include "http/charset.h"
#include "http/json.h"
#include "sandbox/journal.h"
#include "sandbox/network.h"
#include "tools/output.h"
#include "tools/readable.h"

#define TIMEOUT_MS 30000
#define BODY_MAX 5000000
#define ACCEPT "Accept: text/html, text/markdown, text/plain, application/json, */*;q=0.5\r\n"

/* A longer one is cut. */
static int read_body(const struct call *call, struct fetch *fetch, struct buf *body,
                     struct error *err)
{
    struct span piece;
    int more = 0;
    while (body->len < BODY_MAX && (more = source_read(&fetch->body, &piece, err)) > 0) {
        buf_add(body, piece.bytes, MIN(piece.len, BODY_MAX - body->len));
        if (call_reserve(call, 2 * piece.len, err) < 0)
            return -1;
    }
    return more < 0 ? -1 : buf_check(body, "the page", err);
}

static int answer(struct call *call, const struct fetch *fetch, const struct buf *body,
                  struct error *err)
{
    const char *type = http_find_header(&fetch->reply, "Content-Type");
    struct span text = {buf_str(body), body->len};
    if (call_answer(call,
                    json_pack("{so si so*}", "url", json_text(buf_str(&fetch->url)), "status",
                              fetch->status, "contentType", type ? json_text(type) : NULL),
                    err) < 0)
        return -1;
    auto_buf struct buf decoded = BUF((size_t)3 * BODY_MAX);
    if (charset_decode(type, text, &decoded))
        text = (struct span){buf_str(&decoded), decoded.len};
    if (memchr(text.bytes, '\0', MIN(text.len, 8 * KIB)))
        return error_set(err, ERROR_INVALID,
                         "it is not text: download it with curl, through sandbox_run");

    auto_buf struct buf readable = BUF((size_t)2 * BODY_MAX);
    if (type && strcasestr(type, "html")) {
        readable_text(text, buf_str(&fetch->url), &readable);
        text = (struct span){buf_str(&readable), readable.len};
    }
    auto_output struct output output = output_new(call, MODEL_CAP);
    if (output_add(&output, text, err) < 0 ||
        output_finish(&output, MODEL_CAP, "content", call->result, err) < 0)
        return -1;
    if (body->len == BODY_MAX)
        json_object_set_new(call->result, "truncated", json_true());
    return fetch->status / 100 == 2
               ? 0
               : error_set(err, ERROR_UNAVAILABLE, "the server answered with the status %d",
                           fetch->status);
}

static int fetch_url(struct call *call, struct error *err)
{
    struct sandbox *box = call->visit.box;
    auto_policy struct policy *policy = sandbox_policy(box);
    const struct fetch_request request = {sandbox_info(box)->spec.tenant, policy,
                                          call_string(call, "url"), ACCEPT,
                                          .wait = call_wait(call, TIMEOUT_MS)};
    if (!sandbox_has_network(box))
        return error_set(err, ERROR_FORBIDDEN, "sandboxes on this server have no network");

    auto_fetch struct fetch fetch = FETCH;
    if (fetch_open(&fetch, &request, err) < 0) {
        if (err->kind == ERROR_FORBIDDEN)
            journal_warn(box, "refused a fetch: %s", err->message);
        if (err->kind == ERROR_FORBIDDEN && strstr(err->message, "a loopback address"))
            error_fill(
                err, ERROR_FORBIDDEN,
                "this tool fetches from outside the sandbox, and may not reach a loopback "
                "address: for a server in the sandbox, use curl in sandbox_run, or sandbox_url");
        return -1;
    }
    fetch.wait = request.wait;
    auto_buf struct buf body = BUF(BODY_MAX);
    return read_body(call, &fetch, &body, err) < 0 ? -1 : answer(call, &fetch, &body, err);
}

const struct tool fetch_tools[] = {
    {"sandbox_fetch_url",
     "Fetch a page from the web, as the sandbox's network policy allows, and return it as readable "
     "text. For a server in the sandbox itself, or anything but a GET, use curl.",
     {{"url", "string", true, "An http or https URL."}},
     fetch_url,
     NEEDS_SANDBOX,
     FOR_ALL,
     EFFECT_READS,
     TO_CONTROL},
    {0},
};
