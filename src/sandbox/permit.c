#include "sandbox/permit.h"

#include "base/text.h"
#include "sandbox/mount.h"
#include "sandbox/profile.h"

#define OPERATOR_HINT " (`hutch env --operator` prints it)"

bool spec_needs_operator(const struct sandbox_spec *spec)
{
    const struct profile *profile = profile_find(spec->profile, &(struct error){0});
    return !profile || profile->needs_operator || mounts_have_folder(spec->mounts);
}

/* A profile that has been turned off does not take its sandboxes' history from their tenants. */
bool spec_is_hidden(const struct sandbox_spec *spec)
{
    const struct profile *profile = profile_find(spec->profile, &(struct error){0});
    return (profile && profile->needs_operator) || mounts_have_folder(spec->mounts);
}

bool permit_sight(const struct key *key, const struct sandbox_spec *spec)
{
    return key->is_operator || !spec_is_hidden(spec);
}

struct sandbox *permit_find(const struct key *key, const char *id, struct error *err)
{
    auto_sandbox struct sandbox *box = sandbox_find(key->tenant, id, err);
    if (box && permit_sight(key, &sandbox_info(box)->spec))
        return TAKE(box);
    sandbox_not_found(id, err);
    return NULL;
}

const char *spec_root_template(const struct sandbox_spec *spec)
{
    return spec->root_template ? spec->root_template
           : spec->alias       ? spec->alias
                               : spec->template_name;
}

int permit_profile(const struct key *key, const char *name, struct error *err)
{
    const struct profile *profile = profile_find(name, err);
    if (!profile)
        return -1;
    if (profile->needs_operator && !key->is_operator)
        return error_set(err, ERROR_FORBIDDEN,
                         "only the operator's key may use the profile %s" OPERATOR_HINT,
                         profile->name);
    return key_require_profile(key, profile->name, err);
}

int permit_spec(const struct key *key, const struct sandbox_spec *spec, struct error *err)
{
    if (mounts_have_folder(spec->mounts) && !key->is_operator)
        return error_set(
            err, ERROR_FORBIDDEN,
            "only the operator's key may use a sandbox with a folder of the host's" OPERATOR_HINT);
    return permit_profile(key, spec->profile, err) < 0
               ? -1
               : key_require_template(key, spec_root_template(spec), err);
}

int permit_control(const struct key *key, const struct sandbox *box, struct error *err)
{
    const struct sandbox_info *info = sandbox_info(box);
    if (key_require(key, TO_CONTROL, err) < 0 || permit_spec(key, &info->spec, err) < 0)
        return -1;
    if (key_holds(key, TO_MANAGE) || (info->spec.maker && text_equal(info->spec.maker, key->id)))
        return 0;
    return error_set(err, ERROR_FORBIDDEN,
                     "another key made the sandbox %s, and the key \"%s\" does not hold manage",
                     info->id, key->name);
}
