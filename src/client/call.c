#include "client/call.h"

#include "base/clock.h"
#include "base/text.h"

#define BODY_MAX (16 * MIB)

/* Connect's errors have a name for a code, and all others a status. */
static const struct {
    const char *code;
    int status;
    enum error_kind kind;
} kinds[] = {
    {"invalid_argument", 400, ERROR_INVALID},
    {"unauthenticated", 401, ERROR_UNAUTHENTICATED},
    {"permission_denied", 403, ERROR_FORBIDDEN},
    {"not_found", 404, ERROR_NOT_FOUND},
    {"already_exists", 409, ERROR_EXISTS},
    {"resource_exhausted", 429, ERROR_LIMIT},
    {"unimplemented", 501, ERROR_UNSUPPORTED},
    {"unavailable", 503, ERROR_UNAVAILABLE},
    {"deadline_exceeded", 504, ERROR_TIMEOUT},
    {NULL, 413, ERROR_TOO_LARGE},
    {NULL, 502, ERROR_NOT_RUNNING},
    {NULL, 507, ERROR_NO_SPACE},
};

const char *call_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

int call_failure(const json_t *failure, int status, struct error *err)
{
    const char *code = call_text(failure, "code"), *message = call_text(failure, "message");
    if (!*message)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the server answered with status %d, and not as hutch does", status);

    enum error_kind kind = ERROR_INTERNAL;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (*code ? kinds[i].code && text_equal(kinds[i].code, code) : kinds[i].status == status)
            kind = kinds[i].kind;
    return error_set(err, kind, "%s", message);
}

int call_refused(struct client *client, int status, struct error *err)
{
    size_t len;
    const char *text = client_take_rest(client, &len, err);
    if (!text)
        return -1;
    json_auto_t *failure = json_loadb(text, len, 0, NULL);
    return call_failure(failure, status, err);
}

json_t *call_pack(struct error *err, const char *format, ...)
{
    json_error_t problem;
    va_list args;
    va_start(args, format);
    json_t *value = json_vpack_ex(&problem, 0, format, args);
    va_end(args);
    if (!value)
        error_fill(err, ERROR_INVALID, "cannot make the request: %s", problem.text);
    return value;
}

int call_send(struct client *client, struct client_request request, const json_t *body,
              json_t **reply, struct error *err)
{
    auto_buf struct buf encoded = BUF(BODY_MAX);
    if (body) {
        json_add(&encoded, body);
        request.content_type = "application/json";
        request.body = &encoded;
    }
    if (buf_check(&encoded, "the request", err) < 0)
        return -1;
    int status = client_begin(client, &request, err);
    if (status < 0)
        return -1;
    if (status / 100 != 2)
        return call_refused(client, status, err);

    size_t len;
    const char *text = client_take_rest(client, &len, err);
    if (!text)
        return -1;
    if (reply && !(*reply = json_loadb(text, len, JSON_ALLOW_NUL, NULL)) && len > 0)
        return error_set(err, ERROR_INTERNAL, "the server's reply is not JSON: is it hutch?");
    return 0;
}

int call_json(struct client *client, const char *method, const char *path, const json_t *body,
              json_t **reply, struct error *err)
{
    return call_send(client, (struct client_request){.method = method, .path = path}, body, reply,
                     err);
}

int call_named(struct client *client, struct named_route route, json_t **reply, struct error *err)
{
    if (!*route.name)
        return error_set(err, ERROR_INVALID, "the name is empty");
    auto_buf struct buf path = BUF(4 * KIB);
    buf_add_str(&path, route.before);
    text_percent_encode(&path, route.name);
    buf_add_str(&path, route.after);
    if (buf_check(&path, "the name", err) < 0)
        return -1;

    /* Blocking or erasing a tenant takes as long as its sandboxes do. */
    const struct client_request request = {.method = route.method,
                                           .path = path.data,
                                           .timeout_ms =
                                               text_equal(route.method, "GET") ? 0 : NEVER};
    return call_send(client, request, NULL, reply, err);
}

static int add_pages(struct client *client, const char *path, json_t *items, struct error *err)
{
    auto_buf struct buf page_path = BUF(MIB);
    buf_add_str(&page_path, path);
    for (;;) {
        json_auto_t *page = NULL;
        if (buf_check(&page_path, "the query", err) < 0 ||
            call_json(client, "GET", page_path.data, NULL, &page, err) < 0)
            return -1;
        if (json_array_extend(items, page) < 0)
            return error_set(err, ERROR_INTERNAL, "the server's reply is not a list");

        const char *token = client_header(client, "X-Next-Token");
        if (!token || !*token)
            return 0;
        buf_clear(&page_path);
        buf_printf(&page_path, "%s%cnextToken=", path, strchr(path, '?') ? '&' : '?');
        text_percent_encode(&page_path, token);
    }
}

json_t *call_list(struct client *client, const char *path, struct error *err)
{
    json_auto_t *items = call_pack(err, "[]");
    return items && add_pages(client, path, items, err) == 0 ? TAKE(items) : NULL;
}
