#include "template/allowed.h"

#include "base/text.h"
#include "sandbox/permit.h"
#include "sandbox/profile.h"
#include "template/builtin.h"
#include "template/recipe.h"

int allowed_to_change(const struct key *key, const char *reference, struct error *err)
{
    if (!key->rights.templates[0])
        return 0;
    char name[TEMPLATE_NAME_SIZE + 1];
    struct template_row template;
    text_format(name, sizeof name, "%.*s", (int)strcspn(reference, ":"), reference);
    if (builtin_named(name))
        return key_require_template(key, name, err);
    if (store_find_template(key->tenant, name, &template, err) == 0)
        return key_require_template(key, template.name, err);
    return err->kind == ERROR_NOT_FOUND ? key_require_template(key, name, err) : -1;
}

/* Applying one may start a build or a download, so what can be refused beforehand is. */
static int check_wish(const struct key *key, const char *reference, const char *profile_name,
                      struct error *err)
{
    if (key_require(key, TO_SPAWN, err) < 0)
        return -1;
    const struct profile *profile = profile_find(profile_name, err);
    if (!profile)
        return -1;
    bool may_be_snapshot = !profile->apply_template && !builtin_named(reference);
    if ((profile_name || !may_be_snapshot) && permit_profile(key, profile_name, err) < 0)
        return -1;
    return builtin_named(reference) ? allowed_to_change(key, reference, err) : 0;
}

int allowed_to_apply(const struct key *key, const char *reference, struct sandbox_spec *spec,
                     struct origin *origin, struct error *err)
{
    spec->maker = key->id;
    if (check_wish(key, reference, spec->profile, err) < 0 ||
        template_apply(reference, spec, origin, err) < 0)
        return -1;
    return permit_spec(key, spec, err);
}

int allowed_to_displace(const struct key *key, const char *reference, struct error *err)
{
    auto_snapshot struct snapshot snapshot = {0};
    if (snapshot_find(key->tenant, reference, &snapshot, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    snapshot.spec.mounts = NULL; /* which are no part of it */
    return permit_spec(key, &snapshot.spec, err);
}

int allowed_to_follow(const struct key *key, const json_t *recipe, struct error *err)
{
    const char *source = recipe_template(recipe);
    if (permit_profile(key, NULL, err) < 0) /* on which builds run */
        return -1;
    return source ? allowed_to_change(key, source, err) : key_require_template(key, NULL, err);
}
