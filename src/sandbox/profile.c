#include "sandbox/profile.h"

#include "base/text.h"
#include "sandbox/mount.h"

#include <stdatomic.h>

static const struct profile *profiles[8];
static atomic_bool awaited[COUNT(profiles)];
static size_t profile_count;

const struct feature_name feature_names[] = {
    {FEATURE_PAUSE, "pause", "pause a sandbox with its processes"},
    {FEATURE_STOP, "stop", "pause a sandbox with only its files"},
    {FEATURE_COPY, "fork", "fork a sandbox, or take or use a snapshot"},
    {FEATURE_TEMPLATES, "templates", "use a template that was built here"},
    {FEATURE_VOLUMES, "volumes", "mount a volume"},
    {FEATURE_FOLDERS, "folders", "mount a folder of the host's"},
    {FEATURE_POLICY, "network_policy", "keep a sandbox to a network policy"},
    {FEATURE_SECRETS, "secrets", "add secrets to a sandbox's requests"},
    {FEATURE_SKILLS, "skills", "hold skills"},
    {FEATURE_LIMITS, "limits", "limit a sandbox's CPUs, memory or processes"},
    {FEATURE_METRICS, "metrics", "measure a sandbox"},
    {FEATURE_USERS, "users", "run commands as another user"},
    {0},
};

void profile_add(const struct profile *profile)
{
    profiles[profile_count++] = profile;
}

const struct profile *profile_at(size_t index)
{
    return index < profile_count ? profiles[index] : NULL;
}

const struct profile *profile_find(const char *name, struct error *err)
{
    auto_buf struct buf names = BUF(KIB);
    for (size_t i = 0; i < profile_count; i++) {
        if (!name || text_equal(profiles[i]->name, name))
            return profiles[i];
        if (!profiles[i]->needs_operator)
            buf_printf(&names, "%s%s", i ? ", " : "", profiles[i]->name);
    }
    error_fill(err, ERROR_INVALID, "there is no profile \"%s\": this server has %s", name,
               buf_str(&names));
    return NULL;
}

bool profile_lacks_isolation(const char *name)
{
    const struct profile *profile = profile_find(name, &(struct error){0});
    return profile && profile->lacks_isolation;
}

static atomic_bool *awaited_flag(const struct profile *profile)
{
    size_t i = 0;
    while (profiles[i] != profile)
        i++;
    return &awaited[i];
}

void profile_set_awaited(const struct profile *profile, bool is_awaited)
{
    *awaited_flag(profile) = is_awaited;
}

int profile_check_works(const struct profile *profile, struct error *err)
{
    if (profile->probe && profile->probe(err) < 0)
        err->kind = ERROR_INVALID;
    else if (*awaited_flag(profile))
        error_fill(err, ERROR_INVALID, "its sandboxes have yet to be found");
    else
        return 0;
    return error_wrap(err, "the profile %s does not work now", profile->name);
}

int profile_require(const struct profile *profile, unsigned features, struct error *err)
{
    for (const struct feature_name *each = feature_names; each->name; each++)
        if (features & each->feature & ~profile->features)
            return error_set(err, ERROR_INVALID, "the profile %s cannot %s%s", profile->name,
                             each->verb, profile->weaknesses ? " here: see `hutch doctor`" : "");
    return 0;
}

int profile_check_spec(const struct profile *profile, const struct sandbox_spec *spec,
                       struct error *err)
{
    if (profile->check_tenant && profile->check_tenant(spec->tenant, err) < 0)
        return -1;
    unsigned needed = (spec->source_disk ? FEATURE_COPY : 0) |
                      (spec->image ? FEATURE_TEMPLATES : 0) |
                      (spec->at_deadline == SANDBOX_FROZEN ? FEATURE_PAUSE : 0) |
                      (spec->at_deadline == SANDBOX_STOPPED ? FEATURE_STOP : 0);
    struct mount mount;
    for (size_t i = 0; mounts_get(spec->mounts, i, &mount); i++)
        needed |= mount.volume ? FEATURE_VOLUMES : FEATURE_FOLDERS;
    if (profile_require(profile, needed, err) < 0 || profile_check_works(profile, err) < 0)
        return -1;
    return profile->check_spec ? profile->check_spec(spec, err) : 0;
}
