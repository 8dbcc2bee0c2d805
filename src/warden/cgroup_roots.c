#include "warden/cgroup_roots.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "warden/launcher.h"
#include "warden/program.h"

#define CGROUP_FS "/sys/fs/cgroup"
#define LEAF "hutch.server"
#define ASK_USER_MANAGER                                                                           \
    "busctl", "--user", "--timeout=10", "call", "org.freedesktop.systemd1",                        \
        "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
#define SCOPE_TIMEOUT_MS 10000
#define ROOT_SIZE sizeof((struct cgroup_roots){0}.paths[0])

static const char *const controller_names[CONTROLLER_COUNT] = {
    [CONTROLLER_MEMORY] = "memory",   [CONTROLLER_PIDS] = "pids",       [CONTROLLER_CPU] = "cpu",
    [CONTROLLER_CPUACCT] = "cpuacct", [CONTROLLER_FREEZER] = "freezer",
};

static bool list_has(char *list, const char *name)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (text_equal(item, name))
            return true;
    return false;
}

/* The directory of the cgroup that we are in, for a v1 controller or, given "", for v2. */
static int own_cgroup(const char *controller, char *out, struct error *err)
{
    auto_buf struct buf table = BUF(64 * KIB);
    if (file_read(AT_FDCWD, "/proc/self/cgroup", &table, err) < 0)
        return -1;

    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line || !list_has(controllers, controller))
            continue;
        if (!text_format(out, ROOT_SIZE, CGROUP_FS "/%s%s", controller, line))
            return error_set(err, ERROR_INTERNAL, "the path of the cgroup %s is too long", line);
        if (access(out, F_OK) < 0) /* a container sees only its own part of the tree */
            text_format(out, ROOT_SIZE, CGROUP_FS "/%s", controller);
        return 0;
    }
    return error_set(err, ERROR_UNSUPPORTED, "the kernel has no %s controller mounted", controller);
}

static int make_root(const char *parent, const char *instance, char *out, struct error *err)
{
    if (!text_format(out, ROOT_SIZE, "%s/hutch-%s", parent, instance))
        return error_set(err, ERROR_INTERNAL, "the path of the cgroup %s is too long", parent);
    if (mkdir(out, 0755) < 0 && errno != EEXIST)
        return error_system(err, "making %s", out);
    return 0;
}

/* Before systemd 252 a user is given memory and pids, and not cpu. */
static int delegate_controllers(const char *cgroup, struct cgroup_roots *roots, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/cgroup.subtree_control", cgroup);
    roots->limits_cpu = file_set(AT_FDCWD, path, err, "+cpu +memory +pids") == 0;
    if (roots->limits_cpu)
        return 0;
    return geteuid() == 0 ? -1 : file_set(AT_FDCWD, path, err, "+memory +pids");
}

/* A v2 cgroup can hand controllers down only while it holds no process itself, so ours go into a
 * leaf. The '.' keeps its name from ever being a sandbox's. */
static int move_to_leaf(const char *cgroup, pid_t pid, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/" LEAF, cgroup);
    auto_fd int leaf = file_make_dir(AT_FDCWD, path, 0755, err);
    return leaf < 0 ? -1 : file_set(leaf, "cgroup.procs", err, "%d", pid);
}

static int move_with_launcher(const char *cgroup, struct error *err)
{
    if (launcher_pid() > 0 && move_to_leaf(cgroup, launcher_pid(), err) < 0)
        return -1;
    return move_to_leaf(cgroup, getpid(), err);
}

/* A scope is made around a process. `cat` is that process, until the warden has moved in. */
static int start_scope(const char *unit, const char *scope, struct error *err)
{
    int in[2], out[2];
    if (pipe2(in, O_CLOEXEC) < 0)
        return error_system(err, "making a pipe");
    auto_fd int cat_input = in[0], to_cat = in[1];
    if (pipe2(out, O_CLOEXEC) < 0 || write(to_cat, "", 1) < 0)
        return error_system(err, "making a pipe");
    auto_fd int from_cat = out[0], cat_output = out[1];

    /* A guest is a pid 1, so it would ignore SIGTERM and hold up the host's shutdown. */
    const char *const argv[] = {"systemd-run",
                                "--scope",
                                "--quiet",
                                "--collect",
                                "--slice=system.slice",
                                "--unit",
                                unit,
                                "--property=Delegate=yes",
                                "--property=TasksMax=infinity",
                                "--property=KillSignal=SIGKILL",
                                "--description=hutch sandboxes",
                                "cat",
                                NULL};
    pid_t cat = program_start(argv, cat_input, cat_output, err);
    if (cat < 0)
        return -1;
    fd_close(&cat_output);

    char echo;
    bool started = read(from_cat, &echo, 1) == 1;
    int result = started ? move_with_launcher(scope, err) : 0;
    fd_close(&to_cat);
    return program_wait(cat, argv[0], err) < 0 ? -1 : result;
}

/* The scope lasts as long as the warden or any sandbox does, whatever becomes of the login session
 * or the service that started hutch. One that has just emptied takes a moment to go. */
static int enter_scope(const char *instance, char *scope, struct error *err)
{
    char unit[64], events[PATH_MAX];
    text_format(unit, sizeof unit, "hutch-%s.scope", instance);
    text_format(scope, ROOT_SIZE, CGROUP_FS "/system.slice/%s", unit);
    text_format(events, sizeof events, "%s/cgroup.events", scope);

    for (int attempt = 0; attempt < 50; attempt++, clock_sleep_ms(100)) {
        auto_buf struct buf state = BUF(KIB);
        if (file_read(AT_FDCWD, events, &state, err) < 0) {
            if (start_scope(unit, scope, err) == 0)
                return 0;
            attempt += 10;
        } else if (strstr(buf_str(&state), "populated 1") && move_with_launcher(scope, err) == 0) {
            return 0;
        } else {
            error_fill(err, ERROR_INTERNAL, "it exists but cannot be joined");
        }
    }
    return error_wrap(err, "entering %s", unit);
}

