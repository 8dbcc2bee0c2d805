/* It polls. Unlike inotify, that follows the path wherever it leads, through replaced files and
 * moved links alike, and on any file system. */
#include "tools/upstream/watch.h"

#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "tools/upstream/catalog.h"
#include "tools/upstream/upstream.h"

#include <pwd.h>

#define POLL_MS 200

/* Differs whenever the file may. */
struct stamp {
    int64_t failure, device, inode, size, changed_s, changed_ns;
};

static struct stamp loaded;

static struct stamp stamp_of(const char *path)
{
    struct stat now;
    if (stat(path, &now) < 0)
        return (struct stamp){.failure = errno};
    return (struct stamp){0,           (int64_t)now.st_dev, (int64_t)now.st_ino,
                          now.st_size, now.st_ctim.tv_sec,  now.st_ctim.tv_nsec};
}

static bool same(struct stamp a, struct stamp b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static int explain_refusal(const char *path, struct error *err)
{
    struct passwd user, *found = NULL;
    char storage[4 * KIB];
    getpwuid_r(getuid(), &user, storage, sizeof storage, &found);
    return error_set(err, ERROR_FORBIDDEN,
                     "the gateway runs as the user %s, who may not read it: run `chgrp %u %s` and "
                     "`chmod 640` on it, and let that user into the folders above it",
                     found ? found->pw_name : "hutch", getgid(), path);
}

static int read_text(const char *path, struct buf *text, struct error *err)
{
    auto_free char *target = realpath(path, NULL);
    if (!target && errno == ENOENT) {
        log_warning("there is no %s, so no MCP servers come from it", path);
        buf_add_str(text, "{}");
        return 0;
    }
    struct stat status;
    if (!target || access(target, R_OK) < 0 || stat(target, &status) < 0)
        return errno == EACCES ? explain_refusal(path, err) : error_path(err, "opening it");
    return S_ISREG(status.st_mode) ? file_read(AT_FDCWD, target, text, err)
                                   : error_set(err, ERROR_INVALID, "it is not a regular file");
}

static int load(const char *path, struct error *err)
{
    auto_buf struct buf text = BUF(UPSTREAM_LIST_MAX);
    auto_set struct set set = {0};
    loaded = stamp_of(path);
    if (read_text(path, &text, err) < 0 ||
        set_read((struct span){buf_str(&text), text.len}, true, &set, err) < 0)
        return error_wrap(err, "%s", path);
    size_t count = set.count;
    catalog_replace(true, &set);
    log_info("loaded %s: %zu MCP server%s", path, count, count == 1 ? "" : "s");
    return 0;
}

/* A change is taken once it has stood for a whole round, when the editor should have finished. */
static void *watch(void *path)
{
    for (struct stamp before = loaded, now;; before = now) {
        struct error err;
        clock_sleep_ms(POLL_MS);
        now = stamp_of(path);
        if (same(now, before) && !same(now, loaded) && load(path, &err) < 0)
            log_error("%s; the earlier servers stay in use", err.message);
    }
    return NULL;
}

int watch_start(const char *path, struct error *err)
{
    return load(path, err) < 0 ? -1 : thread_start(watch, (void *)path, err);
}
