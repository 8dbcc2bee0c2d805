#include "sandbox/profiles/warden.h"

#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"

#define CALL_TIMEOUT_MS 1800000 /* it may be copying or syncing many gigabytes */

static int control = -1;
static pid_t warden_pid;

int warden_send(struct channel *call, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "calling the warden");
    auto_fd int theirs = ends[1];
    call->fd = ends[0];

    /* The request goes first, so that the worker never waits for it. */
    if (channel_flush(call, WAIT_MS(CALL_TIMEOUT_MS), err) < 0)
        return -1;
    if (io_send_fd(control, theirs, 0) < 0)
        return error_set(err, ERROR_UNAVAILABLE, "the server is stopping");
    return 0;
}

int warden_call_for_capture(struct channel *call, int type, struct frame *answer,
                            struct capture *capture, struct error *err)
{
    if (warden_send(call, err) == 0 &&
        (!capture || capture_receive(capture, call->fd, WAIT_MS(CALL_TIMEOUT_MS), err) == 0) &&
        channel_reply(call, answer, WAIT_MS(CALL_TIMEOUT_MS), err) == 0)
        return answer->type == type
                   ? 0
                   : error_set(err, ERROR_INTERNAL, "the warden's answer makes no sense");
    if (err->kind == ERROR_CLOSED || err->kind == ERROR_TIMEOUT)
        return error_set(err, ERROR_UNAVAILABLE, "the warden did not answer");
    if (err->kind != ERROR_NO_SPACE && err->kind != ERROR_UNAVAILABLE && err->kind != ERROR_INVALID)
        err->kind =
            ERROR_INTERNAL; /* a file that the warden misses is not one that a client named */
    return -1;
}

int warden_call(struct channel *call, int type, struct frame *answer, struct error *err)
{
    return warden_call_for_capture(call, type, answer, NULL, err);
}

