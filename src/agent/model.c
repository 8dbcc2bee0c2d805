#include "agent/model.h"

#include <curl/curl.h>

#include "agent/reply.h"
#include "base/io.h"
#include "base/random.h"
#include "base/text.h"
#include "client/call.h"
#include "http/events.h"
#include "http/json.h"

#define BEARER "Authorization: Bearer "
#define PARALLEL_OPTION "parallel_tool_calls"
#define KEY_MAX (8 * KIB)
#define SHORTEST_SECRET 8 /* a shorter key is a dummy, and would turn up by chance */
#define REQUEST_MAX (64 * MIB)
#define LISTING_TIMEOUT_MS 10000
#define SILENCE_S 900 /* a model on a CPU reads a long prompt for minutes */
#define ATTEMPTS 7
#define FIRST_PAUSE_MS 500
#define LONGEST_PAUSE_S 900

/* How long to wait before another attempt, where the server has not said. */
enum {
    PAUSE_NO_USE = -2,
    PAUSE_UNSAID = -1,
};

void model_free(struct model *model)
{
    buf_free(&model->authorization);
}

int model_from_environment(struct model *model, struct error *err)
{
    const char *url = getenv("OPENAI_BASE_URL");
    char *key = getenv("OPENAI_API_KEY");
    model->authorization = BUF(KEY_MAX);
    if (key && *key) {
        buf_printf(&model->authorization, BEARER "%s", key);
        explicit_bzero(key, strlen(key)); /* or /proc would still show it */
    }
    unsetenv("OPENAI_API_KEY");

    if (!url || !*url)
        return error_set(err, ERROR_INVALID,
                         "set OPENAI_BASE_URL to an OpenAI-compatible endpoint, such as "
                         "http://127.0.0.1:8080/v1: there is no default");
    if (address_parse(url, &model->endpoint, err) < 0)
        return error_set(err, ERROR_INVALID,
                         "OPENAI_BASE_URL must be a URL like http://127.0.0.1:8080/v1, with no "
                         "query or password");
    if (model->authorization.failed || strpbrk(buf_str(&model->authorization), "\r\n"))
        return error_set(err, ERROR_INVALID, "OPENAI_API_KEY is too long, or has a line break");
    return 0;
}

/* Returns the status. */
static int begin(const struct model *model, struct client *client, struct client_request request,
                 struct error *err)
{
    const char *const headers[] = {model->authorization.len ? model->authorization.data : NULL,
                                   NULL};
    request.headers = headers;
    return client_begin(client, &request, err);
}

static json_t *read_json(struct client *client, struct error *err)
{
    size_t len;
    const char *text = client_take_rest(client, &len, err);
    return text ? json_loadb(text, len, JSON_ALLOW_NUL, NULL) : NULL;
}

/* What is likeliest to be wrong, for a status that says so. */
static const char *hint_for(int status)
{
    return status == 401   ? " (check OPENAI_API_KEY)"
           : status == 404 ? " (check --model, and whether OPENAI_BASE_URL should end in /v1)"
                           : "";
}

static json_t *list_models(const struct model *model, struct error *err)
{
    const struct client_request request = {"GET", "/models", .timeout_ms = LISTING_TIMEOUT_MS};
    auto_client struct client *client = client_open_other(&model->endpoint, err);
    int status = client ? begin(model, client, request, err) : -1;
    json_auto_t *listing = status == 200 ? read_json(client, err) : NULL;
    json_t *models = json_object_get(listing, "data");
    if (status > 0 && json_array_size(models) == 0)
        error_fill(err, ERROR_INVALID, "%s/models answered with %d and listed none%s",
                   model->endpoint.url, status, hint_for(status));
    return json_array_size(models) > 0 ? json_incref(models) : NULL;
}

static int ask_which(const json_t *models, struct error *err)
{
    auto_buf struct buf names = BUF(sizeof err->message);
    for (size_t i = 0; i < json_array_size(models); i++)
        buf_printf(&names, "%s%s", i > 0 ? ", " : "", member_text(json_array_get(models, i), "id"));
    return error_set(err, ERROR_INVALID, "choose with --model among the endpoint's %zu: %s",
                     json_array_size(models), buf_str(&names));
}

