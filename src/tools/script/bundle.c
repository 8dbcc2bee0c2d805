#include "tools/script/bundle.h"

#include "base/random.h"
#include "base/text.h"
#include "http/json.h"
#include "tools/script/catalog.h"
#include "tools/script/declared.h"
#include "tools/upstream/upstream.h"

#define COLLECT_TIMEOUT_MS 10000
#define INVOKE_TIMEOUT_MS 30000
#define BOUND_MAX 64

/* Every part of a date differs, from its year to its millisecond. */
#define LATER_MS ((((int64_t)(400 * 24 + 1) * 60 + 1) * 60 + 1) * 1000 + 1)

static json_t *refuse_call(const struct caller *caller, const char *path, json_t *args,
                           const void *context, struct error *err)
{
    error_fill(err, ERROR_FORBIDDEN, "no call can be made while a bundle is being collected");
    return NULL;
}

static int collect_once(const struct caller *caller, json_t *request, int64_t now_ms,
                        bool is_second, struct outcome *outcome, struct error *err)
{
    json_object_update_new(
        request,
        json_pack("{sI sb}", "nowMs", now_ms + (is_second ? LATER_MS : 0), "mirrored", is_second));
    return script_run(
        &(struct script){caller, "collect", request, COLLECT_TIMEOUT_MS, refuse_call, NULL},
        outcome, err);
}

/* Two runs in one tick would agree on the time, and two tosses of a coin agree half the time. So
 * the second is set later, and its every draw is the opposite of the first's. */
int bundle_collect(const struct caller *caller, json_t *source, bool needs_schema,
                   struct outcome *outcome, struct error *err)
{
    uint32_t seed;
    random_bytes(&seed, sizeof seed);
    int64_t now_ms = clock_now_ms();
    json_auto_t *request = json_pack("{sO sI sb}", "source", source, "seed", (json_int_t)seed,
                                     "needsSchema", needs_schema);
    auto_outcome struct outcome second = {0};
    if (collect_once(caller, request, now_ms, false, outcome, err) < 0 ||
        (outcome->result && collect_once(caller, request, now_ms, true, &second, err) < 0))
        return -1;
    if (second.kind && text_equal(second.kind, "timeout"))
        outcome_fail(outcome, second.kind, TAKE(second.message));
    else if (outcome->result && !json_equal(outcome->result, second.result))
        outcome_fail(
            outcome, "nondeterministic",
            json_string("the bundle describes itself differently from one run to the next: "
                        "use Date and Math.random only in its handler"));
    return 0;
}

static bool has_server(const json_t *servers, const json_t *name)
{
    for (size_t i = 0; i < json_array_size(servers); i++)
        if (json_equal(json_object_get(json_array_get(servers, i), "name"), name))
            return true;
    return false;
}

int bundle_check_bindings(int64_t tenant, json_t *bindings, struct error *err)
{
    const char *role;
    json_t *bound;
    json_auto_t *servers = upstream_servers(tenant);
    json_object_foreach (bindings, role, bound) {
        if (!declared_is_root_name(role) || json_object_size(bindings) > BOUND_MAX ||
            json_array_size(bound) > BOUND_MAX)
            return error_set(
                err, ERROR_INVALID,
                "the connection \"%.100s\" has an unfit name, or there are more than %d", role,
                BOUND_MAX);
        for (size_t i = 0; i < (json_is_array(bound) ? json_array_size(bound) : 1); i++) {
            const json_t *name = json_is_array(bound) ? json_array_get(bound, i) : bound;
            if (!has_server(servers, name))
                return error_set(err, ERROR_INVALID,
                                 "the connection \"%s\" is bound to \"%.100s\", which is not an "
                                 "upstream server that this tenant may use",
                                 role, json_is_string(name) ? json_string_value(name) : "?");
        }
    }
    return 0;
}

/* The prelude's view: {kind, count?} by name. */
static json_t *roots_of(const struct invocation *invocation)
{
    const char *role;
    json_t *roots = json_pack("{s{ss}}", "db", "kind", "single"), *bound;
    json_object_update(roots, invocation->declared);
    json_object_foreach (invocation->bindings, role, bound)
        json_object_set_new(roots, role,
                            json_pack("{ss sI}", "kind", json_is_array(bound) ? "array" : "single",
                                      "count", (json_int_t)json_array_size(bound)));
    return roots;
}

struct handle {
    char role[80];
    int64_t index;
    struct buf dotted; /* its path */
};

static void release_handle(struct handle *handle)
{
    buf_free(&handle->dotted);
}