/* In a session of its own, so that Ctrl-C stops the gateway and the gateway stops the warden. */
static int spawn(const int given[3], struct error *err)
{
    static const int wanted[] = {WARDEN_CONTROL_FD, WARDEN_STATE_FD, WARDEN_LOCK_FD};
    const int spare = MAX(MAX(given[0], given[1]), MAX(given[2], WARDEN_LOCK_FD)) + 1;
    char path[PATH_MAX];
    if (file_beside_program("hutch-warden", path, err) < 0)
        return -1;

    /* By way of spare numbers, as one may have the number that is wanted for another. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, given[i], spare + i);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, spare + i, wanted[i]);
    posix_spawn_file_actions_addclosefrom_np(&actions, WARDEN_LOCK_FD + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    int failure = posix_spawn(&warden_pid, path, &actions, &attributes,
                              (char *[]){"hutch-warden", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return failure ? error_system(err, "starting %s", path) : 0;
}

static int start(int state_dir, int lock, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "making a socket pair");
    control = ends[0];
    int result = spawn((const int[]){ends[1], state_dir, lock}, err);
    close(ends[1]);
    return result;
}

static void read_means(const struct frame *ready, struct warden_means *means)
{
    *means = (struct warden_means){
        .driver = (enum storage_driver)frame_int(ready, WARDEN_DRIVER, STORAGE_DIRECTORY),
        .network = frame_int(ready, WARDEN_NETWORK, false),
        .has_cgroups = frame_int(ready, WARDEN_HAS_CGROUPS, false),
        .limits_cpu = frame_int(ready, WARDEN_LIMITS_CPU, false),
        .weaknesses = frame_str(ready, WARDEN_WEAKNESS) ? json_array() : NULL,
    };
    frame_foreach (ready, WARDEN_WEAKNESS, sentence)
        json_array_append_new(means->weaknesses, json_string(sentence.value));
}

int warden_launch(const struct warden_settings *settings, struct warden_means *means,
                  struct error *err)
{
    if (start(settings->state_dir, settings->lock, err) < 0)
        return -1;

    auto_channel struct channel call = CHANNEL(-1);
    struct frame_writer request = frame_begin(&call.out, WARDEN_SETUP);
    frame_put_int(request, WARDEN_GATEWAY_GID, settings->gateway_group);
    frame_put_int(request, WARDEN_GATEWAY_UID, settings->gateway_user);
    frame_put_str(request, WARDEN_LOCAL_USER, settings->local_user);
    frame_put_int(request, WARDEN_DRIVER, settings->driver);
    frame_put_int(request, WARDEN_POOL_MB, settings->pool_mb);
    frame_put_int(request, WARDEN_RESERVE_MB, settings->reserve_mb);
    frame_put_int(request, WARDEN_LOG_FORMAT, log_format);
    frame_put_str(request, WARDEN_CHAIN, settings->tls_chain);
    frame_put_str(request, WARDEN_KEY, settings->tls_key);
    frame_put_int(request, WARDEN_NETWORK, settings->network);
    frame_put_int(request, WARDEN_HAS_ROOTS, settings->mount_roots != NULL);
    for (size_t i = 0; i < json_array_size(settings->mount_roots); i++)
        frame_put_str(request, WARDEN_ROOT,
                      json_string_value(json_array_get(settings->mount_roots, i)));
    struct frame ready;
    if (warden_call(&call, WARDEN_READY, &ready, err) < 0)
        return -1;
    read_means(&ready, means);
    return 0;
}

int warden_examine(const struct warden_settings *settings,
                   void (*visit)(const struct frame *finding, void *context), void *context,
                   struct warden_means *means, struct error *err)
{
    auto_channel struct channel call = CHANNEL(-1);
    struct frame_writer request = frame_begin(&call.out, WARDEN_EXAMINE);
    frame_put_int(request, WARDEN_DRIVER, settings->driver);
    frame_put_int(request, WARDEN_NETWORK, settings->network);
    if (start(settings->state_dir, settings->state_dir, err) < 0 || warden_send(&call, err) < 0)
        return -1;

    struct frame frame;
    int result;
    while ((result = channel_reply(&call, &frame, WAIT_MS(CALL_TIMEOUT_MS), err)) == 0 &&
           frame.type == WARDEN_FINDING)
        visit(&frame, context);
    if (result == 0)
        read_means(&frame, means);
    warden_dismiss();
    return result;
}

int warden_assist(const struct warden_settings *settings, struct error *err)
{
    struct frame ready;
    auto_channel struct channel call = CHANNEL(-1);
    frame_put_int(frame_begin(&call.out, WARDEN_ASSIST), WARDEN_RESERVE_MB, settings->reserve_mb);
    return start(settings->state_dir, settings->lock, err) < 0
               ? -1
               : warden_call(&call, WARDEN_READY, &ready, err);
}

int warden_take_descriptor(struct error *err)
{
    int fd = io_receive_fd(control);
    return fd < 0 ? error_system(err, "taking a descriptor from the warden") : fd;
}

int warden_read_certificate(struct buf *chain, struct buf *key, struct error *err)
{
    struct frame answer;
    auto_channel struct channel call = CHANNEL(-1);
    frame_begin(&call.out, WARDEN_READ_CERTIFICATE);
    if (warden_call(&call, WARDEN_CERTIFICATE, &answer, err) < 0)
        return -1;
    buf_add(chain, frame_bytes(&answer, WARDEN_CHAIN).value,
            frame_bytes(&answer, WARDEN_CHAIN).len);
    buf_add(key, frame_bytes(&answer, WARDEN_KEY).value, frame_bytes(&answer, WARDEN_KEY).len);
    return chain->failed || key->failed ? error_no_memory(err) : 0;
}

bool warden_has_exited(void)
{
    return waitpid(warden_pid, NULL, WNOHANG) != 0;
}

void warden_dismiss(void)
{
    if (warden_pid > 0) {
        shutdown(control, SHUT_RDWR);
        waitpid(warden_pid, NULL, 0);
    }
}
