#include "sandbox/shared.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "sandbox/mount.h"
#include "sandbox/permit.h"
#include "sandbox/profile.h"
#include "sandbox/spares.h"
#include "store/images.h"
#include "store/volumes.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int shared_check(const struct sandbox_spec *spec, struct error *err)
{
    if (!spec->image && json_array_size(spec->mounts) == 0)
        return 0;

    HOLD(&lock);
    if (spec->image && store_check_image(spec->tenant, spec->image, err) < 0)
        return -1;
    struct mount mount;
    struct volume volume;
    for (size_t i = 0; mounts_get(spec->mounts, i, &mount); i++)
        if (mount.volume && store_find_volume(spec->tenant, mount.volume, NULL, &volume, err) < 0)
            return -1;
    return 0;
}

static bool uses(const struct sandbox_info *info, struct sandbox_status status, const void *id)
{
    bool found = info->spec.image && text_equal(info->spec.image, id);
    struct mount mount;
    for (size_t i = 0; mounts_get(info->spec.mounts, i, &mount); i++)
        found |= mount.volume && text_equal(mount.volume, id);
    return found && status.state != SANDBOX_ENDED;
}

static int check_unused(const char *id, struct error *err)
{
    auto_sandbox_list struct sandbox_list users = {0};
    const struct sandbox_search search = {
        .tenant = ANY_TENANT, .limit = 1, .wants = uses, .context = id, .unseen_too = true};
    if (sandbox_search(&search, &users, err) < 0)
        return -1;
    if (users.count == 0)
        return 0;
    const struct sandbox_info *user = sandbox_info(users.items[0]);
    if (user->spec.role != ROLE_TENANT)
        return error_set(err, ERROR_EXISTS, "a request or a build is using it: try again shortly");
    if (spec_is_hidden(&user->spec))
        return error_set(err, ERROR_EXISTS, "a sandbox of the operator's uses it: kill that first");
    return error_set(err, ERROR_EXISTS, "the sandbox %s uses it: kill that first", user->id);
}

void shared_remove_disk(const char *id)
{
    struct error err;
    spares_drop_image(id);
    if (profile_at(0)->remove(id, &err) < 0)
        log_warning("removing the disk %s, which the next start will sweep: %s", id, err.message);
}

int shared_retire(const char *id, int (*delete_row)(const char *id, struct error *err),
                  struct error *err)
{
    int deleted;
    {
        HOLD(&lock);
        deleted = check_unused(id, err) < 0 ? -1 : delete_row(id, err);
    }
    if (deleted > 0)
        shared_remove_disk(id);
    return deleted;
}
