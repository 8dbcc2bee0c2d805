#include "sandbox/operation.h"

#include <fcntl.h>

#include "base/lock.h"
#include "base/text.h"
#include "sandbox/registry.h"

#define EXIT_NOTICE_MS 100
#define FRAMES_BETWEEN_GLANCES 256

void operation_close(struct operation *op)
{
    tether_untie(&op->tether);
    channel_close(&op->guest);
}

int operation_check_user(const struct operation *op, struct error *err)
{
    const char *own = op->box->info.spec.user;
    bool is_own =
        !op->user || text_equal(op->user, DEFAULT_USER) || (own && text_equal(op->user, own));
    return profile_require(op->box->profile, is_own ? 0 : FEATURE_USERS, err);
}

struct frame_writer operation_begin(struct operation *op, enum guest_frame type)
{
    operation_close(op);
    struct frame_writer request = frame_begin(&op->guest.out, type);
    frame_put_int(request, GUEST_VERSION, GUEST_PROTOCOL);
    const char *user = op->user ? op->user : op->box->info.spec.user;
    frame_put_str(request, GUEST_USER, user ? user : DEFAULT_USER);
    frame_put_str(request, GUEST_ROOT, op->root);
    return request;
}

struct frame_writer operation_begin_at(struct operation *op, enum guest_frame type,
                                       const char *path)
{
    struct frame_writer request = operation_begin(op, type);
    frame_put_str(request, GUEST_PATH, path);
    return request;
}

static int copy_exit_fd(const struct sandbox *box)
{
    HOLD(&registry_lock);
    errno = ESRCH;
    return box->status.state == SANDBOX_RUNNING ? fcntl(box->exit_fd, F_DUPFD_CLOEXEC, 0) : -1;
}

/* A guest's connections close a moment before it is seen to have exited. */
static int explain_closing(const struct operation *op, struct error *err)
{
    if (err->kind != ERROR_CLOSED)
        return -1;
    auto_fd int exit_fd = copy_exit_fd(op->box);
    if (exit_fd < 0 && errno == EMFILE)
        return error_system(err, "asking whether the sandbox is running");
    if (exit_fd < 0 || io_wait(exit_fd, POLLIN, WAIT_MS(EXIT_NOTICE_MS), err) == 0)
        return sandbox_not_running(err);
    if (op->box->profile->is_remote)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the connection to the remote sandbox was lost, or the process doing this "
                         "inside it was killed");
    return error_set(
        err, ERROR_INTERNAL,
        "the process doing this inside the sandbox was killed, perhaps for want of memory");
}

static bool caller_has_gone(const struct operation *op)
{
    return io_ready(op->wait.caller, POLLRDHUP);
}

static int read_reply(struct operation *op, struct frame *frame, struct error *err)
{
    /* A wait would notice these, but a guest that never stops sending is never waited for. */
    bool is_due = ++op->frames_read % FRAMES_BETWEEN_GLANCES == 0;
    if (is_due && caller_has_gone(op))
        return error_set(err, ERROR_CANCELED, "the client has gone");
    if (is_due && sandbox_status(op->box).state == SANDBOX_ENDED) {
        (void)sandbox_not_running(err);
        return -1;
    }
    if (channel_reply(&op->guest, frame, op->wait, err) == 0)
        return frame->type != FRAME_DONE;
    if (err->kind == ERROR_TIMEOUT)
        return error_set(err, ERROR_TIMEOUT, "the sandbox did not answer in time");
    if (err->kind == ERROR_CANCELED && !caller_has_gone(op)) /* it would get no answer at all */
        return operation_unexpected(err);
    return explain_closing(op, err);
}

static int connect_to_guest(struct operation *op, struct error *err)
{
    op->guest.fd = op->box->profile->connect(op->box->info.id, err);
    return op->guest.fd < 0 ? explain_closing(op, err)
                            : tether_tie(&op->tether, op->box, op->guest.fd, err);
}

int operation_send(struct operation *op, struct error *err)
{
    if (op->guest.out.failed)
        return error_set(err, ERROR_TOO_LARGE,
                         "the request, with the sandbox's variables, is larger than 1 MiB");
    if (op->guest.fd < 0 && connect_to_guest(op, err) < 0)
        return -1;

    if (channel_flush(&op->guest, op->wait, err) == 0)
        return 0;
    if (err->kind != ERROR_CLOSED)
        return -1;
    /* A guest that stops reading has usually said why. */
    struct frame frame;
    return read_reply(op, &frame, err) < 0 ? -1 : operation_unexpected(err);
}

int operation_next(struct operation *op, struct frame *frame, struct error *err)
{
    return op->guest.out.len > 0 && operation_send(op, err) < 0 ? -1 : read_reply(op, frame, err);
}

int operation_expect(struct operation *op, int type, struct frame *frame, struct error *err)
{
    if (operation_next(op, frame, err) < 0)
        return -1;
    return frame->type == type ? 0 : operation_unexpected(err);
}

int operation_complete(struct operation *op, struct error *err)
{
    struct frame done;
    return operation_expect(op, FRAME_DONE, &done, err);
}

int operation_unexpected(struct error *err)
{
    return error_set(err, ERROR_INTERNAL, "the sandbox's guest sent a malformed answer");
}
