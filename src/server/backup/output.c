#include "server/backup/output.h"

#include <libgen.h>
#include <limits.h>
#include <signal.h>

#include "base/file.h"
#include "base/text.h"

static char draft[PATH_MAX];

void output_discard(void)
{
    if (draft[0])
        unlink(draft);
}

static void discard_and_die(int number)
{
    output_discard();
    signal(number, SIG_DFL);
    raise(number);
}

static int name_is_taken(const char *path, struct error *err)
{
    return error_set(err, ERROR_EXISTS, "%s exists already: give the name of a new file", path);
}

/* The processes that we start get standard error in its place. */
static int take_standard_output(struct error *err)
{
    if (isatty(STDOUT_FILENO))
        return error_set(err, ERROR_INVALID, "standard output is a terminal: redirect it");
    auto_fd int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_system(err, "taking standard output");
    return fd_take(&fd);
}

int output_open(const char *path, struct error *err)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    struct stat status;
    if (!path)
        return take_standard_output(err);
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return error_set(err, ERROR_INVALID, "%s is a folder: name a new file in it", path);
    if (lstat(path, &status) == 0)
        return name_is_taken(path, err);

    errno = ENAMETOOLONG;
    int fd = text_format(draft, sizeof draft, "%s.partial-XXXXXX", path)
                 ? mkostemp(draft, O_CLOEXEC)
                 : -1;
    if (fd < 0) {
        draft[0] = '\0';
        return error_system(err, "making %s", path);
    }
    for (size_t i = 0; i < COUNT(endings); i++)
        if (signal(endings[i], discard_and_die) == SIG_IGN) /* as under nohup */
            signal(endings[i], SIG_IGN);
    return fd;
}

/* NFS has no such rename, and FAT no links. */
static int take_name(const char *path)
{
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EINVAL && link(draft, path) == 0 ? unlink(draft) : -1;
}

int output_keep(int fd, const char *path, struct error *err)
{
    if (fsync(fd) < 0 && (path || errno != EINVAL)) /* which a pipe gives */
        return error_system(err, "saving the backup");
    if (!path)
        return 0;
    if (take_name(path) < 0)
        return errno == EEXIST ? name_is_taken(path, err) : error_system(err, "naming %s", path);

    char copy[PATH_MAX];
    memcpy(copy, draft, sizeof copy);
    draft[0] = '\0';
    auto_fd int parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent >= 0 && fsync(parent) < 0 ? error_system(err, "saving %s", path) : 0;
}
