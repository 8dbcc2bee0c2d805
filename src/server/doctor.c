#include "server/doctor.h"

#include <grp.h>
#include <libgen.h>
#include <signal.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/home.h"
#include "http/json.h"
#include "sandbox/profiles/docker/daemon.h"
#include "sandbox/profiles/docker/engine.h"
#include "sandbox/profiles/warden.h"
#include "server/identity.h"
#include "server/options.h"

#define BASE_LAYER_MB 768  /* with what is downloaded to make it */
#define LEAST_FREE_MB 256  /* the warden keeps this for the database */
#define AMPLE_FREE_MB 4096 /* the code interpreter, and some work */

static const char usage[] =
    "Usage: hutch doctor [--state DIR] [--config FILE] [--docker SOCKET] [--json]\n"
    "\n"
    "Tries what the server needs of this machine, as whoever runs it, and says how to mend what\n"
    "fails. It needs no server and leaves nothing behind. It exits with 1 if hutch cannot work.\n"
    "\n"
    "  --state DIR      the state directory (" HOME_DESCRIPTION ")\n"
    "  --config FILE    the server's settings\n"
    "  --docker SOCKET  a Docker daemon to try, in place of the one in the settings\n"
    "  --json           print JSON\n";

static const char *const outcome_names[] = {
    [OUTCOME_OK] = "ok",
    [OUTCOME_UNTRIED] = "untried",
    [OUTCOME_WEAKER] = "warning",
    [OUTCOME_FAILED] = "failed",
};

struct examination {
    struct settings settings;
    const char *docker; /* or NULL */
    bool as_json;
    json_t *checks;
    bool has_failed;
};

static json_t *string_of(const char *text)
{
    return text ? json_text(text) : json_null();
}

static void report(struct examination *exam, const char *check, enum outcome outcome,
                   const char *detail, const char *remedy)
{
    exam->has_failed |= outcome == OUTCOME_FAILED;
    json_array_append_new(exam->checks, json_pack("{ss ss so so}", "name", check, "status",
                                                  outcome_names[outcome], "detail",
                                                  string_of(detail), "remedy", string_of(remedy)));
}

static void note_finding(const struct frame *finding, void *exam)
{
    report(exam, frame_str(finding, WARDEN_CHECK),
           (enum outcome)frame_int(finding, WARDEN_OUTCOME, OUTCOME_FAILED),
           frame_str(finding, WARDEN_DETAIL), frame_str(finding, WARDEN_REMEDY));
}

/* The state directory or, until that is made, the nearest one above it. */
static int open_nearest(const char *state, bool *exists)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s", state);
    *exists = true;
    for (char *at = path;; at = dirname(at), *exists = false) {
        int dir = open(at, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (dir >= 0 || errno != ENOENT || text_equal(at, "."))
            return dir;
    }
}

static void check_state(struct examination *exam, int dir, bool exists)
{
    struct error err;
    struct passwd user;
    const char *state = exam->settings.state;
    if (identity_find(&exam->settings, &user, &err) < 0) {
        report(exam, "state", OUTCOME_FAILED, err.message, "mend that, and run this again");
    } else if (exists ? state_check(dir, &user, &err) < 0
                      : faccessat(dir, ".", W_OK, AT_EACCESS) < 0 &&
                            error_system(&err, "it cannot be made")) {
        error_prefix(&err, "%s", state);
        report(exam, "state", OUTCOME_FAILED, err.message, "choose another with --state");
    } else {
        report(exam, "state", OUTCOME_OK, state, NULL);
    }
}

static void check_space(struct examination *exam, int dir, bool exists)
{
    struct statvfs status = {0};
    (void)fstatvfs(dir, &status);
    int64_t free_mb = (int64_t)(status.f_bavail * status.f_frsize / MIB);

    const struct settings *settings = &exam->settings;
    bool has_pool = exists && faccessat(dir, "pool.img", F_OK, 0) == 0;
    bool has_base = exists && faccessat(dir, "layers/" BASE_LAYER, F_OK, 0) == 0;
    int64_t needed_mb = has_base ? 0 : BASE_LAYER_MB;
    if (has_pool || settings->pool_gb)
        needed_mb += LEAST_FREE_MB + (has_pool ? 0 : settings->pool_gb * 1024);
    else
        needed_mb += MAX(LEAST_FREE_MB, settings->reserve_mb);

    char detail[128];
    text_format(detail, sizeof detail, "%jd MiB are free, and a first sandbox needs %jd",
                (intmax_t)free_mb, (intmax_t)needed_mb);
    if (free_mb >= MAX(needed_mb, AMPLE_FREE_MB))
        report(exam, "disk space", OUTCOME_OK, detail, NULL);
    else
        report(exam, "disk space", free_mb < needed_mb ? OUTCOME_FAILED : OUTCOME_WEAKER, detail,
               "free some, or choose a state directory on another disk with --state");
}

/* Root can use any socket, and the gateway cannot. Only the effective ids change. */
static int act_as_gateway(const struct settings *settings, struct error *err)
{
    struct passwd user;
    gid_t groups[1];
    if (geteuid() != 0)
        return 0;
    if (identity_find(settings, &user, err) < 0)
        return -1;
    if (setgroups(daemon_groups(&settings->docker, groups), groups) < 0 ||
        setegid(user.pw_gid) < 0 || seteuid(user.pw_uid) < 0)
        return error_system(err, "becoming the user %s", user.pw_name);
    return 0;
}

