#include "template/upload.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/random.h"
#include "base/text.h"
#include "http/digest.h"
#include "store/sign.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define DIRECTORY "uploads"
#define LINK_PURPOSE "upload"
#define HOUR_S 3600
#define KEPT_S (7 * 24 * HOUR_S)
#define HOST_RESERVE (512 * MIB)

static int64_t cap_bytes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over making room and taking it */

struct upload_path {
    char text[192];
};

static struct upload_path path_of(int64_t tenant, const char *name)
{
    struct upload_path path;
    text_format(path.text, sizeof path.text, DIRECTORY "/%" PRId64 "/%s", tenant, name);
    return path;
}

static struct upload upload_of(const struct template_row *template, const char *hash)
{
    struct upload upload = {.tenant = template->tenant};
    text_format(upload.name, sizeof upload.name, "%s.%s", template->id, hash);
    return upload;
}

/* Removes what has not been used for that long, and returns the size of the rest. A draft, whose
 * name starts with a dot, is in use while it is written to. */
static int64_t prune(const char *directory, int64_t unused_s)
{
    int64_t kept = 0, now_s = clock_now_ms() / 1000;
    auto_dir DIR *listing = opendir(directory);
    for (const char *name; listing && (name = file_next_name(listing));) {
        struct stat status;
        if (fstatat(dirfd(listing), name, &status, 0) < 0)
            continue;
        if (now_s - status.st_mtime > (name[0] == '.' ? HOUR_S : unused_s))
            unlinkat(dirfd(listing), name, 0);
        else
            kept += MAX(status.st_size, 4 * (off_t)KIB);
    }
    return kept;
}

int uploads_prepare(int64_t tenant_cap_mb, struct error *err)
{
    cap_bytes = tenant_cap_mb * (int64_t)MIB;
    auto_fd int made = file_make_dir(AT_FDCWD, DIRECTORY, 0700, err);
    return MIN(made, 0);
}

void uploads_sweep(void)
{
    auto_dir DIR *tenants = opendir(DIRECTORY);
    for (const char *name; tenants && (name = file_next_name(tenants));)
        prune(path_of(strtoll(name, NULL, 10), "").text, KEPT_S);
}

int uploads_erase(int64_t tenant, struct error *err)
{
    char name[24];
    text_format(name, sizeof name, "%" PRId64, tenant);
    auto_fd int all = file_make_dir(AT_FDCWD, DIRECTORY, 0700, err);
    return all < 0 ? -1 : file_remove_tree(all, name, err);
}

int upload_check_hash(const char *hash, struct error *err)
{
    if (hash && text_made_of(hash, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-", 128))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "the hash of files is 1 to 128 letters, digits, '_' and '-'");
}

bool upload_is_present(const struct template_row *template, const char *hash)
{
    return utimensat(AT_FDCWD, path_of(template->tenant, upload_of(template, hash).name).text, NULL,
                     0) == 0;
}

void upload_add_link(const struct template_row *template, const char *hash, struct buf *out)
{
    char claim[224];
    text_format(claim, sizeof claim, "%" PRId64 ".%" PRId64 ".%s", template->tenant,
                clock_now_ms() / 1000 + HOUR_S, upload_of(template, hash).name);
    buf_printf(out, "%s.%s", store_sign(LINK_PURPOSE, claim).hex, claim);
}

int upload_read_link(const char *link, struct upload *upload, struct error *err)
{
    char copy[300], *rest = copy;
    text_format(copy, sizeof copy, "%s", link);
    const char *signature = strsep(&rest, ".");
    if (!rest || !secret_equal(signature, store_sign(LINK_PURPOSE, rest).hex))
        return error_set(err, ERROR_UNAUTHENTICATED, "this link is not one that the server gave");

    upload->tenant = strtoll(rest, &rest, 10);
    if (strtoll(rest + 1, &rest, 10) < clock_now_ms() / 1000)
        return error_set(err, ERROR_UNAUTHENTICATED, "this link has expired: ask for another");
    text_format(upload->name, sizeof upload->name, "%s", rest + 1);
    return 0;
}

/* The draft has its full size from the start, so that it counts. */
static int open_draft(int64_t tenant, const char *draft, int64_t size, struct error *err)
{
    struct statvfs host;
    const struct upload_path directory = path_of(tenant, "");
    HOLD(&lock);
    if (size > cap_bytes - prune(directory.text, KEPT_S) &&
        size > cap_bytes - prune(directory.text, HOUR_S))
        return error_set(err, ERROR_TOO_LARGE,
                         "this tenant's uploads of the last hour would pass %" PRId64
                         " MiB (builds.uploads_mb)",
                         cap_bytes / (int64_t)MIB);
    if (statvfs(".", &host) == 0 && host.f_bavail * host.f_frsize < (uint64_t)size + HOST_RESERVE)
        return error_set(err, ERROR_NO_SPACE, "the host's disk has no room for this upload");

    (void)mkdir(directory.text, 0700);
    auto_fd int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || (size > 0 && (errno = posix_fallocate(fd, 0, size))))
        return error_path(err, "storing the upload");
    return fd_take(&fd);
}

static int fill(int fd, struct source *contents, struct error *err)
{
    struct span piece;
    int more;
    while ((more = source_read(contents, &piece, err)) > 0)
        if (file_write_all(fd, piece.bytes, piece.len) < 0)
            return error_path(err, "storing the upload");
    return more == 0 && fsync(fd) < 0 ? error_path(err, "storing the upload") : more;
}

int upload_store(const struct upload *upload, struct source *contents, int64_t size,
                 struct error *err)
{
    char name[18] = ".";
    random_text(name + 1, sizeof name - 2, TEXT_LOWER);
    const struct upload_path draft = path_of(upload->tenant, name);

    auto_fd int fd = open_draft(upload->tenant, draft.text, size, err);
    int result = fd < 0 ? -1 : fill(fd, contents, err);
    if (result == 0 && rename(draft.text, path_of(upload->tenant, upload->name).text) < 0)
        result = error_path(err, "storing the upload");
    if (result < 0)
        unlink(draft.text);
    return result;
}

int upload_open(const struct template_row *template, const char *hash, int64_t *size,
                struct error *err)
{
    struct stat status;
    auto_fd int fd =
        open(path_of(template->tenant, upload_of(template, hash).name).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(err, ERROR_INVALID, "the files with the hash %s have not been uploaded",
                         hash);
    *size = status.st_size;
    (void)futimens(fd, NULL);
    return fd_take(&fd);
}
