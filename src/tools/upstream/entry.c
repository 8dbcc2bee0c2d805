#include "tools/upstream/entry.h"

#include "base/text.h"
#include "http/json.h"
#include "sandbox/mount.h"
#include "sandbox/process.h"
#include "store/tenants.h"
#include "template/builtin.h"
#include "tools/upstream/expand.h"
#include "tools/upstream/secrets.h"

#define USUAL_TIMEOUT_MS 120000
#define LONGEST_TIMEOUT_MS 600000

#define invalid(err, ...) error_set(err, ERROR_INVALID, __VA_ARGS__)

/* The functions below read the expanded copy, and blame the keys of the original. */
struct reading {
    struct entry *entry;
    json_t *given;
    const char **blame;
};

static bool is_among(const char *word, const char *const *words)
{
    while (*words && !text_equal(*words, word))
        words++;
    return *words;
}

/* Returns the first key of `object` that is in neither list, or NULL. */
static const char *stray_key(json_t *object, const char *const *these, const char *const *those)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (!is_among(key, these) && !is_among(key, those))
            return key;
    return NULL;
}

static int need_str(const json_t *object, const char *key, const char **value, struct error *err)
{
    if (member_str(object, key, value, err) < 0)
        return -1;
    return *value ? 0 : invalid(err, "\"%s\" is missing", key);
}

static int read_url(const json_t *object, const char *key, struct url *url, struct error *err)
{
    const char *text = NULL;
    if (need_str(object, key, &text, err) < 0)
        return -1;
    return url_read(text, url, err) < 0 ? error_wrap(err, "\"%s\"", key) : 0;
}

static int read_api_key(const json_t *given, struct auth *auth, const char **at, struct error *err)
{
    auth->header_name = "Authorization";
    auth->value_prefix = "";
    if (need_str(given, *at = "key", &auth->key, err) < 0 ||
        member_str(given, *at = "valuePrefix", &auth->value_prefix, err) < 0 ||
        member_str(given, *at = "headerName", &auth->header_name, err) < 0 ||
        post_check_header(auth->header_name, auth->value_prefix, err) < 0)
        return -1;
    *at = "key";
    return post_check_header(auth->header_name, auth->key, err);
}

static int read_client(const json_t *given, struct auth *auth, const char **at, struct error *err)
{
    return read_url(given, *at = "tokenUrl", &auth->token_url, err) < 0 ||
                   need_str(given, *at = "clientId", &auth->client_id, err) < 0 ||
                   need_str(given, *at = "clientSecret", &auth->client_secret, err) < 0 ||
                   member_strings(given, *at = "scopes", JSON_ARRAY, &auth->scopes, err) < 0 ||
                   member_str(given, *at = "audience", &auth->audience, err) < 0
               ? -1
               : member_str(given, *at = "resource", &auth->resource, err);
}

static const struct {
    const char *name;
    const char *keys[7];
    int (*read)(const json_t *given, struct auth *auth, const char **at, struct error *err);
} modes[] = {
    [AUTH_NONE] = {"none", {NULL}, NULL},
    [AUTH_API_KEY] = {"apiKey", {"key", "headerName", "valuePrefix"}, read_api_key},
    [AUTH_CLIENT_CREDENTIALS] = {"clientCredentials",
                                 {"tokenUrl", "clientId", "clientSecret", "scopes", "audience",
                                  "resource"},
                                 read_client},
};

static int read_auth(const struct reading *reading, struct error *err)
{
    struct auth *auth = &reading->entry->auth;
    const char *mode = "none", **at = &reading->blame[1];
    json_t *spec = NULL;
    if (member_object(reading->entry->spec, *reading->blame = "auth", &spec, err) < 0 ||
        member_str(spec, *at = "mode", &mode, err) < 0)
        return -1;
    if (text_equal(mode, "authorizationCode"))
        return invalid(err, "the mode authorizationCode needs a browser, which the server lacks: "
                            "use apiKey or clientCredentials");
    while (!text_equal(modes[auth->mode].name, mode))
        if (++auth->mode == COUNT(modes))
            return invalid(err, "\"mode\" must be none, apiKey or clientCredentials");
    if (auth->mode != AUTH_NONE && reading->entry->is_stdio)
        return invalid(err, "a stdio server takes its credentials in \"env\", not in \"auth\"");

    if ((*at = stray_key(json_object_get(reading->given, "auth"), modes[auth->mode].keys,
                         (const char *[]){"mode", NULL})))
        return invalid(err, "auth of the mode %s has no key \"%.100s\"", mode, *at);
    return modes[auth->mode].read ? modes[auth->mode].read(spec, auth, at, err) : 0;
}

