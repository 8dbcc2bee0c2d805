#include "sandbox/skills.h"

#include "sandbox/registry.h"

int sandbox_protect_skills(struct sandbox *box, bool read_only, struct error *err)
{
    if (profile_require(box->profile, FEATURE_SKILLS, err) < 0)
        return -1;
    if (box->profile->protect_skills(box->info.id, read_only, err) == 0)
        return 0;
    return err->kind == ERROR_NOT_FOUND ? sandbox_not_running(err) : -1;
}
