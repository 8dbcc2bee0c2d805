/* The ways of isolating a sandbox that work now. */
#include "api/services.h"
#include "sandbox/permit.h"
#include "sandbox/profile.h"

static json_t *describe(const struct profile *profile)
{
    json_t *supports = json_object();
    for (const struct feature_name *each = feature_names; each->name; each++)
        json_object_set_new(supports, each->name, json_boolean(profile->features & each->feature));
    return json_pack("{ss ss ss sb sb so so*}", "name", profile->name, "label", profile->label,
                     "description", profile->description, "remote", profile->is_remote, "isolated",
                     !profile->lacks_isolation, "supports", supports, "weaknesses",
                     json_deep_copy(profile->weaknesses));
}

static int list(struct request *req, struct error *err)
{
    json_t *found = json_array();
    for (size_t i = 0; profile_at(i); i++)
        if (permit_profile(&req->key, profile_at(i)->name, err) == 0 &&
            (!profile_at(i)->check_tenant || profile_at(i)->check_tenant(req->tenant, err) == 0) &&
            profile_check_works(profile_at(i), err) == 0)
            json_array_append_new(found, describe(profile_at(i)));
    return reply_json(req, 200, found);
}

static const struct route routes[] = {
    {"GET", "/v1/profiles", NEEDS_KEY, TO_READ, list},
    {0},
};

const struct service v1_profiles_service = {routes, refuse_plainly};