static int read_http(const struct reading *reading, struct error *err)
{
    struct entry *entry = reading->entry;
    const char **at = reading->blame, *name;
    json_t *value;
    if (read_url(entry->spec, *at = "url", &entry->url, err) < 0 ||
        member_strings(entry->spec, *at = "headers", JSON_OBJECT, &entry->headers, err) < 0)
        return -1;
    json_object_foreach (json_object_get(reading->given, "headers"), name, value)
        if (post_check_header(name, json_string_value(json_object_get(entry->headers, name)), err) <
            0) {
            at[1] = name;
            return -1;
        }
    return 0;
}

static int read_mount(const char *text, json_t *mounts, struct error *err)
{
    if (*text != '/')
        return invalid(err, "a mount is DIR[:PATH][:ro], where both paths are absolute");
    return mounts_add_written(mounts, text, err);
}

static int read_net(struct entry *entry, struct error *err)
{
    json_t *net = json_object_get(entry->spec, "net");
    const char *word = json_string_value(net);
    if (!net || (word && text_equal(word, "all")))
        return 0;
    if (!word && !json_is_array(net))
        return invalid(err, "\"net\" must be \"none\", \"all\" or an array of hosts");
    entry->policy = word ? policy_read_short(word, err) : policy_allowing(net, err);
    return entry->policy ? 0 : error_wrap(err, "\"net\"");
}

/* One that is not built in belongs to a tenant. */
static int read_template(struct entry *entry, struct error *err)
{
    json_auto_t *operators = json_pack("[s]", DEFAULT_TENANT);
    if (member_str(entry->spec, "template", &entry->template_name, err) < 0)
        return -1;
    if (builtin_named(entry->template_name) || !entry->tenants ||
        json_equal(entry->tenants, operators))
        return 0;
    return invalid(err, "a server for other tenants than the default one needs a built-in "
                        "template: bring its files with \"mounts\"");
}

static int read_sandbox(struct entry *entry, const char **at, struct error *err)
{
    static const char *const keys[] = {"template", "mounts", "net"};
    if (member_bool(entry->spec, *at = "sandbox", &entry->is_sandboxed, err) < 0)
        return -1;
    if (!entry->is_sandboxed && !entry->is_from_file)
        return invalid(err, "only the file can run a server outside a sandbox");
    for (size_t i = 0; !entry->is_sandboxed && i < COUNT(keys); i++)
        if (json_object_get(entry->spec, *at = keys[i]))
            return invalid(err, "\"%s\" needs a sandbox, and \"sandbox\" is false", *at);

    json_t *mounts = NULL;
    *at = "template";
    if (read_template(entry, err) < 0 ||
        member_strings(entry->spec, *at = "mounts", JSON_ARRAY, &mounts, err) < 0)
        return -1;
    entry->mounts = json_array();
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (read_mount(json_string_value(json_array_get(mounts, i)), entry->mounts, err) < 0)
            return -1;
    *at = "net";
    return read_net(entry, err);
}

static int read_stdio(const struct reading *reading, struct error *err)
{
    struct entry *entry = reading->entry;
    const char **at = reading->blame;
    if (need_str(entry->spec, *at = "command", &entry->command, err) < 0)
        return -1;
    if (!*entry->command)
        return invalid(err, "\"command\" is empty");
    if (member_strings(entry->spec, *at = "args", JSON_ARRAY, &entry->args, err) < 0 ||
        member_str(entry->spec, *at = "cwd", &entry->cwd, err) < 0 ||
        member_strings(entry->spec, *at = "env", JSON_OBJECT, &entry->env, err) < 0 ||
        process_check_env(entry->env, err) < 0)
        return -1;
    return read_sandbox(entry, at, err);
}

static int read_transport(struct entry *entry, const char **at, struct error *err)
{
    static const char *const http_names[] = {"http", "streamable-http", "streamableHttp",
                                             "streamable_http", NULL};
    const char *name = json_object_get(entry->spec, "command") ? "stdio" : "http";
    *at = json_object_get(entry->spec, "transport") ? "transport" : "type";
    if (member_str(entry->spec, *at, &name, err) < 0)
        return -1;
    if (text_equal(name, "sse"))
        return invalid(err, "the old SSE transport is not supported: give the server's Streamable "
                            "HTTP address, which often ends in /mcp, with \"type\": \"http\"");
    entry->is_stdio = text_equal(name, "stdio");
    return entry->is_stdio || is_among(name, http_names)
               ? 0
               : invalid(err, "\"%s\" must be http or stdio", *at);
}