/* OpenAI's own list does not give it, and every other server has its own name for it. */
static int64_t window_of(const json_t *entry)
{
    static const char *const names[] = {"context_length", "context_window", "max_model_len",
                                        "max_context_length"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (json_integer_value(json_object_get(entry, names[i])) > 0)
            return json_integer_value(json_object_get(entry, names[i]));
    return json_integer_value(json_object_get(json_object_get(entry, "meta"), "n_ctx"));
}

int model_choose(struct model *model, const char *name, int64_t window, struct error *err)
{
    json_auto_t *models = name && window ? NULL : list_models(model, err);
    if (!name && !models)
        return error_wrap(err, "no --model was given");
    if (!name && json_array_size(models) > 1)
        return ask_which(models, err);
    if (!name)
        name = member_text(json_array_get(models, 0), "id");
    if (!text_format(model->name, sizeof model->name, "%s", name))
        return error_set(err, ERROR_INVALID, "the model's name is too long");

    for (size_t i = 0; window <= 0 && i < json_array_size(models); i++)
        if (text_equal(member_text(json_array_get(models, i), "id"), name))
            window = window_of(json_array_get(models, i));
    model->window = window > 0 ? MIN(window, INT32_MAX) : MODEL_USUAL_WINDOW;
    return 0;
}

static json_t *as_functions(const json_t *tools)
{
    json_t *functions = json_array_size(tools) > 0 ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        json_array_append_new(functions,
                              json_pack("{ss s{ss ss sO}}", "type", "function", "function", "name",
                                        member_text(tool, "name"), "description",
                                        member_text(tool, "description"), "parameters",
                                        json_object_get(tool, "inputSchema")));
    }
    return functions;
}

static const char *complaint_in(const json_t *body)
{
    const json_t *first = json_is_array(body) ? json_array_get(body, 0) : body;
    const json_t *failure = json_object_get(first, "error");
    return json_is_string(failure) ? json_string_value(failure)
                                   : member_text(failure ? failure : first, "message");
}

/* The error may be passed on to a model, so it must not quote the key as some servers do. */
static int complain(const struct model *model, const char *what, const json_t *body,
                    struct error *err)
{
    const char *said = complaint_in(body);
    bool is_secret = model->authorization.len >= strlen(BEARER) + SHORTEST_SECRET;
    const char *key = is_secret ? model->authorization.data + strlen(BEARER) : NULL;
    auto_buf struct buf clean = BUF(REPLY_MAX);
    for (const char *at; key && (at = strstr(said, key)); said = at + strlen(key))
        buf_printf(&clean, "%.*s[key]", (int)(at - said), said);
    buf_add_str(&clean, said);
    return error_set(err, ERROR_UNAVAILABLE, "the model's endpoint %s%s%s", what,
                     clean.len ? ": " : "", buf_str(&clean));
}

static bool speaks_of_window(int status, const json_t *body)
{
    static const char *const phrases[] = {"context length", "context size", "context window",
                                          "prompt is too long", "maximum number of tokens"};
    for (size_t i = 0; i < COUNT(phrases); i++)
        if (strcasestr(complaint_in(body), phrases[i]))
            return true;
    return status == 413 || text_equal(member_text(json_object_get(body, "error"), "code"),
                                       "context_length_exceeded");
}

/* Retry-After is a number of seconds, or a date. */
static int64_t pause_asked_for(struct client *client)
{
    const char *asked = client_header(client, "Retry-After");
    if (!asked)
        return PAUSE_UNSAID;
    char *end;
    double seconds = strtod(asked, &end);
    if (end > asked && !*end && seconds >= 0)
        return (int64_t)(MIN(seconds, INT32_MAX) * 1000);
    time_t date = curl_getdate(asked, NULL);
    return date < 0 ? PAUSE_UNSAID : MAX(0, date * 1000 - clock_now_ms());
}

static int refused(struct model *model, struct client *client, int status, int64_t *pause_ms,
                   struct error *err)
{
    char what[128];
    text_format(what, sizeof what, "answered with %d%s", status, hint_for(status));
    json_auto_t *body = read_json(client, err);
    complain(model, what, body, err);

    bool is_unpaid =
        text_equal(member_text(json_object_get(body, "error"), "code"), "insufficient_quota");
    *pause_ms = PAUSE_NO_USE;
    if (status != 429 && speaks_of_window(status, body))
        err->kind = ERROR_TOO_LARGE;
    else if (strstr(complaint_in(body), PARALLEL_OPTION) &&
             !atomic_exchange(&model->refuses_parallel_option, true))
        *pause_ms = 0;
    else if (!is_unpaid && (status == 408 || status == 429 || (status >= 500 && status != 501)))
        *pause_ms = pause_asked_for(client);
    return -1;
}

