#include "client/remote.h"

#include "base/text.h"

struct route {
    char text[REMOTE_ID_MAX + 64];
};

static struct route route_of(const char *id, const char *rest)
{
    struct route route;
    text_format(route.text, sizeof route.text, "/sandboxes/%s%s", id, rest);
    return route;
}

static bool could_be_id(const char *text)
{
    return text_made_of(text, TEXT_LOWER TEXT_DIGITS, REMOTE_ID_MAX);
}

/* Both go into headers, and the id into paths and onto terminals. */
static int take_description(const json_t *reply, struct remote *box, struct error *err)
{
    const char *id = call_text(reply, "sandboxID"), *token = call_text(reply, "envdAccessToken");
    if (!could_be_id(id) ||
        !text_made_of(token, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-_.+/=", sizeof box->token - 1))
        return error_set(err, ERROR_INTERNAL, "the server's reply does not describe a sandbox");
    text_format(box->id, sizeof box->id, "%s", id);
    text_format(box->token, sizeof box->token, "%s", token);
    return 0;
}

int remote_create(struct client *client, const struct remote_spec *spec, struct remote *box,
                  struct error *err)
{
    json_auto_t *reply = NULL;
    json_auto_t *body = call_pack(err, "{s:s, s:o*, s:O*, s:O*}", "templateID",
                                  spec->template ? spec->template : "base", "timeout",
                                  spec->timeout_s ? json_integer(spec->timeout_s) : NULL,
                                  "metadata", spec->metadata, "envVars", spec->variables);
    if (!body || call_json(client, "POST", "/v2/sandboxes", body, &reply, err) < 0)
        return error_wrap(err, "creating a sandbox");
    return take_description(reply, box, err);
}

static int get(struct client *client, const char *id, struct remote *box, struct error *err)
{
    json_auto_t *reply = NULL;
    if (call_json(client, "GET", route_of(id, "").text, NULL, &reply, err) < 0)
        return -1;
    return take_description(reply, box, err);
}

int remote_find(struct client *client, const char *name, struct remote *box, struct error *err)
{
    if (!could_be_id(name))
        return error_set(err, ERROR_INVALID, "'%s' is not a sandbox id: see `hutch ls`", name);
    if (get(client, name, box, err) == 0)
        return 0;
    json_auto_t *all = err->kind == ERROR_NOT_FOUND ? remote_list(client, NULL, err) : NULL;
    if (!all)
        return -1;

    const char *match = NULL;
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *id = call_text(json_array_get(all, i), "sandboxID");
        if (!text_after(id, name) || !could_be_id(id))
            continue;
        if (match)
            return error_set(err, ERROR_INVALID, "'%s' could be %s or %s: give more of the id",
                             name, match, id);
        match = id;
    }
    if (!match)
        return error_set(err, ERROR_NOT_FOUND, "there is no sandbox '%s': see `hutch ls`", name);
    return get(client, match, box, err);
}

/* The protocol wants each name and value escaped three times, and what is between them once. */
static void add_filter_text(struct buf *path, const char *text)
{
    auto_buf struct buf once = BUF(MIB);
    auto_buf struct buf twice = BUF(MIB);
    address_escape(&once, text);
    address_escape(&twice, buf_str(&once));
    address_escape(path, buf_str(&twice));
    path->failed |= once.failed || twice.failed;
}

json_t *remote_list(struct client *client, json_t *metadata, struct error *err)
{
    auto_buf struct buf path = BUF(MIB);
    buf_add_str(&path, "/v2/sandboxes");
    const char *name, *separator = "?metadata=";
    json_t *value;
    json_object_foreach (metadata, name, value) {
        buf_add_str(&path, separator);
        add_filter_text(&path, name);
        buf_add_str(&path, "%3D");
        add_filter_text(&path, json_string_value(value));
        separator = "%26";
    }
    return buf_check(&path, "the filter", err) < 0 ? NULL : call_list(client, path.data, err);
}

int remote_set_timeout(struct client *client, const struct remote *box, int64_t seconds,
                       struct error *err)
{
    json_auto_t *body = call_pack(err, "{s:I}", "timeout", (json_int_t)seconds);
    return body ? call_json(client, "POST", route_of(box->id, "/timeout").text, body, NULL, err)
                : -1;
}

int remote_kill(struct client *client, const struct remote *box, struct error *err)
{
    if (call_json(client, "DELETE", route_of(box->id, "").text, NULL, NULL, err) < 0)
        return error_wrap(err, "removing sandbox %s", box->id);
    return 0;
}