static int check_keys(const struct reading *reading, struct error *err)
{
    static const char *const common[] = {"transport", "type",    "auth", "timeoutMs",
                                         "disabled",  "tenants", NULL};
    static const char *const http[] = {"url", "headers", NULL};
    static const char *const stdio[] = {"command",  "args",   "env", "cwd", "sandbox",
                                        "template", "mounts", "net", NULL};
    bool is_stdio = reading->entry->is_stdio;
    const char *key = *reading->blame = stray_key(reading->given, common, is_stdio ? stdio : http);
    if (key && is_among(key, is_stdio ? http : stdio))
        return invalid(err, "\"%s\" is only for %s", key,
                       is_stdio ? "an HTTP server" : "a stdio server, which has a \"command\"");
    return key ? invalid(err, "there is no key \"%.100s\": leave it out", key) : 0;
}

static int read_tenants(struct entry *entry, struct error *err)
{
    json_t *given = json_object_get(entry->spec, "tenants");
    if (json_is_string(given) && text_equal(json_string_value(given), "*"))
        entry->tenants = given;
    else if (member_strings(entry->spec, "tenants", JSON_ARRAY, &entry->tenants, err) < 0)
        return invalid(err, "\"tenants\" must be an array of names, or \"*\"");
    if (json_lists(entry->tenants, "*"))
        return invalid(err, "for every tenant, write \"tenants\": \"*\", with no array");
    return 0;
}

static int read_name(const char *name, struct entry *entry, struct error *err)
{
    static const char *const reserved[] = {"hutch",    "app",      "caller", "search",
                                           "describe", "executor", NULL};
    if (!*name || !text_format(entry->name, sizeof entry->name, "%s", name))
        return invalid(err, "a name has from 1 to %d bytes", SERVER_NAME_MAX);
    if (strchr(name, '.'))
        return invalid(err, "a name has no dot, since scripts call tools.<server>.<tool>");
    return is_among(name, reserved) ? invalid(err, "that name is reserved: choose another") : 0;
}

static int read_all(const char *name, const struct reading *reading, struct error *err)
{
    struct entry *entry = reading->entry;
    const char **at = reading->blame;
    if (read_name(name, entry, err) < 0)
        return -1;
    if (!json_is_object(reading->given))
        return invalid(err, "it must be an object, with a \"url\" or a \"command\"");
    if (!(entry->spec = json_deep_copy(reading->given)) || !(entry->secrets = json_array()))
        return error_no_memory(err);

    if ((entry->is_from_file && expand_variables(entry->spec, entry->secrets, err) < 0) ||
        read_transport(entry, at, err) < 0 || check_keys(reading, err) < 0 ||
        member_bool(entry->spec, *at = "disabled", &entry->is_disabled, err) < 0 ||
        member_int(entry->spec, *at = "timeoutMs", 1, LONGEST_TIMEOUT_MS, &entry->timeout_ms, err) <
            0)
        return -1;
    *at = "tenants";
    if (read_tenants(entry, err) < 0 ||
        (entry->is_stdio ? read_stdio : read_http)(reading, err) < 0 || read_auth(reading, err) < 0)
        return -1;
    secrets_gather(entry->spec, entry->secrets);
    return 0;
}

struct entry *entry_read(const char *name, json_t *given, bool is_from_file, const char *blame[2],
                         struct error *err)
{
    blame[0] = blame[1] = NULL;
    auto_entry struct entry *entry = malloc(sizeof *entry);
    if (!entry) {
        error_no_memory(err);
        return NULL;
    }
    *entry = (struct entry){.references = 1,
                            .is_from_file = is_from_file,
                            .timeout_ms = USUAL_TIMEOUT_MS,
                            .template_name = BASE_TEMPLATE,
                            .is_sandboxed = true};
    return read_all(name, &(struct reading){entry, given, blame}, err) < 0 ? NULL : TAKE(entry);
}

struct entry *entry_retain(struct entry *entry)
{
    entry->references++;
    return entry;
}

void entry_release(struct entry *entry)
{
    if (--entry->references > 0)
        return;
    json_decref(entry->spec);
    json_decref(entry->secrets);
    json_decref(entry->mounts);
    release_policy(&entry->policy);
    url_free(&entry->url);
    url_free(&entry->auth.token_url);
    free(entry);
}

bool entry_admits(const struct entry *entry, int64_t tenant)
{
    if (!entry->tenants)
        return store_tenant_is(tenant, DEFAULT_TENANT);
    for (size_t i = 0; i < json_array_size(entry->tenants); i++)
        if (store_tenant_is(tenant, json_string_value(json_array_get(entry->tenants, i))))
            return true;
    return json_is_string(entry->tenants);
}