/* What the launcher starts would otherwise end with the session or service that started hutch. */
static int attach_launcher(const char *unit, struct error *err)
{
    const char *leaf = "/" LEAF, *launcher = SHORT_PATH("%d", launcher_pid());
    const char *const argv[] = {
        ASK_USER_MANAGER, "AttachProcessesToUnit", "ssau", unit, leaf, "1", launcher, NULL};
    if (launcher_pid() > 0 && program_run(argv, err) < 0)
        return error_wrap(err, "moving the launcher of local sandboxes into %s", unit);
    return 0;
}

/* A user cannot move a process out of a login session's cgroup, so their manager is asked to. Each
 * warden has a scope of its own, and its sandboxes keep that after it has gone. */
static int enter_user_scope(const char *instance, char *scope, struct error *err)
{
    const char *unit = SHORT_PATH("hutch-%s-%d.scope", instance, getpid());
    const char *self = SHORT_PATH("%d", getpid());
    /* clang-format off */
    const char *const argv[] = {
        ASK_USER_MANAGER, "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "6",
        "PIDs", "au", "1", self,
        "Delegate", "b", "true",
        "TasksMax", "t", "18446744073709551615" /* no limit */,
        "KillSignal", "i", "9",
        "CollectMode", "s", "inactive-or-failed",
        "Description", "s", "hutch sandboxes",
        "0", NULL};
    /* clang-format on */
    if (program_run(argv, err) < 0)
        return error_wrap(err, "asking systemd's user manager for a scope");

    for (int64_t deadline = clock_steady_ms() + SCOPE_TIMEOUT_MS; clock_steady_ms() < deadline;
         clock_sleep_ms(5)) {
        if (own_cgroup("", scope, err) < 0)
            return -1;
        if (text_equal(strrchr(scope, '/') + 1, unit))
            return move_to_leaf(scope, getpid(), err) < 0 ? -1 : attach_launcher(unit, err);
    }
    return error_set(err, ERROR_TIMEOUT, "systemd's user manager did not start %s", unit);
}

/* Handing controllers down would change the cgroup, so this only makes sure of the means. */
static int look_at_own(const char *own, const char *instance, struct cgroup_roots *roots,
                       struct error *err)
{
    auto_buf struct buf names = BUF(KIB);
    auto_fd int cgroup = open(own, O_PATH | O_CLOEXEC);
    if (make_root(own, instance, roots->paths[0], err) < 0 ||
        file_read(cgroup, "cgroup.controllers", &names, err) < 0)
        return -1;
    const char *list = buf_str(&names);
    roots->limits_cpu = strstr(list, "cpu ");
    if (!strstr(list, "memory") || !strstr(list, "pids") || (!roots->limits_cpu && geteuid() == 0))
        return error_set(err, ERROR_UNSUPPORTED, "%s lacks the cpu, memory or pids controller",
                         own);
    return 0;
}

static int prepare_unified(struct cgroup_roots *roots, const char *instance, bool is_trial,
                           struct error *err)
{
    char own[ROOT_SIZE], *root = roots->paths[0];
    bool has_systemd = access("/run/systemd/system", F_OK) == 0;
    if (has_systemd && (geteuid() == 0 ? enter_scope : enter_user_scope)(instance, root, err) == 0)
        return delegate_controllers(root, roots, err);

    /* A system service that runs as a user has no user manager, and may have Delegate=yes. */
    struct error no_scope = has_systemd ? *err : (struct error){0};
    root[0] = '\0';
    if ((has_systemd && geteuid() == 0) || own_cgroup("", own, err) < 0)
        return -1;
    if (has_systemd && (access(own, W_OK) < 0 || strstr(own, "/user@"))) {
        *err = no_scope;
        return -1;
    }
    if (is_trial)
        return look_at_own(own, instance, roots, err);
    if (delegate_controllers(own, roots, err) < 0 &&
        (move_with_launcher(own, err) < 0 || move_to_leaf(own, getppid(), err) < 0 ||
         delegate_controllers(own, roots, err) < 0))
        return error_wrap(err, "hutch must be started alone in a cgroup that has the cpu, memory "
                               "and pids controllers");
    return make_root(own, instance, root, err) < 0 ? -1 : delegate_controllers(root, roots, err);
}

static int prepare_legacy(struct cgroup_roots *roots, const char *instance, struct error *err)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        char own[ROOT_SIZE];
        if (own_cgroup(controller_names[i], own, err) < 0 ||
            make_root(own, instance, roots->paths[i], err) < 0)
            return -1;
    }
    roots->limits_cpu = true;
    return 0;
}

int cgroup_roots_prepare(struct cgroup_roots *roots, const char *instance, bool is_trial,
                         struct error *err)
{
    struct statfs filesystem;
    if (statfs(CGROUP_FS, &filesystem) < 0)
        return error_system(err, "examining " CGROUP_FS);
    roots->unified = filesystem.f_type == CGROUP2_SUPER_MAGIC;
    if ((roots->unified ? prepare_unified(roots, instance, is_trial, err)
                        : prepare_legacy(roots, instance, err)) == 0)
        return 0;
    cgroup_roots_tidy(roots);
    *roots = (struct cgroup_roots){.unified = roots->unified};
    return -1;
}

void cgroup_roots_tidy(const struct cgroup_roots *roots)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (roots->paths[i][0])
            rmdir(roots->paths[i]);
}
