#include "tools/upstream/session.h"

#include "base/text.h"
#include "http/json.h"
#include "tools/upstream/secrets.h"

#define META "io.modelcontextprotocol/"
#define PROBE_MS 3000
#define CANCEL_MS 2000

/* The revisions that begin with a handshake, the newest first. */
static const char *const legacy_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                              "2024-11-05"};

static json_t *who_we_are(void)
{
    return json_pack("{ss ss}", "name", "hutch", "version", HUTCH_VERSION);
}

/* Takes `params`. */
static int notify(struct session *session, const char *method, json_t *params, struct wait wait,
                  struct error *err)
{
    json_auto_t *message =
        json_pack("{ss ss so*}", "jsonrpc", "2.0", "method", method, "params", params);
    struct exchange exchange = {message, session->version, .wait = wait};
    int result = session->carrier->exchange(session->carrier, &exchange, err);
    json_decref(exchange.response);
    return result;
}

/* Nothing may cancel a handshake, and a modern server over HTTP has been told by our hanging up. */
static void cancel(struct session *session, json_t *id)
{
    struct error too_late;
    if (session->is_open && (session->entry->is_stdio || !session->is_modern))
        (void)notify(session, "notifications/cancelled", json_pack("{sO}", "requestId", id),
                     WAIT_MS(CANCEL_MS), &too_late);
}

static json_t *compose(struct session *session, const struct question *question)
{
    json_t *params = question->params ? json_copy(question->params) : json_object();
    if (session->is_modern)
        json_object_set_new(params, "_meta",
                            json_pack("{ss so s{}}", META "protocolVersion", MODERN_VERSION,
                                      META "clientInfo", who_we_are(), META "clientCapabilities"));
    return json_pack("{ss sI ss so}", "jsonrpc", "2.0", "id", (json_int_t)++session->last_id,
                     "method", question->method, "params", params);
}

static int check_response(const json_t *response, struct question *question, struct error *err)
{
    const json_t *failure = json_object_get(response, "error");
    const json_t *result = json_object_get(response, "result");
    if (json_is_object(failure)) {
        question->was_refused = true;
        return error_set(err, ERROR_INVALID, "%.400s (error %lld)", member_text(failure, "message"),
                         json_integer_value(json_object_get(failure, "code")));
    }
    if (!json_is_object(result))
        return error_set(err, ERROR_INVALID, "its response has neither a result nor an error");
    const char *type = member_text(result, "resultType");
    if (*type && !text_equal(type, "complete"))
        return error_set(err, ERROR_INVALID,
                         "it wants more of its client than hutch gives (its result is %.40s)",
                         type);
    return 0;
}

json_t *session_ask(struct session *session, struct question *question, struct error *err)
{
    json_auto_t *message = compose(session, question);
    struct exchange exchange = {message, session->version, question->schema, .wait = question->wait,
                                .allowance = question->allowance};
    int result = message ? session->carrier->exchange(session->carrier, &exchange, err)
                         : error_no_memory(err);
    json_auto_t *response = exchange.response;
    question->may_have_acted = exchange.may_have_acted;
    if (result < 0 && exchange.may_have_acted &&
        (err->kind == ERROR_TIMEOUT || err->kind == ERROR_CANCELED))
        cancel(session, json_object_get(message, "id"));
    if (result < 0 || secrets_hide(session->entry->secrets, response, err) < 0 ||
        check_response(response, question, err) < 0)
        return NULL;
    return json_incref(json_object_get(response, "result"));
}

static void note_capabilities(struct session *session, const json_t *result)
{
    const json_t *capabilities = json_object_get(result, "capabilities");
    session->has_tools = json_is_object(json_object_get(capabilities, "tools"));
    session->has_resources = json_is_object(json_object_get(capabilities, "resources"));
    session->has_prompts = json_is_object(json_object_get(capabilities, "prompts"));
}

static int discover(struct session *session, struct wait wait, struct error *err)
{
    session->is_modern = true;
    session->version = MODERN_VERSION;
    json_auto_t *result =
        session_ask(session, &(struct question){"server/discover", .wait = wait}, err);
    if (!result)
        return -1;
    note_capabilities(session, result);
    if (json_lists(json_object_get(result, "supportedVersions"), MODERN_VERSION))
        return 0;
    return error_set(err, ERROR_INVALID, "it does not speak the revision " MODERN_VERSION);
}

static int initialize(struct session *session, struct wait wait, struct error *err)
{
    session->is_modern = false;
    session->version = NULL;
    json_auto_t *params = json_pack("{ss s{} so}", "protocolVersion", legacy_versions[0],
                                    "capabilities", "clientInfo", who_we_are());
    json_auto_t *result =
        session_ask(session, &(struct question){"initialize", params, .wait = wait}, err);
    if (!result)
        return -1;
    note_capabilities(session, result);
    const char *version = member_text(result, "protocolVersion");
    for (size_t i = 0; i < COUNT(legacy_versions); i++)
        if (text_equal(version, legacy_versions[i]))
            session->version = legacy_versions[i];
    if (!session->version)
        return error_set(err, ERROR_INVALID, "it speaks the revision \"%.40s\", and hutch does not",
                         version);
    return notify(session, "notifications/initialized", NULL, wait, err);
}

static int open_over_http(struct session *session, struct wait wait, struct error *err)
{
    if (!(session->carrier = carrier_open_http(session->entry, err)))
        return -1;
    if (discover(session, wait, err) == 0)
        return 0;
    return err->kind == ERROR_INVALID ? initialize(session, wait, err) : -1;
}

/* An older server may refuse the probe, ignore it or die of it. A modern one may be slow to start,
 * and then refuse the handshake. */
static int open_over_stdio(struct session *session, int64_t tenant, struct wait wait,
                           struct error *err)
{
    if (!(session->carrier = carrier_open_stdio(session->entry, tenant, wait, err)))
        return -1;
    if (discover(session, WAIT_MS(PROBE_MS), err) == 0)
        return 0;
    bool was_silent = err->kind == ERROR_TIMEOUT;
    if (!session->carrier->is_broken && initialize(session, wait, err) == 0)
        return 0;
    if (!session->carrier->is_broken)
        return was_silent && err->kind == ERROR_INVALID ? discover(session, wait, err) : -1;

    session->carrier->close(session->carrier);
    session->carrier = carrier_open_stdio(session->entry, tenant, wait, err);
    return session->carrier ? initialize(session, wait, err) : -1;
}

struct session *session_open(struct entry *entry, int64_t tenant, struct wait wait,
                             struct error *err)
{
    auto_session struct session *session = malloc(sizeof *session);
    if (!session) {
        error_no_memory(err);
        return NULL;
    }
    *session = (struct session){.references = 1, .entry = entry_retain(entry)};
    if ((entry->is_stdio ? open_over_stdio(session, tenant, wait, err)
                         : open_over_http(session, wait, err)) < 0)
        return NULL;
    session->is_open = true;
    return TAKE(session);
}

struct session *session_retain(struct session *session)
{
    session->references++;
    return session;
}

void session_release(struct session *session)
{
    if (--session->references > 0)
        return;
    if (session->carrier)
        session->carrier->close(session->carrier);
    entry_release(session->entry);
    free(session);
}
