#include "sandbox/profiles/e2b/e2b.h"

#include "base/text.h"
#include "sandbox/profiles/e2b/envd.h"
#include "sandbox/profiles/e2b/keeper.h"
#include "sandbox/profiles/e2b/line.h"
#include "store/remotes.h"
#include "store/tenants.h"

#define PROBE_MS 5000
#define EVERYWHERE "0.0.0.0/0"

static const struct e2b_settings *settings;
static struct profile e2b;

static int probe(struct error *err)
{
    return service_call(
        (struct service_call){"GET", "/v2/sandboxes?limit=1", NULL, .timeout_ms = PROBE_MS}, NULL,
        err);
}

static int check_tenant(int64_t tenant, struct error *err)
{
    bool is_named = !settings->tenants && store_tenant_is(tenant, "default");
    for (size_t i = 0; i < json_array_size(settings->tenants); i++)
        is_named |=
            store_tenant_is(tenant, json_string_value(json_array_get(settings->tenants, i)));
    return is_named ? 0
                    : error_set(err, ERROR_FORBIDDEN,
                                "this tenant may not use the profile e2b: the operator can add it "
                                "to e2b.tenants");
}

static int check_spec(const struct sandbox_spec *spec, struct error *err)
{
    return json_object_get(spec->metadata, "hutch.disk_mb")
               ? error_set(err, ERROR_INVALID,
                           "the profile e2b cannot honour hutch.disk_mb: its template decides that")
               : 0;
}

