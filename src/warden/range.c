#include "warden/range.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/random.h"

/* Above what LXD and shadow hand out by default, and below 2^31, where ids start to be misread. */
#define FIRST_ID 0x40000000U
#define RANGE_COUNT 16382U

/* A claim is a symbolic link, which comes into being atomically with its owner's name in it. */
#define CLAIM(first_id) SHORT_PATH(SHARED_DIR "/ranges/%u", first_id)
#define CLAIMANT(warden, record) SHORT_PATH("%s/%s", (warden)->instance, (record)->id)

static bool delegated_in(const char *path, uid_t first_id)
{
    auto_file FILE *table = fopen(path, "re");
    auto_free char *line = NULL;
    for (size_t size = 0; table && getline(&line, &size, table) > 0;) {
        char *rest = strchr(line, ':');
        if (!rest)
            continue;
        uint64_t start = strtoull(rest + 1, &rest, 0);
        uint64_t count = *rest == ':' ? strtoull(rest + 1, NULL, 0) : 0;
        if (start < first_id + RANGE_SIZE && first_id < start + count)
            return true;
    }
    return false;
}

int range_claim(const struct warden *warden, struct record *record, struct error *err)
{
    uint32_t start;
    random_bytes(&start, sizeof start);
    for (uint32_t step = 0; step < RANGE_COUNT; step++) {
        struct stat status;
        uid_t first_id = FIRST_ID + (start % RANGE_COUNT + step) % RANGE_COUNT * RANGE_SIZE;
        if (lstat(CLAIM(first_id), &status) == 0 || delegated_in("/etc/subuid", first_id) ||
            delegated_in("/etc/subgid", first_id))
            continue;

        record->first_id = first_id;
        if (record_save(warden, record, err) < 0)
            return -1;
        if (symlink(CLAIMANT(warden, record), CLAIM(first_id)) == 0)
            return 0;
        if (errno != EEXIST)
            return error_system(err, "claiming user ids in " SHARED_DIR);
    }
    return error_set(err, ERROR_UNAVAILABLE, "every range of user ids is taken");
}

void range_release(const struct warden *warden, const struct record *record)
{
    struct short_path claimant = {0};
    if (readlink(CLAIM(record->first_id), claimant.text, sizeof claimant.text - 1) > 0 &&
        text_equal(claimant.text, CLAIMANT(warden, record)))
        unlink(CLAIM(record->first_id));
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
