#include "warden/range.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/random.h"
#include "warden/rootless.h"
#include "warden/subids.h"

#define RANGE_COUNT 16382U

/* A claim is a symbolic link, which comes into being atomically with its owner's name in it. */
#define CLAIMS(warden) ((warden)->is_rootless ? ROOTLESS_OWNERS : SHARED_DIR "/ranges")
#define CLAIM(warden, first_id) SHORT_PATH("%s/%u", CLAIMS(warden), first_id)
#define CLAIMANT(warden, record) SHORT_PATH("%s/%s", (warden)->instance, (record)->id)

int range_claim(const struct warden *warden, struct record *record, struct error *err)
{
    uint32_t start;
    random_bytes(&start, sizeof start);
    for (uint32_t step = 0; step < RANGE_COUNT; step++) {
        struct stat status;
        uid_t index = (start % RANGE_COUNT + step) % RANGE_COUNT;
        uid_t first_id =
            warden->is_rootless ? ROOTLESS_FIRST_ID + index : RANGE_FIRST_ID + index * RANGE_SIZE;
        if (lstat(CLAIM(warden, first_id), &status) == 0 ||
            (!warden->is_rootless && subids_are_delegated(first_id)))
            continue;

        record->first_id = first_id;
        if (record_save(warden, record, err) < 0)
            return -1;
        if (symlink(CLAIMANT(warden, record), CLAIM(warden, first_id)) == 0)
            return 0;
        if (errno != EEXIST)
            return error_system(err, "claiming user ids in %s", CLAIMS(warden));
    }
    return error_set(err, ERROR_UNAVAILABLE, "every range of user ids is taken");
}

void range_release(const struct warden *warden, const struct record *record)
{
    struct short_path claimant = {0};
    if (readlink(CLAIM(warden, record->first_id), claimant.text, sizeof claimant.text - 1) > 0 &&
        text_equal(claimant.text, CLAIMANT(warden, record)))
        unlink(CLAIM(warden, record->first_id));
}

static __attribute__((no_sanitize_address)) int exit_at_once(void *unused)
{
    return 0;
}

static int write_map(pid_t holder, const char *file, struct id_map map, struct error *err)
{
    return file_set(AT_FDCWD, SHORT_PATH("/proc/%d/%s", holder, file), err, "%u %u %u", map.inside,
                    map.outside, map.count);
}

int range_map(uid_t owner, struct id_map users, struct id_map groups, struct error *err)
{
    /* A namespace is made with a process, and lasts while that is a zombie. Its owner is whoever
     * made it, and inotify and the like are counted by owner: so not root, for all to share. */
    static _Alignas(16) char stack[16 * KIB];
    if (seteuid(owner) < 0)
        return error_system(err, "taking the sandbox's user id");
    pid_t holder = clone(exit_at_once, stack + sizeof stack,
                         CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    if (seteuid(0) < 0 || holder < 0)
        return error_system(err, "making a user namespace");

    int namespace = -1;
    if (write_map(holder, "uid_map", users, err) == 0 &&
        write_map(holder, "gid_map", groups, err) == 0 &&
        (namespace = open(SHORT_PATH("/proc/%d/ns/user", holder), O_RDONLY | O_CLOEXEC)) < 0)
        (void)error_system(err, "opening the user namespace");
    waitpid(holder, NULL, 0);
    return namespace;
}