/* Only the service knows whether it has the template. */
static int apply_template(const char *name, struct sandbox_spec *spec, struct error *err)
{
    if (!text_made_of(name, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-_.:/", 255))
        return error_set(err, ERROR_INVALID, "\"%.100s\" cannot be the name of a template", name);
    spec->template_name = name;
    spec->layer = "";
    return 0;
}

static json_t *write_ranges(const json_t *given)
{
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *entry = json_string_value(json_array_get(given, i));
        json_array_append_new(list, json_string(text_equal(entry, "*") ? EVERYWHERE : entry));
    }
    return list;
}

/* Here an allow list alone closes the rest, where E2B needs that spelt out. */
static json_t *write_network(const struct policy *policy)
{
    if (!e2b.has_network)
        return json_pack("{s[s]}", "denyOut", EVERYWHERE);
    json_auto_t *given = policy_write(policy);
    json_t *allowed = write_ranges(json_object_get(given, "allowOut"));
    bool is_closed = policy_judge(policy, NULL, NULL) == VERDICT_DENIED;
    if (json_array_size(allowed) == 0)
        json_decref(TAKE(allowed));
    return json_pack("{so* so sO*}", "allowOut", allowed, "denyOut",
                     is_closed ? json_pack("[s]", EVERYWHERE)
                               : write_ranges(json_object_get(given, "denyOut")),
                     "egressProxy", json_object_get(given, "egressProxy"));
}

/* It pauses there at its timeout, so that an outage of ours loses nothing. Its ports are private
 * there, so that the only way to them is through this server and its rules. */
static int create(const struct sandbox_info *info, struct remote *remote, struct error *err)
{
    json_auto_t *made = NULL, *network = write_network(info->spec.policy);
    if (json_object_set_new(network, "allowPublicTraffic", json_false()) < 0)
        return error_no_memory(err);
    json_t *body = json_pack("{ss sI sb sb so sO}", "templateID", info->spec.template_name,
                             "timeout", service_timeout_s(), "autoPause", true, "secure", true,
                             "metadata", service_tags(info->id), "network", network);
    return service_call((struct service_call){"POST", "/sandboxes", body, .timeout_ms = SLOW_MS},
                        &made, err) < 0
               ? -1
               : remote_save(info->id, made, remote, err);
}

/* Takes `body`. */
static int ask(const char *id, const char *method, const char *path, json_t *body,
               struct error *err)
{
    struct remote remote;
    if (remote_load(id, &remote, err) == 0)
        return service_call_about(remote.remote_id,
                                  (struct service_call){method, path, body, .timeout_ms = SLOW_MS},
                                  NULL, err);
    json_decref(body);
    return -1;
}

static int set_policy(const char *id, const struct policy *policy, struct error *err)
{
    return ask(id, "PUT", "/network", write_network(policy), err);
}

/* It may have been made while sandboxes had a network. */
static int close_network_if_off(const char *id, struct error *err)
{
    return e2b.has_network || set_policy(id, NULL, err) == 0
               ? 0
               : error_wrap(err, "denying the network to sandbox %s", id);
}

/* `memory` is sent only when it is false, for services from before there was a choice. */
static int resume(const char *id, bool with_memory, struct error *err)
{
    json_t *body = json_pack("{sI so*}", "timeout", service_timeout_s(), "memory",
                             with_memory ? NULL : json_false());
    return ask(id, "POST", "/connect", body, err) < 0 ? -1 : close_network_if_off(id, err);
}

static int pause_there(const char *id, bool with_memory, struct error *err)
{
    json_t *body = json_pack("{so*}", "memory", with_memory ? NULL : json_false());
    return ask(id, "POST", "/pause", body, err) < 0 && err->kind != ERROR_EXISTS ? -1 : 0;
}

static int freeze(const char *id, struct error *err)
{
    return pause_there(id, true, err);
}

static int stop(const char *id, struct error *err)
{
    return pause_there(id, false, err);
}

static int thaw(const char *id, struct error *err)
{
    return resume(id, true, err);
}

/* It is stopped first in case it runs there, which a resume would leave as it is. */
static int start(const struct sandbox_info *info, bool has_disk, struct capture *capture,
                 struct error *err)
{
    struct remote remote;
    if (has_disk ? stop(info->id, err) < 0 || resume(info->id, false, err) < 0 ||
                       remote_load(info->id, &remote, err) < 0
                 : create(info, &remote, err) < 0)
        return -1;
    return line_ensure_guest(&remote, !has_disk, err) < 0 ? -1 : keeper_exit_fd(err);
}

static json_t *ask_defaults(const char *id, struct error *err)
{
    static const char *const sizes[][2] = {
        {"cpuCount", "cpus"}, {"memoryMB", "memory_mb"}, {"diskSizeMB", "disk_mb"}};
    struct remote remote;
    json_auto_t *detail = NULL, *limits = json_object();
    if (remote_load(id, &remote, err) < 0 ||
        service_call_about(remote.remote_id,
                           (struct service_call){"GET", "", NULL, .timeout_ms = QUICK_MS}, &detail,
                           err) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        json_int_t size = json_integer_value(json_object_get(detail, sizes[i][0]));
        if (size > 0 && size <= INT32_MAX)
            json_object_set_new(limits, sizes[i][1], json_integer(size));
    }
    json_t *defaults = envd_ask_defaults(&remote, err);
    json_object_set(defaults, "limits", limits);
    return defaults;
}

/* Once it is forgotten it is an orphan, which the keeper removes if this could not. */
static int remove_sandbox(const char *id, struct error *err)
{
    struct remote remote;
    if (remote_load(id, &remote, err) < 0)
        return err->kind == ERROR_NOT_RUNNING ? 0 : -1;
    struct error unforgotten; /* the next server prunes it */
    (void)store_forget_remote(id, &unforgotten);
    if (service_call_about(remote.remote_id,
                           (struct service_call){"DELETE", "", NULL, .timeout_ms = QUICK_MS}, NULL,
                           err) == 0 ||
        err->kind == ERROR_NOT_FOUND)
        return 0;
    err->kind = ERROR_UNAVAILABLE;
    return error_wrap(err, "it has ended here, and will be removed there when that is possible");
}

static bool runs_there(const struct sandbox_info *info, struct sandbox_status status,
                       const void *unused)
{
    return status.state == SANDBOX_RUNNING && text_equal(info->spec.profile, e2b.name);
}

/* All are adopted first, so that a failure, which has this called again, holds up no deadline. */
static int survey(survey_visitor *visit, const void *context, struct error *err)
{
    auto_sandbox_list struct sandbox_list running = {0};
    const struct sandbox_search search = {ANY_TENANT, .limit = SIZE_MAX, .wants = runs_there,
                                          .unseen_too = true};
    if (keeper_survey(visit, context, err) < 0 || sandbox_search(&search, &running, err) < 0)
        return -1;
    int result = 0;
    for (size_t i = 0; i < running.count; i++) {
        struct error failure;
        if (close_network_if_off(sandbox_info(running.items[i])->id, &failure) < 0) {
            *err = failure;
            result = -1;
        }
    }
    return result;
}

static struct profile e2b = {
    .name = "e2b",
    .label = "Remote sandbox",
    .description = "Runs on another service that speaks E2B's API, and is isolated by that.",
    .features = FEATURE_PAUSE | FEATURE_STOP | FEATURE_POLICY | FEATURE_USERS,
    .is_remote = true,
    .probe = probe,
    .check_tenant = check_tenant,
    .check_spec = check_spec,
    .apply_template = apply_template,
    .start = start,
    .ask_defaults = ask_defaults,
    .set_policy = set_policy,
    .connect = line_connect,
    .freeze = freeze,
    .stop = stop,
    .thaw = thaw,
    .remove = remove_sandbox,
    .survey = survey,
};

int e2b_prepare(const struct e2b_settings *given, bool has_network, struct error *err)
{
    settings = given;
    if (!(*given->api_url || *given->sandbox_url || *given->domain || *given->api_key ||
          *given->api_key_file || *given->api_key_env || given->tenants))
        return 0;
    e2b.has_network = has_network;
    line_prepare();
    return service_prepare(given, err) < 0 ? -1 : envd_prepare(err);
}

void e2b_offer(void)
{
    if (*settings->api_url)
        profile_add(&e2b);
}
