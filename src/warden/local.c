#include "warden/local.h"

#include <grp.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/log.h"
#include "warden/folder.h"
#include "warden/launcher.h"
#include "warden/record.h"
#include "warden/sandbox.h"

/* A record with this ending has no valid name, so no other request can reach it. It lasts through
 * a pause, as the only sign that the sandbox exists. */
#define SUFFIX ".local"
#define RECORD_NAME(id) SHORT_PATH("%s" SUFFIX, id)

#define EXIT_TIMEOUT_MS 15000
#define MAX_GROUPS 1024

/* The gateway's user has every tenant's keys, and its group reaches every guest. */
static int check_account(const struct passwd *account, const struct frame *request,
                         struct error *err)
{
    gid_t groups[MAX_GROUPS];
    int count = COUNT(groups);
    bool is_barred = getgrouplist(account->pw_name, account->pw_gid, groups, &count) < 0 ||
                     account->pw_uid == 0 ||
                     account->pw_uid == frame_int(request, WARDEN_GATEWAY_UID, 0);
    for (int i = 0; i < count && !is_barred; i++)
        is_barred = groups[i] == 0 || groups[i] == frame_int(request, WARDEN_GATEWAY_GID, 0);
    if (is_barred)
        return error_set(err, ERROR_INVALID,
                         "local.user must not name root, the gateway's user, or a member of the "
                         "group of either");
    return 0;
}

int local_prepare(const struct frame *request, struct error *err)
{
    const char *name = frame_str(request, WARDEN_LOCAL_USER);
    if (!name)
        return 0;
    const struct passwd *found = getpwnam(name);
    if (!found)
        return error_set(err, ERROR_INVALID, "local.user names \"%s\", and there is no such user",
                         name);

    auto_free char *home = strdup(found->pw_dir), *own_name = strdup(name);
    const struct passwd account = {
        .pw_name = own_name, .pw_uid = found->pw_uid, .pw_gid = found->pw_gid, .pw_dir = home};
    if (!home || !own_name)
        return error_no_memory(err);
    bool is_root = geteuid() == 0;
    if (!is_root && account.pw_uid != geteuid())
        return error_set(err, ERROR_INVALID,
                         "only a server that root starts can take another user: remove local.user");
    return is_root && check_account(&account, request, err) < 0
               ? -1
               : launcher_start(&account, is_root, err);
}

