#include "api/e2b/spec.h"

#include "api/e2b/mounts.h"
#include "egress/policy.h"

#include "base/text.h"
#include "sandbox/process.h"
#include "sandbox/profile.h"
#include "template/allowed.h"
#include "template/builtin.h"

#define METADATA_MAX (64 * KIB)
#define ENV_MAX (256 * KIB)
#define RETENTION_MAX_S ((int64_t)100 * 365 * 24 * 3600)

/* Every sandbox has a token, whatever "secure" says. "mcp" asks nothing of the server: the SDK
 * itself then starts a gateway in the sandbox, and says so if the template has none. */
static const char *const known[] = {
    "templateID",
    "timeout",
    "metadata",
    "envVars",
    "secure",
    "cpuCount",
    "memoryMB",
    "allow_internet_access",
    "autoPauseMemory",
    "autoResume",
    "autoPause",
    "pausedRetentionSeconds",
    "network",
    "mcp",
    "volumeMounts",
    "hostMounts",
    NULL,
};

static int read_map(const json_t *body, const char *name, size_t max_size, json_t **map,
                    struct error *err)
{
    if (member_strings(body, name, JSON_OBJECT, map, err) < 0)
        return -1;
    if (*map && json_dumpb(*map, NULL, 0, JSON_COMPACT) > max_size)
        return error_set(err, ERROR_INVALID, "\"%s\" is larger than %zu KiB", name, max_size / KIB);
    return 0;
}

/* Stock SDKs have no way to pass hutch's own options but as metadata. */
static int read_options(const json_t *body, const struct sandbox_limits *caps,
                        struct sandbox_spec *spec, struct error *err)
{
    static const char *const options[] = {"hutch.profile", "hutch.cpus", "hutch.memory_mb",
                                          "hutch.disk_mb"};
    const char *key;
    json_t *value;
    json_object_foreach (spec->metadata, key, value) {
        size_t i = 0;
        while (i < COUNT(options) && !text_equal(options[i], key))
            i++;
        if (i == COUNT(options) && text_after(key, "hutch."))
            return error_set(err, ERROR_INVALID,
                             "\"%s\" is not an option: there are hutch.cpus, hutch.memory_mb, "
                             "hutch.disk_mb and hutch.profile",
                             key);
    }

    struct sandbox_limits *limits = &spec->limits;
    if (member_int(spec->metadata, "hutch.cpus", 1, caps->cpus, &limits->cpus, err) < 0 ||
        member_int(spec->metadata, "hutch.memory_mb", MIN_MEMORY_MB, caps->memory_mb,
                   &limits->memory_mb, err) < 0 ||
        member_int(spec->metadata, "hutch.disk_mb", MIN_DISK_MB, caps->disk_mb, &limits->disk_mb,
                   err) < 0)
        return error_wrap(err, "a limit is outside the operator's caps");
    bool is_limited = json_object_get(spec->metadata, "hutch.cpus") ||
                      json_object_get(spec->metadata, "hutch.memory_mb") ||
                      json_is_number(json_object_get(body, "cpuCount")) ||
                      json_is_number(json_object_get(body, "memoryMB"));
    const struct profile *profile = profile_find(spec->profile, err);
    return profile ? profile_require(profile, is_limited ? FEATURE_LIMITS : 0, err) : -1;
}

int spec_read_retention(const json_t *body, int64_t *seconds, struct error *err)
{
    return member_int(body, "pausedRetentionSeconds", 1, RETENTION_MAX_S, seconds, err);
}

static int read_lifecycle(const struct request *req, struct sandbox_spec *spec, struct error *err)
{
    const json_t *body = req->body;
    json_t *auto_resume = NULL;
    bool pauses = false, with_memory = true;
    if (member_int(body, "timeout", 1, req->settings->max_lifetime_s, &spec->lifetime_s, err) < 0 ||
        member_bool(body, "autoPause", &pauses, err) < 0 ||
        member_bool(body, "autoPauseMemory", &with_memory, err) < 0 ||
        member_object(body, "autoResume", &auto_resume, err) < 0 ||
        member_bool(auto_resume, "enabled", &spec->wakes_on_traffic, err) < 0)
        return -1;
    if (!with_memory && (!pauses || spec->wakes_on_traffic))
        return error_set(
            err, ERROR_INVALID,
            "\"autoPauseMemory\": false needs \"autoPause\", and cannot go with \"autoResume\"");
    spec->at_deadline = !pauses ? SANDBOX_ENDED : with_memory ? SANDBOX_FROZEN : SANDBOX_STOPPED;
    return spec_read_retention(body, &spec->retention_s, err);
}

