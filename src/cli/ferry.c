#include "cli/ferry.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>

#include "base/notice.h"
#include "base/text.h"
#include "cli/pack.h"
#include "cli/relay.h"
#include "cli/signals.h"
#include "cli/unpack.h"
#include "client/chore.h"

#define PIPE_SIZE (256 * KIB)
#define TAR_FILE_CHANGED 1 /* GNU's exit status when a file changed as it was read */
#define BUSYBOX_FAILED "error exit delayed" /* which has the same status */

/* This side of the copy. It closes its end of the pipe when it stops, which stops tar too. */
struct local_half {
    const struct pack *pack; /* one of these two */
    const struct unpack *unpack;
    int fd;
};

static int do_local_half(struct chore *chore, struct error *err)
{
    struct local_half *half = chore->context;
    auto_fd int fd = fd_take(&half->fd);
    return half->pack ? pack_write(half->pack, fd, err) : unpack_read(half->unpack, fd, err);
}

static int judge_tar(int status, bool reading, struct buf *complaints, struct error *err)
{
    const char *first = buf_str(complaints);
    int len = (int)strcspn(first, "\n");
    if (reading && status == TAR_FILE_CHANGED && !strstr(first, BUSYBOX_FAILED))
        notice("in the sandbox: %.*s", len, first);
    else if (status != 0)
        return error_set(err, ERROR_INTERNAL, "in the sandbox: %.*s", len,
                         len ? first : "tar failed");
    return 0;
}

/* GNU's own options go in a variable, which BusyBox's tar ignores. */
static int run_tar(const struct ferry *ferry, struct program_spec tar, const char *gnu_options,
                   struct local_half half, struct error *err)
{
    json_auto_t *variables = tar.variables = json_pack("{ss}", "TAR_OPTIONS", gnu_options);
    if (!variables)
        return error_no_memory(err);

    int ends[2];
    auto_fd int signals = signals_hold_fatal(ferry->client, err);
    if (signals < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "making a pipe");
    fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_SIZE); /* fewer requests, if it is allowed */
    auto_fd int far_end = ends[half.pack ? 0 : 1];
    half.fd = ends[half.pack ? 1 : 0];
    auto_chore struct chore chore = CHORE(do_local_half, &half);
    if (chore_start(&chore, err) < 0) {
        fd_close(&half.fd);
        return -1;
    }

    auto_buf struct buf complaints = BUF(4 * KIB);
    auto_fd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const struct relay relay = {.box = ferry->box,
                                .spec = tar,
                                .signals = signals,
                                .input = half.pack ? far_end : -1,
                                .output = half.pack ? nowhere : far_end,
                                .errors = &complaints};
    int status = relay_run(ferry->client, &relay, err);
    fd_close(&far_end);

    /* When one half fails the other finds its stream cut, which is the less useful thing to say. */
    struct error local;
    bool failed_here = chore_join(&chore, &local) < 0;
    if (failed_here && (local.kind != ERROR_CLOSED || status == 0 || status == 128 + SIGPIPE)) {
        *err = local;
        return -1;
    }
    if (status < 0 || status > 128)
        return status;
    if (judge_tar(status, !half.pack, &complaints, err) < 0)
        return -1;
    return failed_here ? error_set(err, local.kind, "%s", local.message) : 0;
}

static int find_id(const struct ferry *ferry, const char *option, int64_t *id, struct error *err)
{
    const struct program_spec spec = {.argv = (const char *const[]){"id", option, NULL},
                                      .user = ferry->user};
    struct program_end end;
    auto_buf struct buf answer = BUF(KIB);
    if (program_run(ferry->client, ferry->box, &spec, &answer, &end, err) < 0)
        return -1;
    if (answer.len > 0)
        answer.data[strcspn(answer.data, "\n")] = '\0';
    if (!text_to_int(buf_str(&answer), 0, UINT32_MAX, id))
        return error_set(err, ERROR_INTERNAL, "finding who is to own the copy: %s",
                         buf_str(&answer));
    return 0;
}

int ferry_in(const struct ferry *ferry, struct error *err)
{
    struct pack pack = {
        .path = ferry->source, .name = ferry->name, .without_top = text_equal(ferry->name, ".")};
    if (find_id(ferry, "-u", &pack.uid, err) < 0 || find_id(ferry, "-g", &pack.gid, err) < 0)
        return -1;

    /* In a folder of the host's, root can make no file unless the folder is root's. */
    char target[PATH_MAX + NAME_MAX + 2];
    text_format(target, sizeof target, "%s/%s",
                text_equal(ferry->directory, "/") ? "" : ferry->directory, ferry->name);
    const char *user = remote_suits_root(ferry->client, ferry->box, target) ? "root" : ferry->user;
    const char *const argv[] = {"tar", "-xpf-", NULL};
    return run_tar(ferry,
                   (struct program_spec){.argv = argv, .directory = ferry->directory, .user = user},
                   "--numeric-owner --no-overwrite-dir --keep-directory-symlink",
                   (struct local_half){.pack = &pack}, err);
}

int ferry_out(const struct ferry *ferry, struct error *err)
{
    char top[PATH_MAX + 1];
    text_format(top, sizeof top, ".%s", text_equal(ferry->source, "/") ? "" : ferry->source);
    auto_fd int dir = open(ferry->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return error_path(err, "opening the directory %s", ferry->directory);

    const struct unpack unpack = {.top = top, .dir = dir, .name = ferry->name};
    const char *const argv[] = {"tar", "-cf-", top, NULL};
    const char *user = remote_suits_root(ferry->client, ferry->box, NULL) ? "root" : ferry->user;
    return run_tar(ferry, (struct program_spec){.argv = argv, .directory = "/", .user = user},
                   "--format=gnu --no-unquote", (struct local_half){.unpack = &unpack}, err);
}
