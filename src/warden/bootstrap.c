#include "warden/bootstrap.h"

#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include "base/embed.h"
#include "base/file.h"
#include "warden/loan.h"
#include "warden/mounts.h"
#include "warden/program.h"
#include "warden/rootless.h"

#define BUILD_DIR "/mnt"

/* The recipes are part of this program, so the gateway has no say in what root runs. */
EMBED(base_script, "base.sh");
EMBED(interpreter_script, "interpreter.sh");

static const struct recipe {
    const char *layer;
    const char *draft;
    const char *start; /* the layer that the draft begins as a copy of, or NULL */
    const char *script;
} recipes[] = {
    {"layers/" BASE_LAYER, "layers/" BASE_LAYER ".new", NULL, base_script},
    {"layers/" INTERPRETER_LAYER, "layers/" INTERPRETER_LAYER ".new", "layers/" BASE_LAYER,
     interpreter_script},
};

/* Without root, a recipe has a sandbox's ids, and so none of the user's powers. To mount /proc it
 * needs namespaces that belong to those. */
static int run_as_sandbox_root(const struct recipe *recipe, int user_namespace, struct error *err)
{
    if (setns(user_namespace, CLONE_NEWUSER) < 0 || setgroups(0, NULL) < 0 ||
        setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        setenv("HOME", "/nonexistent", 1) < 0)
        return error_system(err, "taking the build's ids");
    execlp("unshare", "unshare", "--pid", "--fork", "--mount-proc", "/bin/sh", "-c", recipe->script,
           "recipe", BUILD_DIR, NULL);
    return error_system(err, "running unshare");
}

/* As pid 1 of its own namespaces, so that no process or mount of the build outlives this worker.
 * The draft is bound to a plain path, where setuid files and devices work and apt can reach. */
static int run_recipe(const struct recipe *recipe, int user_namespace, int output,
                      struct error *err)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_SECUREBITS, 0) < 0 ||
        dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 ||
        unshare(CLONE_NEWNS) < 0 || mount("proc", "/proc", "proc", 0, NULL) < 0)
        return error_system(err, "preparing the build");

    auto_fd int draft = mounts_clone(AT_FDCWD, recipe->draft, 0, -1, err);
    if (draft < 0)
        return -1;
    if (move_mount(draft, "", AT_FDCWD, BUILD_DIR,
                   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0 ||
        chdir("/") < 0)
        return error_system(err, "mounting the draft on " BUILD_DIR);

    umask(022);
    signal(SIGPIPE, SIG_DFL);
    setenv("PATH", PROGRAM_PATH, 1);
    if (user_namespace >= 0)
        return run_as_sandbox_root(recipe, user_namespace, err);
    execl("/bin/sh", "sh", "-c", recipe->script, "recipe", BUILD_DIR, NULL);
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

static int build_draft(const struct warden *warden, const struct recipe *recipe,
                       struct channel *gateway, struct error *err)
{
    int ends[2];
    auto_fd int user_namespace = -1;
    if (warden->is_rootless && (user_namespace = rootless_map(0, (struct stand_in){0}, 0, err)) < 0)
        return -1;
    if (recipe->start && program_copy_tree(recipe->start, recipe->draft, err) < 0)
        return -1;
    if ((!recipe->start && mkdir(recipe->draft, 0755) < 0) ||
        chown(recipe->draft, warden->stored_root, warden->stored_root) < 0 ||
        unshare(CLONE_NEWPID) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "preparing the build");
    auto_fd int output = ends[0];
    pid_t build = fork();
    if (build == 0) {
        run_recipe(recipe, user_namespace, ends[1], err);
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

static const struct recipe *find_recipe(const struct frame *request, struct error *err)
{
    const char *name = request_name(request, WARDEN_LAYER, err);
    for (size_t i = 0; name && i < COUNT(recipes); i++)
        if (text_equal(recipes[i].layer, SHORT_PATH("layers/%s", name)))
            return &recipes[i];
    error_fill(err, ERROR_INTERNAL, "the warden has no recipe for that layer");
    return NULL;
}

int bootstrap_find(const struct warden *warden, const struct frame *request,
                   struct channel *gateway, struct error *err)
{
    const struct recipe *recipe = find_recipe(request, err);
    if (!recipe)
        return -1;
    return access(recipe->layer, F_OK) < 0 ? error_path(err, "finding %s", recipe->layer) : 0;
}

int bootstrap_make(const struct warden *warden, const struct frame *request,
                   struct channel *gateway, struct error *err)
{
    const struct recipe *recipe = find_recipe(request, err);
    if (!recipe)
        return -1;
    auto_fd int layers = open("layers", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (layers < 0 || flock(layers, LOCK_EX) < 0)
        return error_system(err, "locking layers/");
    if (access(recipe->layer, F_OK) == 0)
        return 0;

    unlink(SHORT_PATH("%s" LOAN_LIST, recipe->layer));
    if (file_remove_tree(AT_FDCWD, recipe->draft, err) < 0)
        return -1;
    if (build_draft(warden, recipe, gateway, err) < 0) {
        struct error cleanup; /* the next build tries again */
        (void)file_remove_tree(AT_FDCWD, recipe->draft, &cleanup);
        return -1;
    }
    if (syncfs(layers) < 0 || rename(recipe->draft, recipe->layer) < 0 || fsync(layers) < 0)
        return error_system(err, "saving %s", recipe->layer);
    return 0;
}