/* Only the guest knows which processes are the sandbox's, so it is asked before it is killed. */
static int halt(const char *id, const struct record *record, struct error *err)
{
    auto_fd int guest = record_open_guest(record, err);
    if (guest < 0 && err->kind != ERROR_NOT_FOUND)
        return -1;
    if (guest >= 0) {
        (void)pidfd_send_signal(guest, SIGTERM, NULL, 0);
        (void)pidfd_send_signal(guest, SIGCONT, NULL, 0);
    }
    if (guest >= 0 && io_wait(guest, POLLIN, WAIT_MS(EXIT_TIMEOUT_MS), err) < 0) {
        log_warning("the guest of sandbox %s would not stop, and may have left processes", id);
        if (pidfd_send_signal(guest, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
            return error_system(err, "killing the guest");
    }
    unlink(SHORT_PATH(WARDEN_SOCKETS "/%s.sock", id));
    return 0;
}

/* After a failure, the gateway asks for it to be stopped or removed. */
static int start(const struct warden *warden, const char *id, const char *path,
                 struct channel *gateway, struct error *err)
{
    if (launcher_pid() <= 0 || !path)
        return error_set(err, ERROR_INVALID, "the warden was not set up to start that sandbox");
    /* Its socket would take the place of the other's. */
    if (access(SHORT_PATH("records/%s", id), F_OK) == 0 ||
        access(SHORT_PATH("disks/%s", id), F_OK) == 0)
        return error_set(err, ERROR_INTERNAL, "the sandbox %s is of another profile", id);

    struct stat status;
    const char *name = RECORD_NAME(id);
    auto_fd int folder = folder_open(warden, path, false, &status, err);
    if (folder < 0)
        return -1;
    auto_record struct record record;
    if (record_open(warden, name, O_CREAT, &record, err) < 0 || halt(id, &record, err) < 0)
        return -1;

    auto_fd int listener = sandbox_listen(id, err);
    auto_channel struct channel child = CHANNEL(-1);
    const char *scratch = SHORT_PATH(LOCAL_SCRATCH "%s", id);
    const struct launch_plan plan = {path, scratch, warden->guest_program, listener};
    pid_t pid = listener < 0 ? -1 : launcher_fork(&child, err);
    if (pid < 0 || record_save_guest(warden, &record, pid, err) < 0 ||
        launcher_release(&child, &plan, err) < 0)
        return -1;
    frame_put_int(frame_begin(&gateway->out, WARDEN_SANDBOX), WARDEN_PID, pid);
    return 0;
}

/* With no more power than its owner has, who may have moved anything into it. */
static void remove_scratch(const char *id)
{
    struct error err;
    struct stat status;
    const char *path = SHORT_PATH(LOCAL_SCRATCH "%s", id);
    if (lstat(path, &status) < 0 || prctl(PR_SET_SECUREBITS, 0) < 0)
        return;
    gid_t group = (gid_t)setfsgid(status.st_gid);
    uid_t user = (uid_t)setfsuid(status.st_uid);
    auto_fd int above = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file_remove_tree(above, strrchr(path, '/') + 1, &err) < 0)
        log_warning("removing %s: %s", path, err.message);
    setfsuid(user);
    setfsgid(group);
}

static int end(const struct warden *warden, const char *id, bool for_good, struct error *err)
{
    const char *name = RECORD_NAME(id);
    auto_record struct record record;
    if (record_open(warden, name, 0, &record, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    if (halt(id, &record, err) < 0)
        return -1;
    if (for_good) {
        remove_scratch(id);
        return record_delete(&record, err);
    }

    /* A paused sandbox outlasts a power cut. */
    auto_fd int records = open("records", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fsync(record.fd) < 0 || fsync(records) < 0)
        return error_system(err, "saving the record of sandbox %s", id);
    return 0;
}

static int list(const struct warden *warden, struct channel *gateway, struct error *err)
{
    auto_dir DIR *records = opendir("records");
    if (!records)
        return error_system(err, "listing sandboxes");

    for (const char *name; (name = file_next_name(records));) {
        size_t len = strcspn(name, ".");
        if (!text_equal(name + len, SUFFIX))
            continue;
        auto_record struct record record;
        auto_fd int guest =
            record_open(warden, name, 0, &record, err) < 0 ? -1 : record_open_guest(&record, err);
        if (guest < 0 && err->kind != ERROR_NOT_FOUND)
            return -1;
        struct frame_writer frame = frame_begin(&gateway->out, WARDEN_SANDBOX);
        frame_put(frame, WARDEN_ID, name, len);
        frame_put_int(frame, WARDEN_THIS_BOOT, record.current);
        frame_put_int(frame, WARDEN_PID, guest < 0 ? 0 : record.pid);
    }
    return 0;
}

/* What an earlier server started can be found and ended even if no more may start. */
int local_handle(const struct warden *warden, const struct frame *request, struct channel *gateway,
                 struct error *err)
{
    int64_t action = frame_int(request, WARDEN_ACTION, 0);
    if (action == WARDEN_LIST)
        return list(warden, gateway, err);

    const char *id = request_name(request, WARDEN_ID, err);
    if (!id)
        return -1;
    if (action == WARDEN_START)
        return start(warden, id, frame_str(request, WARDEN_FOLDER), gateway, err);
    if (action == WARDEN_STOP || action == WARDEN_REMOVE)
        return end(warden, id, action == WARDEN_REMOVE, err);
    return error_set(err, ERROR_INTERNAL, "the warden was sent an unknown action");
}