static int take_chunk(const struct model *model, const json_t *chunk, struct reply *reply,
                      const struct voice *voice, struct error *err)
{
    if (!json_is_object(chunk))
        return error_set(err, ERROR_UNAVAILABLE,
                         "the model's endpoint sent what is not a chat completion");
    const json_t *failure = json_object_get(chunk, "error");
    if (failure && !json_is_null(failure)) {
        complain(model, "failed as it answered", chunk, err);
        if (speaks_of_window(200, chunk))
            err->kind = ERROR_TOO_LARGE;
        return -1;
    }
    size_t shown = reply->text.len;
    if (reply_add(reply, chunk, err) < 0)
        return -1;
    console_speak(voice, buf_str(&reply->text) + shown);
    return 0;
}

static int read_reply(const struct model *model, struct client *client, struct reply *reply,
                      const struct voice *voice, struct error *err)
{
    const char *type = client_header(client, "Content-Type");
    int more = 0;
    if (type && text_after(type, "application/json")) {
        json_auto_t *whole = read_json(client, err);
        more = take_chunk(model, whole, reply, voice, err);
    } else {
        auto_events struct events events = EVENTS(client_body(client), REPLY_MAX);
        while ((more = events_next(&events, err)) > 0) {
            if (text_equal(events.data.data, "[DONE]"))
                return 0;
            json_auto_t *chunk =
                json_loadb(events.data.data, events.data.len, JSON_ALLOW_NUL, NULL);
            if (take_chunk(model, chunk, reply, voice, err) < 0)
                return -1;
        }
    }
    if (more == 0 && !reply->is_finished)
        return error_set(err, ERROR_CLOSED, "the model's reply broke off");
    return more;
}

static int attempt(struct model *model, json_t *request, struct reply *reply,
                   const struct voice *voice, int64_t *pause_ms, struct error *err)
{
    auto_buf struct buf body = BUF(REQUEST_MAX);
    if (model->refuses_parallel_option)
        json_object_del(request, PARALLEL_OPTION);
    json_add(&body, request);
    *pause_ms = PAUSE_NO_USE;
    auto_client struct client *client = client_open_other(&model->endpoint, err);
    if (!client || buf_check(&body, "the conversation", err) < 0)
        return -1;
    client_interrupt_on(client, voice->stop, 0);

    int status = begin(model, client,
                       (struct client_request){"POST", "/chat/completions",
                                               .content_type = "application/json", .body = &body,
                                               .timeout_ms = NEVER, .silence_s = SILENCE_S},
                       err);
    if (status > 0 && status != 200)
        return refused(model, client, status, pause_ms, err);
    if (status > 0 && read_reply(model, client, reply, voice, err) == 0)
        return 0;
    if (err->kind == ERROR_CLOSED || err->kind == ERROR_UNAVAILABLE)
        *pause_ms = PAUSE_UNSAID;
    return -1;
}

/* It doubles, and is a little uneven so that workers do not all come back at once. */
static int64_t backoff_ms(int attempts)
{
    uint8_t spread;
    random_bytes(&spread, sizeof spread);
    return ((int64_t)FIRST_PAUSE_MS << (attempts - 1)) + spread;
}

json_t *model_complete(struct model *model, json_t *messages, const json_t *tools,
                       const struct voice *voice, struct error *err)
{
    json_auto_t *request =
        call_pack(err, "{ss sO sb so* so*}", "model", model->name, "messages", messages, "stream",
                  true, "tools", as_functions(tools), PARALLEL_OPTION,
                  json_array_size(tools) > 0 ? json_true() : NULL);
    for (int attempts = 1; request; attempts++) {
        auto_reply struct reply reply = REPLY;
        int64_t pause_ms;
        int result = attempt(model, request, &reply, voice, &pause_ms, err);
        console_end_speech(voice);
        if (result == 0 && reply.is_cut)
            console_note(voice, "the reply was cut short by the model's limit on its output");
        if (result == 0)
            return call_pack(err, "o", reply_message(&reply));

        if (pause_ms == PAUSE_NO_USE || attempts == ATTEMPTS)
            break;
        if (pause_ms / 1000 > LONGEST_PAUSE_S) {
            error_prefix(err, "told to wait %jd s, which is too long", (intmax_t)(pause_ms / 1000));
            break;
        }
        if (pause_ms == PAUSE_UNSAID)
            pause_ms = backoff_ms(attempts);
        console_note(voice, "%s; trying again in %.1f s", err->message, (double)pause_ms / 1000);
        if (voice_sleep(voice, pause_ms, err) < 0)
            break;
    }
    return NULL;
}