/* `native` needs no Docker, so nothing here is fatal. */
static void check_docker(struct examination *exam)
{
    if (!exam->docker) {
        report(exam, "docker", OUTCOME_UNTRIED, "neither the settings nor --docker name a socket",
               NULL);
        return;
    }
    struct error err;
    const uid_t uid = geteuid();
    const gid_t gid = getegid();
    json_auto_t *info = NULL;
    bool is_denied = false;
    engine_use(exam->docker);
    if (act_as_gateway(&exam->settings, &err) == 0) {
        is_denied = faccessat(AT_FDCWD, exam->docker, W_OK, AT_EACCESS) < 0 && errno == EACCES;
        info = daemon_examine(&exam->settings.docker, &err);
    }
    if (seteuid(uid) < 0 || setegid(gid) < 0)
        abort();

    auto_buf struct buf detail = BUF(16 * KIB);
    if (info) {
        buf_printf(&detail, "%s: version %.32s", exam->docker, member_text(info, "ServerVersion"));
        report(exam, "docker", OUTCOME_OK, buf_str(&detail), NULL);
        return;
    }
    const char *remedy = "start the daemon, or name its socket. Only the profile docker needs it";
    if (is_denied)
        remedy = uid == 0 ? "give the socket a group, and name that in docker.group"
                          : "join the socket's group, whose members are as good as root";
    else if (err.kind == ERROR_UNSUPPORTED)
        remedy = "mend that in the daemon. Only the profile docker needs it";
    buf_printf(&detail, "%s: %s", exam->docker, err.message);
    report(exam, "docker", OUTCOME_WEAKER, buf_str(&detail), remedy);
}

static void print_line(const char *first, const char *second, const json_t *text)
{
    auto_free char *copy = json_is_string(text) ? strdup(json_string_value(text)) : NULL;
    if (copy) {
        text_defuse(copy);
        printf("%-8s %-16s %s\n", first, second, copy);
    }
}

static void print_text(const struct examination *exam, const json_t *weaknesses)
{
    size_t i;
    json_t *each;
    json_array_foreach (exam->checks, i, each) {
        print_line(member_text(each, "status"), member_text(each, "name"),
                   json_object_get(each, "detail"));
        print_line("", "  remedy:", json_object_get(each, "remedy"));
    }
    printf("\nhutch %s here %s root.\n", exam->has_failed ? "cannot work" : "can work",
           geteuid() == 0 ? "as" : "without");
    if (json_array_size(weaknesses) > 0)
        puts("That is weaker than with it:");
    json_array_foreach (weaknesses, i, each)
        printf("- %s\n", json_string_value(each));
}

static int examine(struct examination *exam, struct error *err)
{
    bool exists;
    auto_fd int dir = open_nearest(exam->settings.state, &exists);
    struct warden_means means = {0};
    if (dir < 0) {
        (void)error_system(err, "%s", exam->settings.state);
        report(exam, "state", OUTCOME_FAILED, err->message, "choose another with --state");
    } else {
        bool needs_pool =
            exam->settings.pool_gb || (exists && faccessat(dir, "pool.img", F_OK, 0) == 0);
        const struct warden_settings warden = {
            .state_dir = dir,
            .driver =
                needs_pool ? STORAGE_BTRFS : (enum storage_driver)exam->settings.storage_driver,
            .network = exam->settings.network_enabled,
        };
        check_state(exam, dir, exists);
        check_space(exam, dir, exists);
        if (warden_examine(&warden, note_finding, exam, &means, err) < 0)
            report(exam, "warden", OUTCOME_FAILED, err->message,
                   "keep hutch-warden, of the same build, beside hutch");
    }
    check_docker(exam);

    json_auto_t *found = means.weaknesses;
    json_auto_t *all = json_pack("{sb sb sO so}", "works", !exam->has_failed, "rootless",
                                 geteuid() != 0, "checks", exam->checks, "weaknesses",
                                 found && !exam->has_failed ? json_incref(found) : json_array());
    if (!exam->as_json)
        print_text(exam, json_object_get(all, "weaknesses"));
    else if (json_dumpf(all, stdout, JSON_INDENT(2)) == 0)
        putchar('\n');
    return exam->has_failed;
}

int doctor_main(int argc, char **argv)
{
    static struct examination exam;
    const char *config = NULL, *state = NULL, *json = NULL;
    const struct server_option options[] = {
        {"state", &state, false},
        {"config", &config, false},
        {"docker", &exam.docker, false},
        {"json", &json, true},
        {0},
    };
    struct error err;
    int result = options_read(argc, argv, options, &err);
    if (result > 0)
        return fputs(usage, stdout) < 0;
    if (result < 0 || options_load_settings(config, state, &exam.settings, &err) < 0) {
        fprintf(stderr, "hutch: %s\n", err.message);
        return 2;
    }

    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    if (!exam.docker && exam.settings.docker.socket[0])
        exam.docker = exam.settings.docker.socket;
    exam.as_json = json != NULL;
    exam.checks = json_array();
    return examine(&exam, &err);
}
