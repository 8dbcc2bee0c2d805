#include "agent/link.h"

#include "base/clock.h"
#include "base/text.h"
#include "client/mcp.h"
#include "http/json.h"

#define META "io.modelcontextprotocol/"
#define REVISION "2026-07-28"
#define MESSAGE_MAX (64 * MIB)
#define COMEBACK_S 30
#define LOOK_EVERY_MS 250

static void add_path(const struct link *link, struct buf *path)
{
    for (const char *at = link->path; *at;) {
        size_t len = strcspn(at, "?&");
        if (!link->only_attaches || !text_after(at, "create="))
            buf_printf(path, "%s%.*s",
                       !path->len                ? ""
                       : strchr(path->data, '?') ? "&"
                                                 : "?",
                       (int)len, at);
        at += len + (at[len] != '\0');
    }
    if (link->only_attaches)
        buf_printf(path, "%ccreate=never", strchr(buf_str(path), '?') ? '&' : '?');
    for (size_t i = 0; i < json_array_size(link->tools); i++) {
        buf_add_str(path, i > 0 ? "," : strchr(buf_str(path), '?') ? "&tools=" : "?tools=");
        text_percent_encode(path, json_string_value(json_array_get(link->tools, i)));
    }
}

json_t *link_request(const struct link *link, const struct voice *voice, const char *method,
                     json_t *params, struct error *err)
{
    json_object_set_new(params, "_meta",
                        json_pack("{ss s{} s{ss ss}}", META "protocolVersion", REVISION,
                                  META "clientCapabilities", META "clientInfo", "name",
                                  "hutch agent", "version", HUTCH_VERSION));
    json_auto_t *message = call_pack(err, "{ss si ss so}", "jsonrpc", "2.0", "id", 1, "method",
                                     method, "params", params);
    auto_client struct client *client = message ? link->dial(link->context, err) : NULL;
    if (!client)
        return NULL;
    client_interrupt_on(client, voice->stop, 0);

    auto_buf struct buf path = BUF(MIB), text = BUF(MESSAGE_MAX);
    add_path(link, &path);
    json_add(&text, message);
    json_auto_t *answer = NULL;
    const struct mcp_post post = {buf_str(&path), .text = &text, .message = message};
    if (buf_check(&text, "the call", err) < 0 || mcp_post(client, &post, &answer, err) < 0)
        return NULL;
    json_t *result = json_object_get(answer, "result");
    if (!result)
        error_fill(err, ERROR_INVALID, "%s",
                   answer ? member_text(json_object_get(answer, "error"), "message")
                          : "the server dropped the request");
    return json_incref(result);
}

json_t *link_call(const struct link *link, const struct voice *voice, const char *tool,
                  json_t *arguments, struct error *err)
{
    json_auto_t *result = link_request(
        link, voice, "tools/call", json_pack("{ss sO}", "name", tool, "arguments", arguments), err);
    if (!result)
        return NULL;

    auto_buf struct buf text = BUF(MESSAGE_MAX);
    const json_t *blocks = json_object_get(result, "content");
    buf_add_str(&text, json_is_true(json_object_get(result, "isError")) ? "The tool failed. " : "");
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i),
                     *resource = json_object_get(block, "resource");
        const char *words = call_text(resource ? resource : block, "text");
        buf_add_str(&text, i > 0 ? "\n" : "");
        if (*words || text_equal(call_text(block, "type"), "text"))
            buf_add_str(&text, words);
        else
            buf_printf(&text, "[%s, which cannot be shown here] %s", call_text(block, "type"),
                       call_text(block, "uri"));
    }
    if (json_array_size(blocks) == 0 && json_object_get(result, "structuredContent"))
        json_add(&text, json_object_get(result, "structuredContent"));
    return buf_check(&text, "the result", err) < 0 ? NULL : call_pack(err, "s", buf_str(&text));
}

static enum error_kind kind_of(const char *code)
{
    if (text_equal(code, "no_sandbox") || text_after(code, "sandbox_"))
        return ERROR_NOT_RUNNING;
    return text_equal(code, "not_found") ? ERROR_NOT_FOUND : ERROR_INVALID;
}

json_t *link_use(const struct link *link, const struct voice *voice, const char *tool,
                 json_t *arguments, struct error *err)
{
    json_auto_t *owned = arguments;
    json_auto_t *text = link_call(link, voice, tool, owned, err);
    if (!text)
        return NULL;
    json_auto_t *result = json_loads(json_string_value(text), JSON_ALLOW_NUL, NULL);
    if (json_is_true(json_object_get(result, "success")))
        return TAKE(result);
    error_fill(err, kind_of(call_text(result, "code")), "%s", call_text(result, "error"));
    return NULL;
}

int link_read_file(const struct link *link, const struct voice *voice, const char *path,
                   struct buf *out, struct error *err)
{
    for (json_int_t line = 1; line > 0;) {
        json_auto_t *page = link_use(link, voice, "sandbox_read_file",
                                     json_pack("{ss sI}", "path", path, "offset", line), err);
        if (!page)
            return -1;
        const char *text = call_text(page, "content");
        size_t len = MIN(strlen(text), out->limit - out->len);
        buf_add(out, text, len);
        if (text[len])
            return 1;
        json_int_t next = json_integer_value(json_object_get(page, "nextOffset"));
        line = next > line ? next : 0;
    }
    return 0;
}

int link_await(const struct link *link, const struct voice *voice, struct error *err)
{
    int64_t deadline = clock_steady_ms() + COMEBACK_S * INT64_C(1000);
    for (bool has_told = false;; has_told = true) {
        json_auto_t *answer = link_request(link, voice, "server/discover", json_object(), err);
        if (answer)
            return 0;
        bool may_pass =
            err->kind == ERROR_UNAVAILABLE || err->kind == ERROR_CLOSED || err->kind == ERROR_LIMIT;
        if (!may_pass || clock_steady_ms() >= deadline)
            return -1;
        if (!has_told)
            console_note(voice, "waiting up to %d s for the server: %s", COMEBACK_S, err->message);
        if (voice_sleep(voice, LOOK_EVERY_MS, err) < 0)
            return -1;
    }
}
