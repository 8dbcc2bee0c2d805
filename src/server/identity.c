#include "server/identity.h"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "wire/warden.h"

#define USUAL_USER "hutch"

static int find_own(const struct settings *settings, struct passwd *user, struct error *err)
{
    const struct passwd *named = settings->user[0] ? getpwnam(settings->user) : NULL;
    if (settings->user[0] && (!named || named->pw_uid != geteuid()))
        return error_set(err, ERROR_INVALID,
                         "the setting `user` needs root: without it the gateway runs as you");
    if (settings->pool_gb || settings->storage_driver == STORAGE_BTRFS)
        return error_set(err, ERROR_INVALID,
                         "%s needs root: without it sandboxes' disks are plain directories",
                         settings->pool_gb ? "storage.pool_gb" : "storage.driver \"btrfs\"");
    *user = (struct passwd){.pw_name = "who started it", .pw_uid = geteuid(), .pw_gid = getegid()};
    return 0;
}

int identity_find(const struct settings *settings, struct passwd *user, struct error *err)
{
    if (geteuid() != 0)
        return find_own(settings, user, err);

    const char *name = settings->user[0] ? settings->user : USUAL_USER;
    const struct passwd *found = getpwnam(name);
    if (!found)
        return error_set(
            err, ERROR_NOT_FOUND,
            "there is no user \"%s\" to run the gateway as: run scripts/setup, or name "
            "another in the setting `user`",
            name);
    if (found->pw_uid == 0 || found->pw_gid == 0)
        return error_set(err, ERROR_INVALID,
                         "the setting `user` must not name root, or a user of its group");
    *user =
        (struct passwd){.pw_name = (char *)name, .pw_uid = found->pw_uid, .pw_gid = found->pw_gid};
    return 0;
}

/* Leaving root also closes its memory to the user's other processes. Without root it must ask. */
int identity_assume(const struct passwd *user, struct state *state, struct error *err)
{
    gid_t groups[1];
    umask(077);
    fd_close(&state->dir);
    if (fchdir(state->data) < 0 ||
        (geteuid() == 0 && setgroups(docker_groups(groups), groups) < 0) ||
        setresgid(user->pw_gid, user->pw_gid, user->pw_gid) < 0 ||
        setresuid(user->pw_uid, user->pw_uid, user->pw_uid) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_system(err, "becoming the user %s", user->pw_name);
    return 0;
}
