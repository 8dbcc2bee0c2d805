#include "api/mcp/protocol.h"

#include "api/mcp/flights.h"
#include "base/random.h"
#include "base/text.h"
#include "sandbox/mount.h"
#include "sandbox/profile.h"
#include "tools/offer.h"

#define MODERN "2026-07-28"
#define META "io.modelcontextprotocol/"
#define CACHED_FOR_MS 300000

/* The newest first. */
static const char *const versions[] = {MODERN, "2025-11-25", "2025-06-18", "2025-03-26",
                                       "2024-11-05"};

struct message {
    json_t *id; /* NULL in a notification */
    const char *method;
    json_t *params;
    bool is_modern;
};

json_t *mcp_error(json_t *id, int code, const char *message)
{
    return json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", json_text(message));
}

static json_t *refuse(struct mcp_exchange *exchange, const struct message *message, int status,
                      int code, const char *text)
{
    exchange->status = status;
    return mcp_error(message->id, code, text);
}

/* Takes the result. */
static json_t *respond(const struct message *message, json_t *result)
{
    if (message->is_modern)
        json_object_set_new(result, "resultType", json_string("complete"));
    return result ? json_pack("{ss sO so}", "jsonrpc", "2.0", "id", message->id, "result", result)
                  : mcp_error(message->id, RPC_INTERNAL_ERROR, "out of memory");
}

static json_t *respond_cacheably(const struct message *message, json_t *result)
{
    if (message->is_modern)
        json_object_update_new(result,
                               json_pack("{si ss s{s{ss ss}}}", "ttlMs", CACHED_FOR_MS,
                                         "cacheScope", "private", "_meta", META "serverInfo",
                                         "name", "hutch", "version", HUTCH_VERSION));
    return respond(message, result);
}

static bool is_legacy(const char *version)
{
    for (size_t i = 1; version && i < COUNT(versions); i++)
        if (text_equal(version, versions[i]))
            return true;
    return false;
}

static json_t *list_versions(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT(versions); i++)
        json_array_append_new(list, json_string(versions[i]));
    return list;
}

static json_t *instructions(const struct selection *selection)
{
    struct mount folder;
    bool has_folder = mounts_get(selection->folders, 0, &folder);
    if (profile_lacks_isolation(selection->profile))
        return json_sprintf(
            "These tools have no isolation: although they speak of a sandbox, commands run "
            "directly on the user's machine, and whatever they change, anywhere, is real and "
            "cannot be undone. Keep to the working directory, and ask before you install or "
            "delete anything. %sThe working directory is %s.",
            selection->create == CREATE_EXPLICIT ? "Call sandbox_create first. " : "",
            has_folder ? folder.path : "missing: the user must add mount=DIR to this server's URL");
    return json_sprintf(
        "These tools give you a throwaway Linux sandbox. It suits running and testing code, "
        "analysing data, and quick pages and demos. It does not suit production, or anything that "
        "must stay up: that takes real, billed infrastructure. When it is unclear which the user "
        "wants, ask them, and say what the real thing would cost. %sThe working directory is %s, "
        "%s",
        selection->create == CREATE_EXPLICIT ? "Call sandbox_create first. " : "",
        has_folder ? folder.path : WORKSPACE_DATA,
        has_folder ? "which is the user's own folder: changes there are real."
                   : "whose files are kept as artifacts, but for directories such as node_modules "
                     "and venv. All else goes with the sandbox, and processes end once it is "
                     "idle.");
}

/* The session's id only tells one client's request ids from another's. */
static json_t *initialize(struct mcp_exchange *exchange, const struct message *message)
{
    char session[37];
    random_uuid(session);
    http_add_header(exchange->req->http, "Mcp-Session-Id", "%s", session);
    const char *asked = json_string_value(json_object_get(message->params, "protocolVersion"));
    return respond(message,
                   json_pack("{ss s{s{}} s{ss ss} so}", "protocolVersion",
                             is_legacy(asked) ? asked : versions[1], "capabilities", "tools",
                             "serverInfo", "name", "hutch", "version", HUTCH_VERSION,
                             "instructions", instructions(&exchange->caller.selection)));
}

static json_t *discover(struct mcp_exchange *exchange, const struct message *message)
{
    return respond_cacheably(
        message, json_pack("{so s{s{}} so}", "supportedVersions", list_versions(), "capabilities",
                           "tools", "instructions", instructions(&exchange->caller.selection)));
}

static json_t *ping(struct mcp_exchange *exchange, const struct message *message)
{
    return respond(message, json_object());
}

static json_t *list_tools(struct mcp_exchange *exchange, const struct message *message)
{
    return respond_cacheably(message, json_pack("{so}", "tools", offer_list(&exchange->caller)));
}

