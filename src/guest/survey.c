#include "guest/survey.h"

#include "base/file.h"
#include "base/text.h"

#include <search.h>
#include <sys/inotify.h>

#define EVENTS                                                                                     \
    (IN_CREATE | IN_DELETE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE | IN_EXCL_UNLINK)

struct directory {
    int watch; /* first, so that one alone serves as a key */
    char name[];
};

static int compare_watches(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

const char *survey_directory(const struct survey *survey, int watch)
{
    struct directory **slot = tfind(&watch, &survey->directories, compare_watches);
    return slot ? (*slot)->name : NULL;
}

void survey_forget(struct survey *survey, int watch)
{
    struct directory **slot = tfind(&watch, &survey->directories, compare_watches);
    struct directory *known = slot ? *slot : NULL;
    tdelete(&watch, &survey->directories, compare_watches);
    free(known);
}

/* One that has been moved keeps its watch, and gets its new name here. */
static void watch_directory(struct survey *survey, int dir, const char *name)
{
    int watch = inotify_add_watch(survey->watches, file_fd_path(dir, NULL).text, EVENTS);
    struct directory *made = watch < 0 ? NULL : malloc(sizeof *made + strlen(name) + 1);
    survey_forget(survey, watch);
    if (made) {
        made->watch = watch;
        memcpy(made->name, name, strlen(name) + 1);
    }
    survey->is_blind |= !made || !tsearch(made, &survey->directories, compare_watches);
} /* NOLINT(clang-analyzer-unix.Malloc) */

/* A change is reported only in the directory of the name that it was made through. */
static void watch_linked_file(struct survey *survey, int dir, const char *last)
{
    auto_fd int file = file_open_beneath(dir, last, O_PATH | O_NOFOLLOW, 0);
    survey->has_linked_change = true;
    survey->is_blind |= inotify_add_watch(survey->watches, file_fd_path(file, NULL).text,
                                          IN_MODIFY | IN_ATTRIB | IN_MASK_ADD) < 0;
}

/* Only this may pass for a file's being gone. After any other failure, it could still be there. */
static bool is_gone(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

int survey_open_root(struct survey *survey, struct error *err)
{
    struct stat status = {0};
    auto_fd int former = survey->root; /* while it is open, no other can get its inode's number */
    survey->root = path_open(AT_FDCWD, survey->job->path.text, O_PATH | O_DIRECTORY);
    if (survey->root < 0 ? !is_gone() : fstat(survey->root, &status) < 0)
        return error_path(err, "opening %s", survey->job->path.text);
    survey->is_blind |= former < 0 || status.st_ino != survey->root_inode;
    survey->root_inode = status.st_ino;
    return 0;
}

/* The stamp changes whenever a file does, or another takes its place: two that were written in one
 * tick of the clock differ only in their inodes. A directory has only its mode. */
static void put_status(struct frame_writer frame, const struct stat *status)
{
    const uint64_t parts[] = {status->st_ino,         status->st_size,
                              status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                              status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    uint64_t stamp = status->st_mode;
    for (size_t i = 0; i < COUNT(parts) && !S_ISDIR(status->st_mode); i++)
        stamp = (stamp ^ parts[i]) * 0x9e3779b97f4a7c15U;
    frame_put_int(frame, GUEST_MODE, status->st_mode);
    frame_put_int(frame, GUEST_SIZE, status->st_size);
    frame_put_int(frame, GUEST_CHANGED_MS,
                  status->st_ctim.tv_sec * 1000 + status->st_ctim.tv_nsec / 1000000);
    frame_put_int(frame, GUEST_STAMP, (int64_t)stamp);
}

/* Whether the first part of a path is the name of a directory that is skipped. */
static bool is_skipped(const struct survey *survey, const char *path)
{
    for (size_t i = 0; i < survey->skipped_count; i++)
        if (text_is_within(path, survey->skipped[i]))
            return true;
    return false;
}

static bool is_in_skipped(const struct survey *survey, const char *name)
{
    for (const char *next; (next = strchr(name + 1, '/')); name = next)
        if (is_skipped(survey, name + 1))
            return true;
    return false;
}

static bool is_reported(const struct survey *survey, const char *last, mode_t mode)
{
    return S_ISDIR(mode) ? !is_skipped(survey, last) : S_ISREG(mode) || S_ISLNK(mode);
}

static int report_entry(struct survey *survey, int dir, struct path *name, struct error *err);

/* It is watched before it is listed, so nothing falls between the two. */
static int report_contents(struct survey *survey, int dir, struct path *name, struct error *err)
{
    watch_directory(survey, dir, name->text);
    auto_dir DIR *listing = file_list(dir);
    if (!listing)
        return is_gone() ? 0 : error_path(err, "listing %s", name->text);

    size_t len = strlen(name->text);
    for (const char *entry; errno = 0, (entry = file_next_name(listing));) {
        bool fits = text_format(name->text + len, sizeof name->text - len, "/%s", entry);
        if (fits && report_entry(survey, dir, name, err) < 0)
            return -1;
    }
    name->text[len] = '\0';
    return errno == 0 || is_gone() ? 0 : error_path(err, "listing %s", name->text);
}

static int report_entry(struct survey *survey, int dir, struct path *name, struct error *err)
{
    struct stat status;
    const char *last = path_name(name);
    if (fstatat(dir, last, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return is_gone() ? 0 : error_path(err, "examining %s", name->text);
    if (!is_reported(survey, last, status.st_mode))
        return 0;
    if (S_ISREG(status.st_mode) && status.st_nlink > 1)
        watch_linked_file(survey, dir, last);

    struct frame_writer found = frame_begin(&survey->job->gateway->out, GUEST_FOUND);
    frame_put_str(found, GUEST_NAME, name->text);
    put_status(found, &status);
    if (job_send_some(survey->job, err) < 0)
        return -1;
    if (!S_ISDIR(status.st_mode))
        return 0;

    auto_fd int child = file_open_beneath(dir, last, O_PATH | O_DIRECTORY, 0);
    if (child < 0)
        return is_gone() ? 0 : error_path(err, "opening %s", name->text);
    return report_contents(survey, child, name, err);
}

int survey_report(struct survey *survey, const char *given, struct error *err)
{
    struct path name;
    char above[PATH_MAX];
    text_format(name.text, sizeof name.text, "%s", given);
    frame_put_str(frame_begin(&survey->job->gateway->out, GUEST_SCOPE), GUEST_NAME, given);
    if (survey->root < 0 || (*given && is_in_skipped(survey, given)))
        return 0;
    if (!*given)
        return report_contents(survey, survey->root, &name, err);

    text_format(above, sizeof above, ".%.*s", (int)(strrchr(given, '/') - given), given);
    auto_fd int dir = file_open_beneath(survey->root, above, O_PATH | O_DIRECTORY, 0);
    if (dir < 0)
        return is_gone() ? job_send_some(survey->job, err) : error_path(err, "opening %s", above);
    return report_entry(survey, dir, &name, err);
}

/* No more is sent than was there at first, so a file that keeps growing has an end. */
static int send_one(struct job *job, int root, const char *name, struct error *err)
{
    static char bytes[FRAME_CHUNK];
    struct buf *out = &job->gateway->out;
    struct stat status = {0};
    auto_fd int entry = file_open_beneath(root, name + 1, O_PATH | O_NOFOLLOW, 0);
    if (entry < 0 ? !is_gone() : fstat(entry, &status) < 0)
        return error_path(err, "opening %s", name);
    auto_fd int fd =
        S_ISREG(status.st_mode) ? open(file_fd_path(entry, NULL).text, O_RDONLY | O_NONBLOCK) : -1;
    if (fd < 0 && S_ISREG(status.st_mode))
        return error_path(err, "opening %s", name);
    put_status(frame_begin(out, GUEST_CONTENT), &status);

    ssize_t len = S_ISLNK(status.st_mode) ? readlinkat(entry, "", bytes, sizeof bytes) : 0;
    if (len > 0)
        frame_put(frame_begin(out, FRAME_DATA), FIELD_BYTES, bytes, (size_t)len);
    for (off_t left = fd < 0 ? 0 : status.st_size;
         left > 0 && (len = read(fd, bytes, MIN((size_t)left, sizeof bytes))) > 0; left -= len) {
        frame_put(frame_begin(out, FRAME_DATA), FIELD_BYTES, bytes, (size_t)len);
        if (job_send_some(job, err) < 0)
            return -1;
    }
    if (len < 0)
        return error_path(err, "reading %s", name);
    frame_begin(out, GUEST_CONTENT_END);
    return job_send_some(job, err);
}

int survey_read_many(struct job *job, struct error *err)
{
    auto_fd int root = path_open_directory(&job->path, err);
    if (root < 0)
        return -1;
    frame_foreach (job->request, GUEST_NAME, name)
        if (name.len > 0 && send_one(job, root, name.value, err) < 0)
            return -1;
    return 0;
}
