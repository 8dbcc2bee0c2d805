#include "warden/bootstrap.h"

#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "warden/mounts.h"
#include "warden/program.h"

#define LAYER "layers/" BASE_LAYER
#define DRAFT LAYER ".new"
#define BUILD_DIR "/mnt"

/* The recipe is part of this program, so the gateway has no say in what root runs. */
__asm__(".pushsection .rodata\nrecipe:\n.incbin \"" BASE_RECIPE "\"\n.byte 0\n.popsection");
extern const char recipe[];

/* As pid 1 of its own namespaces, so that no process or mount of the build outlives this worker.
 * The draft is bound to a plain path, where setuid files and devices work and apt can reach. */
static int run_recipe(int output, struct error *err)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_SECUREBITS, 0) < 0 ||
        dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 ||
        unshare(CLONE_NEWNS) < 0 || mount("proc", "/proc", "proc", 0, NULL) < 0)
        return error_system(err, "preparing the build");

    auto_fd int draft = mounts_clone(AT_FDCWD, DRAFT, 0, -1, err);
    if (draft < 0)
        return -1;
    if (move_mount(draft, "", AT_FDCWD, BUILD_DIR,
                   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0 ||
        chdir("/") < 0)
        return error_system(err, "mounting the draft on " BUILD_DIR);

    umask(022);
    signal(SIGPIPE, SIG_DFL);
    setenv("PATH", PROGRAM_PATH, 1);
    execl("/bin/sh", "sh", "-c", recipe, "base.sh", BUILD_DIR, NULL);
    return error_system(err, "running /bin/sh");
}

static int relay(int output, struct channel *gateway, struct error *err)
{
    const struct wait while_wanted = {.deadline = NEVER, .caller = gateway->fd};
    for (;;) {
        char bytes[4096];
        if (io_wait(output, POLLIN, while_wanted, err) < 0)
            return -1;
        ssize_t len = read(output, bytes, sizeof bytes);
        if (len <= 0)
            return 0;
        frame_put(frame_begin(&gateway->out, FRAME_DATA), FIELD_BYTES, bytes, (size_t)len);
        if (channel_flush(gateway, while_wanted, err) < 0)
            return -1;
    }
}

static int build_draft(struct channel *gateway, struct error *err)
{
    int ends[2];
    if (mkdir(DRAFT, 0755) < 0 || unshare(CLONE_NEWPID) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "preparing the build");
    auto_fd int output = ends[0];
    pid_t build = fork();
    if (build == 0) {
        run_recipe(ends[1], err);
        dprintf(ends[1], "%s\n", err->message);
        _exit(1);
    }
    fd_close(&ends[1]);
    if (build < 0)
        return error_system(err, "starting the build");

    if (relay(output, gateway, err) < 0)
        kill(build, SIGKILL);
    return program_wait(build, "the build", err);
}

int bootstrap_base(const struct warden *warden, const struct frame *request,
                   struct channel *gateway, struct error *err)
{
    auto_fd int layers = open("layers", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (layers < 0 || flock(layers, LOCK_EX) < 0)
        return error_system(err, "locking layers/");
    if (access(LAYER, F_OK) == 0)
        return 0;

    if (file_remove_tree(AT_FDCWD, DRAFT, err) < 0)
        return -1;
    if (build_draft(gateway, err) < 0) {
        struct error cleanup; /* the next start tries again */
        (void)file_remove_tree(AT_FDCWD, DRAFT, &cleanup);
        return -1;
    }
    if (syncfs(layers) < 0 || rename(DRAFT, LAYER) < 0 || fsync(layers) < 0)
        return error_system(err, "saving " LAYER);
    return 0;
}
