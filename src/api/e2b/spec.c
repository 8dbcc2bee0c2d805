#include "api/e2b/spec.h"

#include "base/text.h"
#include "sandbox/process.h"
#include "template/template.h"

#define METADATA_MAX (64 * KIB)
#define ENV_MAX (256 * KIB)

/* Every sandbox has a token, whatever "secure" says. */
static const char *const known[] = {
    "templateID",      "timeout",    "metadata", "envVars",
    "secure",          "cpuCount",   "memoryMB", "allow_internet_access",
    "autoPauseMemory", "autoResume", NULL,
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
static int read_options(const struct sandbox_limits *caps, struct sandbox_spec *spec,
                        struct error *err)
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
    return member_str(spec->metadata, "hutch.profile", &spec->profile, err);
}

/* SDKs send these even when they ask for nothing. */
static int check_lifecycle(const json_t *body, struct error *err)
{
    json_t *auto_resume = NULL;
    bool with_memory = true, resumes = false;
    if (member_bool(body, "autoPauseMemory", &with_memory, err) < 0 ||
        member_object(body, "autoResume", &auto_resume, err) < 0 ||
        member_bool(auto_resume, "enabled", &resumes, err) < 0)
        return -1;
    if (resumes || !with_memory)
        return error_set(err, ERROR_INVALID, "this server does not support \"%s\": leave it out",
                         resumes ? "autoResume" : "autoPauseMemory");
    return 0;
}

int spec_read(const struct request *req, struct sandbox_spec *spec, struct error *err)
{
    json_t *body = req->body;
    const struct sandbox_limits *caps = &req->settings->caps;
    const char *template_name = BASE_TEMPLATE;
    *spec = (struct sandbox_spec){
        .tenant = req->tenant, .limits = req->settings->defaults, .internet_access = true};

    if (member_check_known(body, known, err) < 0 || check_lifecycle(body, err) < 0 ||
        member_str(body, "templateID", &template_name, err) < 0 ||
        member_int(body, "cpuCount", 1, caps->cpus, &spec->limits.cpus, err) < 0 ||
        member_int(body, "memoryMB", MIN_MEMORY_MB, caps->memory_mb, &spec->limits.memory_mb, err) <
            0 ||
        member_bool(body, "allow_internet_access", &spec->internet_access, err) < 0 ||
        read_map(body, "metadata", METADATA_MAX, &spec->metadata, err) < 0 ||
        read_options(caps, spec, err) < 0 ||
        read_map(body, "envVars", ENV_MAX, &spec->env, err) < 0 ||
        process_check_env(spec->env, err) < 0)
        return -1;
    return template_apply(template_name, spec, err);
}