static json_t *call_tool(struct mcp_exchange *exchange, const struct message *message)
{
    struct error err;
    const char *name = NULL;
    json_t *arguments = NULL;
    if (member_str(message->params, "name", &name, &err) < 0 ||
        member_object(message->params, "arguments", &arguments, &err) < 0 || !name)
        return mcp_error(message->id, RPC_INVALID_PARAMS,
                         "tools/call takes a \"name\", and an object of \"arguments\"");

    json_t *token = json_object_get(json_object_get(message->params, "_meta"), "progressToken");
    exchange->progress_token = json_is_string(token) || json_is_integer(token) ? token : NULL;
    auto_flight struct flight flight;
    flight_begin(&flight, exchange, message->id);
    json_t *result = offer_call(&exchange->caller, name, arguments, &err);
    if (!result && err.kind == ERROR_CANCELED)
        return NULL;
    if (!result)
        return mcp_error(message->id,
                         err.kind == ERROR_NOT_FOUND ? RPC_INVALID_PARAMS : RPC_INTERNAL_ERROR,
                         err.message);

    return respond(message, result);
}

static const struct {
    const char *name;
    json_t *(*handle)(struct mcp_exchange *exchange, const struct message *message);
    bool in_legacy, in_modern;
} methods[] = {
    {"initialize", initialize, true, false},    {"ping", ping, true, false},
    {"server/discover", discover, false, true}, {"tools/list", list_tools, true, true},
    {"tools/call", call_tool, true, true},
};

/* A value that is not plain ASCII comes as =?base64?...?= */
static bool header_says(const struct mcp_exchange *exchange, const char *header,
                        const char *expected)
{
    const char *given = http_header(exchange->req->http, header);
    const char *encoded = given ? text_after(given, "=?base64?") : NULL,
               *end = encoded ? strstr(encoded, "?=") : NULL;
    auto_buf struct buf decoded = BUF(HTTP_HEAD_MAX);
    if (end && !end[2]) {
        if (!text_decode_base64(&decoded, encoded, (size_t)(end - encoded)) ||
            strlen(buf_str(&decoded)) != decoded.len)
            return false;
        given = buf_str(&decoded);
    }
    return given && expected && text_equal(given, expected);
}

/* Returns the refusal, or NULL. */
static json_t *check_era(struct mcp_exchange *exchange, struct message *message)
{
    const json_t *meta = json_object_get(message->params, "_meta");
    const char *header = http_header(exchange->req->http, "MCP-Protocol-Version");
    const char *declared = json_string_value(json_object_get(meta, META "protocolVersion"));
    const char *version = declared ? declared : header;
    if (declared && (header ? !text_equal(header, declared) : !is_legacy(declared)))
        return refuse(exchange, message, 400, RPC_HEADER_MISMATCH,
                      "MCP-Protocol-Version must be the version that is in _meta");
    if (!version || is_legacy(version) || (!declared && text_equal(message->method, "initialize")))
        return NULL;

    if (!text_equal(version, MODERN)) {
        json_t *refusal =
            refuse(exchange, message, 400, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version");
        json_object_set_new(
            json_object_get(refusal, "error"), "data",
            json_pack("{so so}", "supported", list_versions(), "requested", json_text(version)));
        return refusal;
    }
    message->is_modern = true;
    if (!declared || !json_is_object(json_object_get(meta, META "clientCapabilities")))
        return refuse(exchange, message, 400, RPC_INVALID_PARAMS,
                      "_meta must have " META "protocolVersion and " META "clientCapabilities");
    if (!header_says(exchange, "Mcp-Method", message->method) ||
        (text_equal(message->method, "tools/call") &&
         !header_says(exchange, "Mcp-Name",
                      json_string_value(json_object_get(message->params, "name")))))
        return refuse(exchange, message, 400, RPC_HEADER_MISMATCH,
                      "Mcp-Method and Mcp-Name must say what the body does");
    return NULL;
}

json_t *mcp_answer(struct mcp_exchange *exchange, json_t *given)
{
    struct message message = {json_object_get(given, "id"),
                              json_string_value(json_object_get(given, "method")),
                              json_object_get(given, "params"), false};
    const char *version = json_string_value(json_object_get(given, "jsonrpc"));
    bool has_good_id = json_is_string(message.id) || json_is_number(message.id);
    if (!message.method && has_good_id &&
        (json_object_get(given, "result") || json_object_get(given, "error")))
        return NULL; /* a response, though we ask nothing */
    if (!version || !text_equal(version, "2.0") || !message.method ||
        (message.id && !has_good_id) ||
        (message.params && !json_is_object(message.params) && !json_is_null(message.params)))
        return refuse(exchange, &(struct message){.id = has_good_id ? message.id : NULL}, 400,
                      RPC_INVALID_REQUEST, "this is not a JSON-RPC 2.0 request");
    if (!message.id) {
        if (text_equal(message.method, "notifications/cancelled"))
            flights_cancel(exchange, json_object_get(message.params, "requestId"));
        return NULL;
    }

    json_t *refusal = check_era(exchange, &message);
    if (refusal)
        return refusal;
    for (size_t i = 0; i < COUNT(methods); i++)
        if (text_equal(methods[i].name, message.method) &&
            (message.is_modern ? methods[i].in_modern : methods[i].in_legacy))
            return methods[i].handle(exchange, &message);

    /* To an earlier client, a 404 would mean that its session has ended. */
    return refuse(exchange, &message, message.is_modern ? 404 : 200, RPC_NO_SUCH_METHOD,
                  "Method not found");
}
