#include "client/remote.h"

#include "base/clock.h"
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
        (*token &&
         !text_made_of(token, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-_.+/=", sizeof box->token - 1)))
        return error_set(err, ERROR_INTERNAL, "the server's reply does not describe a sandbox");
    text_format(box->id, sizeof box->id, "%s", id);
    text_format(box->token, sizeof box->token, "%s", token);
    return 0;
}

static json_t *unless_zero(int64_t number)
{
    return number ? json_integer(number) : NULL;
}

int remote_create(struct client *client, const struct remote_spec *spec, struct remote *box,
                  struct error *err)
{
    json_auto_t *reply = NULL;
    json_auto_t *body =
        call_pack(err, "{s:s, s:o*, s:O*, s:O*, s:b, s:{s:b}}", "templateID",
                  spec->template ? spec->template : "base", "timeout", unless_zero(spec->timeout_s),
                  "metadata", spec->metadata, "envVars", spec->variables, "autoPause",
                  spec->auto_pause, "autoResume", "enabled", spec->auto_resume);
    if (body && spec->reach && json_object_update(body, spec->reach) < 0)
        return error_no_memory(err);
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

static int match_prefix(const json_t *listed, const char *name, struct remote *box,
                        struct error *err)
{
    *box = (struct remote){0};
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const char *id = call_text(json_array_get(listed, i), "sandboxID");
        if (!text_after(id, name) || !could_be_id(id))
            continue;
        if (*box->id)
            return error_set(err, ERROR_INVALID, "'%s' could be %s or %s: give more of the id",
                             name, box->id, id);
        text_format(box->id, sizeof box->id, "%s", id);
    }
    if (!*box->id)
        return error_set(err, ERROR_NOT_FOUND, "there is no sandbox '%s': see `hutch ls --all`",
                         name);
    return 0;
}

static int find(struct client *client, const char *name, bool ended_too, struct remote *box,
                struct error *err)
{
    if (!could_be_id(name))
        return error_set(err, ERROR_INVALID, "'%s' is not a sandbox id: see `hutch ls`", name);
    if (get(client, name, box, err) == 0)
        return 0;
    if (err->kind != ERROR_NOT_FOUND)
        return -1;
    json_auto_t *listed = (ended_too ? remote_list_ever : remote_list)(client, NULL, err);
    if (!listed || match_prefix(listed, name, box, err) < 0)
        return -1;
    return ended_too ? 0 : get(client, box->id, box, err);
}

int remote_find(struct client *client, const char *name, struct remote *box, struct error *err)
{
    return find(client, name, false, box, err);
}

int remote_find_to_use(struct client *client, const char *name, struct remote *box,
                       struct error *err)
{
    if (remote_find(client, name, box, err) < 0)
        return -1;
    return *box->token
               ? 0
               : error_set(
                     err, ERROR_FORBIDDEN,
                     "this key may see the sandbox %s, but not use it: see `hutch whoami`. One on "
                     "the host's folders or with no isolation needs the operator's key",
                     box->id);
}

int remote_find_ever(struct client *client, const char *name, struct remote *box, struct error *err)
{
    return find(client, name, true, box, err);
}

/* The protocol wants each name and value escaped three times, and what is between them once. */
static void add_filter_text(struct buf *path, const char *text)
{
    auto_buf struct buf once = BUF(MIB);
    auto_buf struct buf twice = BUF(MIB);
    text_percent_encode(&once, text);
    text_percent_encode(&twice, buf_str(&once));
    text_percent_encode(path, buf_str(&twice));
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

static bool has_labels(const json_t *item, json_t *metadata)
{
    const char *name;
    json_t *value;
    json_object_foreach (metadata, name, value)
        if (!json_equal(value, json_object_get(json_object_get(item, "metadata"), name)))
            return false;
    return true;
}

json_t *remote_list_ever(struct client *client, json_t *metadata, struct error *err)
{
    json_auto_t *live = remote_list(client, metadata, err);
    json_auto_t *ended = live ? call_list(client, "/v1/ended-sandboxes", err) : NULL;
    if (!ended)
        return NULL;

    /* One that ended between the two requests is in both lists, and the later word stands. */
    json_auto_t *by_id = json_object(), *all = json_array();
    bool failed = json_array_extend(live, ended) < 0;
    for (size_t i = 0; i < json_array_size(live); i++) {
        json_t *item = json_array_get(live, i);
        if (has_labels(item, metadata))
            failed |= json_object_set(by_id, call_text(item, "sandboxID"), item) < 0;
    }
    for (void *at = json_object_iter(by_id); at; at = json_object_iter_next(by_id, at))
        failed |= json_array_append(all, json_object_iter_value(at)) < 0;
    if (!failed && all)
        return TAKE(all);
    error_no_memory(err);
    return NULL;
}

bool remote_is_paused(struct client *client, const struct remote *box)
{
    struct error ignored;
    json_auto_t *reply = NULL;
    return call_json(client, "GET", route_of(box->id, "").text, NULL, &reply, &ignored) == 0 &&
           text_equal(call_text(reply, "state"), "paused");
}

bool remote_suits_root(struct client *client, const struct remote *box, const char *path)
{
    struct error ignored;
    json_auto_t *reply = NULL;
    if (call_json(client, "GET", route_of(box->id, "").text, NULL, &reply, &ignored) < 0)
        return true;
    const json_t *folders = json_object_get(reply, "hostMounts");
    for (size_t i = 0; path && i < json_array_size(folders); i++)
        if (text_is_within(path, call_text(json_array_get(folders, i), "path")))
            return false;
    return !json_is_false(json_object_get(reply, "canChangeUser"));
}

json_t *remote_log(struct client *client, const struct remote *box, struct error *err)
{
    json_auto_t *reply = NULL;
    if (call_json(client, "GET", route_of(box->id, "/logs").text, NULL, &reply, err) < 0)
        return NULL;
    json_t *entries = json_object_get(reply, "logEntries");
    if (json_is_array(entries))
        return json_incref(entries);
    error_fill(err, ERROR_INTERNAL, "the server's reply is not a log");
    return NULL;
}

/* These wait for the sandbox's files to be written or copied, however many there are. Takes
 * `body`. */
static int post_patiently(struct client *client, const struct remote *box, const char *action,
                          json_t *body, json_t **reply, struct error *err)
{
    json_auto_t *owned = body;
    const struct route route = route_of(box->id, action);
    const struct client_request request = {
        .method = "POST", .path = route.text, .timeout_ms = NEVER};
    return owned ? call_send(client, request, owned, reply, err) : -1;
}

json_t *remote_fork(struct client *client, const struct remote *box, int64_t count,
                    int64_t timeout_s, struct error *err)
{
    json_auto_t *outcomes = NULL;
    json_t *body = call_pack(err, "{s:I, s:o*}", "count", (json_int_t)count, "timeout",
                             unless_zero(timeout_s));
    if (post_patiently(client, box, "/fork", body, &outcomes, err) < 0)
        return NULL;
    if (json_array_size(outcomes) == (size_t)count)
        return TAKE(outcomes);
    error_fill(err, ERROR_INTERNAL, "the server's reply does not list the copies");
    return NULL;
}

int remote_take_copy(const json_t *outcome, struct remote *copy, struct error *err)
{
    const json_t *failure = json_object_get(outcome, "error");
    if (failure)
        return call_failure(failure, (int)json_integer_value(json_object_get(failure, "code")),
                            err);
    return take_description(json_object_get(outcome, "sandbox"), copy, err);
}

int remote_pause(struct client *client, const struct remote *box, bool files_only,
                 struct error *err)
{
    json_t *body = call_pack(err, "{s:b}", "memory", !files_only);
    return post_patiently(client, box, "/pause", body, NULL, err);
}

int remote_resume(struct client *client, const struct remote *box, bool files_only,
                  int64_t timeout_s, struct error *err)
{
    json_t *body =
        call_pack(err, "{s:b, s:o*}", "memory", !files_only, "timeout", unless_zero(timeout_s));
    return post_patiently(client, box, "/connect", body, NULL, err);
}

int remote_explain_paused(const struct remote *box, struct error *err)
{
    return error_set(err, ERROR_NOT_RUNNING,
                     "sandbox %s is paused: resume it with `hutch resume %s`", box->id, box->id);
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
