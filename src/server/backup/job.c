#include "server/backup/job.h"

#include <sched.h>
#include <stdarg.h>

#include "base/file.h"
#include "base/notice.h"
#include "sandbox/profiles/warden.h"
#include "server/identity.h"
#include "server/inherited.h"
#include "server/options.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE,
    EXIT_INCOMPLETE,
};

#define OMISSIONS_NAMED 100

static size_t omissions;
static struct buf omitted = {.limit = OMISSIONS_MAX};

void job_omit(const char *format, ...)
{
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (omissions++ >= OMISSIONS_NAMED)
        return;
    text_defuse(message); /* sandboxes choose the names that it holds */
    notice("left out %s", message);
    buf_printf(&omitted, "%s\n", message);
}

const char *job_omissions(void)
{
    return buf_str(&omitted);
}

/* Returns 1 if only help was asked for. */
static int read_arguments(int argc, char **argv, struct job *job, struct error *err)
{
    const char *config = NULL, *state = NULL;
    const struct server_option options[] = {
        {"state", &state, false},
        {"config", &config, false},
        {0},
    };
    int result = options_read_with_operand(argc, argv, options, &job->file, err);
    if (result != 0)
        return result;
    if (!job->file)
        return error_set(err, ERROR_INVALID, "a FILE is needed: see `hutch %s --help`", argv[0]);
    if (text_equal(job->file, "-"))
        job->file = NULL;
    job->is_rootless = geteuid() != 0;
    return options_find_settings(config, state, job->config, err) < 0 ||
                   options_load_settings(config, state, &job->settings, err) < 0
               ? -1
               : identity_find(&job->settings, &job->gateway, err);
}

int job_main(int argc, char **argv, const char *usage,
             int (*run)(const struct job *job, struct error *err))
{
    static struct job job;
    struct error err;
    inherited_reset();
    /* A descriptor is held for each level of a tree, and for each disk that is read in place. */
    inherited_raise_file_limit();
    int result = read_arguments(argc, argv, &job, &err);
    if (result > 0)
        return fputs(usage, stdout) < 0;

    int status = result < 0 ? EXIT_USAGE : run(&job, &err) < 0 ? EXIT_FAILED : 0;
    warden_dismiss();
    if (status != 0)
        notice("%s", err.message);
    else if (omissions > 0)
        notice("all else is done, but %zu left out", omissions);
    return status == 0 && omissions > 0 ? EXIT_INCOMPLETE : status;
}

int job_start_warden(const struct job *job, int state, int lock, struct error *err)
{
    const struct warden_settings settings = {
        .state_dir = state, .lock = lock, .reserve_mb = job->settings.reserve_mb};
    if (warden_assist(&settings, err) < 0)
        return -1;
    if (!job->is_rootless)
        return 0;
    auto_fd int users = warden_take_descriptor(err);
    if (users < 0)
        return -1;
    return setns(users, CLONE_NEWUSER) < 0 ? error_system(err, "entering the warden's namespace")
                                           : 0;
}

int job_open_disks(enum storage_driver driver, int64_t *pool_mb, struct error *err)
{
    struct frame ready;
    auto_channel struct channel call = CHANNEL(-1);
    struct frame_writer request = frame_begin(&call.out, WARDEN_OPEN_DISKS);
    frame_put_int(request, WARDEN_DRIVER, driver);
    frame_put_int(request, WARDEN_POOL_MB, *pool_mb);
    if (warden_call(&call, WARDEN_READY, &ready, err) < 0)
        return -1;
    *pool_mb = frame_int(&ready, WARDEN_POOL_MB, 0);
    return warden_take_descriptor(err);
}

int job_ask_warden(enum warden_frame type, const char *id, struct error *err)
{
    struct frame done;
    auto_channel struct channel call = CHANNEL(-1);
    frame_put_str(frame_begin(&call.out, type), WARDEN_ID, id);
    return warden_call(&call, FRAME_DONE, &done, err) < 0 ? error_wrap(err, "the disk %s", id) : 0;
}