/* A bundle can forge these calls. */
static int read_handle(const json_t *roots, const json_t *call, struct handle *handle,
                       struct error *err)
{
    const json_t *root = json_object_get(call, "root"), *path = json_object_get(call, "path");
    bool is_sound = json_is_plain_string(root) && json_array_size(path) > 0 &&
                    json_is_array(json_object_get(call, "args")) &&
                    text_format(handle->role, sizeof handle->role, "%s", json_string_value(root));
    for (size_t i = 0; is_sound && i < json_array_size(path); i++) {
        const json_t *step = json_array_get(path, i);
        is_sound = json_is_plain_string(step) && json_string_length(step) > 0;
        buf_printf(&handle->dotted, "%s%s", i ? "." : "", is_sound ? json_string_value(step) : "");
    }
    if (!is_sound || handle->dotted.failed)
        return error_set(err, ERROR_INVALID,
                         "a call on a handle needs a root, a short path that is not empty, and a "
                         "list of arguments");

    char *index = strchr(handle->role, '#');
    if (index)
        *index++ = '\0';
    const json_t *declared = json_object_get(roots, handle->role);
    if (!declared)
        return error_set(err, ERROR_FORBIDDEN, "there is no root \"%s\"", handle->role);
    bool fits =
        text_equal(member_text(declared, "kind"), "array")
            ? index && (index[0] != '0' || !index[1]) && text_made_of(index, TEXT_DIGITS, 4) &&
                  text_to_int(index, 0, json_integer_value(json_object_get(declared, "count")) - 1,
                              &handle->index)
            : !index;
    return fits ? 0
                : error_set(err, ERROR_FORBIDDEN, "there is no root \"%s\"",
                            json_string_value(root));
}

/* github.repos.list(x) is the tool repos.list, repos_list or repos-list of the server that github
 * is bound to. */
static int aim(const struct caller *caller, const struct invocation *invocation,
               const struct handle *handle, json_t *call, struct target *target, struct error *err)
{
    json_t *bound = json_object_get(invocation->bindings, handle->role);
    if (bound) {
        char path[sizeof target->server + sizeof target->tool];
        text_format(path, sizeof path, "%s.%s",
                    json_string_value(json_is_array(bound)
                                          ? json_array_get(bound, (size_t)handle->index)
                                          : bound),
                    buf_str(&handle->dotted));
        return catalog_find(caller, NULL, path, target) && target->source == FROM_UPSTREAM
                   ? 0
                   : error_set(err, ERROR_NOT_FOUND,
                               "there is no tool %s: its server has none such, or has been removed",
                               path);
    }
    if (!invocation->declared)
        return error_set(err, ERROR_UNSUPPORTED,
                         "nothing is behind db: it works only for a caller that declares "
                         "\"roots\", and answers its calls");
    *target = (struct target){FROM_CALLER, .path = json_object_get(call, "path"),
                              .patience_ms = invocation->patience_ms};
    text_format(target->server, sizeof target->server, "%s", member_text(call, "root"));
    text_format(target->tool, sizeof target->tool, "%s.%s", target->server,
                buf_str(&handle->dotted));
    return 0;
}

static json_t *call_handle(const struct caller *caller, const char *path, json_t *call,
                           const void *context, struct error *err)
{
    if (!text_equal(path, "__handle__")) {
        error_fill(err, ERROR_FORBIDDEN,
                   "a bundle can call only its handles, and not the tool \"%.100s\"", path);
        return NULL;
    }
    struct target target;
    json_auto_t *roots = roots_of(context);
    AUTO(release_handle) struct handle handle = {.dotted = BUF(160)};
    if (read_handle(roots, call, &handle, err) < 0 ||
        aim(caller, context, &handle, call, &target, err) < 0)
        return NULL;

    json_t *args = json_object_get(call, "args");
    json_auto_t *answer = dispatch(
        caller, &target, target.source == FROM_CALLER ? args : json_array_get(args, 0), err);
    const json_t *failure = json_object_get(answer, "error");
    if (failure)
        error_fill(err, ERROR_UNAVAILABLE, "%s", member_text(failure, "message"));
    return json_incref(json_object_get(answer, "data"));
}

int bundle_invoke(const struct caller *caller, const struct invocation *invocation,
                  struct outcome *outcome, struct error *err)
{
    bool has_input = invocation->input && !json_is_null(invocation->input);
    json_auto_t *request = json_pack("{sO so so sO*}", "source", invocation->source, "input",
                                     has_input ? json_incref(invocation->input) : json_object(),
                                     "roots", roots_of(invocation), "schema", invocation->schema);
    return script_run(
        &(struct script){caller, "invoke", request, INVOKE_TIMEOUT_MS, call_handle, invocation},
        outcome, err);
}