static int read_network(const json_t *body, struct sandbox_spec *spec, struct error *err)
{
    static const char *const options[] = {"allowPublicTraffic",
                                          "maskRequestHost",
                                          "exposeLocalhostPorts",
                                          "allowOut",
                                          "denyOut",
                                          "rules",
                                          "egressProxy",
                                          NULL};
    json_t *network = NULL;
    bool is_public = true, localhost_too = true;
    if (member_object(body, "network", &network, err) < 0)
        return -1;
    if (member_check_known(network, options, err) < 0 ||
        member_bool(network, "allowPublicTraffic", &is_public, err) < 0 ||
        member_bool(network, "exposeLocalhostPorts", &localhost_too, err) < 0 ||
        member_str(network, "maskRequestHost", &spec->host_mask, err) < 0)
        return error_wrap(err, "in \"network\"");
    spec->private_traffic = !is_public;

    if (!localhost_too)
        return error_set(err, ERROR_INVALID,
                         "\"exposeLocalhostPorts\" cannot be false here: make the ports private "
                         "with \"allowPublicTraffic\"");
    if (spec->host_mask &&
        !text_made_of(spec->host_mask, TEXT_LOWER TEXT_UPPER TEXT_DIGITS ".-_:[]${}", 255))
        return error_set(err, ERROR_INVALID,
                         "\"maskRequestHost\" must be a host, such as localhost:${PORT}");

    json_auto_t *outbound = network ? json_copy(network) : json_object();
    json_t *access = json_object_get(body, "allow_internet_access");
    if (!outbound || (access && json_object_set(outbound, "allow_internet_access", access) < 0))
        return error_no_memory(err);
    return (spec->policy = policy_read(outbound, err)) ? 0 : error_wrap(err, "in \"network\"");
}

/* The request's variables go over the template's. */
static int read_env(const json_t *body, struct sandbox_spec *spec, struct error *err)
{
    json_t *given = NULL;
    if (read_map(body, "envVars", ENV_MAX, &given, err) < 0 || process_check_env(given, err) < 0)
        return -1;
    if (given && spec->env && json_object_update_missing(given, spec->env) < 0)
        return error_no_memory(err);
    return read_map(body, "envVars", ENV_MAX, &spec->env, err);
}

void order_free(struct order *order)
{
    json_decref(order->spec.mounts);
    release_policy(&order->spec.policy);
    origin_free(&order->origin);
}

int spec_read(const struct request *req, struct order *order, struct error *err)
{
    struct sandbox_spec *spec = &order->spec;
    const struct snapshot *snapshot = &order->origin.snapshot;
    json_t *body = req->body;
    const struct sandbox_limits *caps = &req->settings->caps;
    const char *template_name = BASE_TEMPLATE;
    *spec = (struct sandbox_spec){
        .tenant = req->tenant,
        .limits = req->settings->defaults,
        .mounts = json_array(),
        .lifetime_s = req->settings->default_lifetime_s,
    };

    if (member_check_known(body, known, err) < 0 || read_lifecycle(req, spec, err) < 0 ||
        read_network(body, spec, err) < 0 ||
        member_str(body, "templateID", &template_name, err) < 0 ||
        read_map(body, "metadata", METADATA_MAX, &spec->metadata, err) < 0 ||
        member_str(spec->metadata, "hutch.profile", &spec->profile, err) < 0 ||
        allowed_to_apply(&req->key, template_name, spec, &order->origin, err) < 0 ||
        mounts_read(req, spec, err) < 0 ||
        member_int(body, "cpuCount", 1, caps->cpus, &spec->limits.cpus, err) < 0 ||
        member_int(body, "memoryMB", MIN_MEMORY_MB, caps->memory_mb, &spec->limits.memory_mb, err) <
            0 ||
        read_options(body, caps, spec, err) < 0)
        return -1;
    if (spec->source_disk && spec->limits.disk_mb < snapshot->spec.limits.disk_mb)
        return error_set(err, ERROR_INVALID,
                         "hutch.disk_mb cannot be less than the snapshot's, which is %jd",
                         (intmax_t)snapshot->spec.limits.disk_mb);
    return read_env(body, spec, err);
}
