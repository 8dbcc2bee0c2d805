#include "wire/channel.h"

#include <sys/socket.h>

void channel_close(struct channel *channel)
{
    fd_close(&channel->fd);
    buf_free(&channel->in);
    buf_free(&channel->out);
    channel->taken = channel->sent = 0;
}

void channel_widen(const struct channel *channel)
{
    const int half = CHANNEL_WINDOW / 2; /* the kernel doubles it */
    (void)setsockopt(channel->fd, SOL_SOCKET, SO_SNDBUF, &half, sizeof half);
}

static int connection_closed(struct error *err)
{
    return error_set(err, ERROR_CLOSED, "the connection was closed");
}

/* Reads the rest of the frame that has begun, and a little more. Returns 0 if nothing is there. */
static int read_more(struct channel *channel, struct error *err)
{
    struct buf *in = &channel->in;
    buf_drop(in, channel->taken);
    channel->taken = 0;

    size_t wanted = 4 * KIB + (in->len >= FRAME_HEADER ? frame_size(in->data) - in->len : 0);
    char *room = buf_reserve(in, wanted);
    if (!room)
        return error_no_memory(err);
    ssize_t len = recv(channel->fd, room, wanted, MSG_DONTWAIT);
    if (len < 0 && errno == EAGAIN)
        return 0;
    if (len <= 0)
        return connection_closed(err);
    buf_commit(in, (size_t)len);
    return 1;
}

int channel_try_receive(struct channel *channel, struct frame *frame, struct error *err)
{
    for (;;) {
        const struct buf *in = &channel->in;
        int parsed =
            frame_parse(buf_str(in) + channel->taken, in->len - channel->taken, frame, err);
        if (parsed > 0)
            channel->taken += FRAME_HEADER + frame->len;
        if (parsed != 0)
            return parsed;
        int more = read_more(channel, err);
        if (more <= 0)
            return more;
    }
}

int channel_try_flush(struct channel *channel, struct error *err)
{
    struct buf *out = &channel->out;
    if (out->failed)
        return error_set(err, ERROR_TOO_LARGE, "the message is larger than 1 MiB");
    while (channel->sent < out->len) {
        ssize_t len = send(channel->fd, out->data + channel->sent, out->len - channel->sent,
                           MSG_DONTWAIT | MSG_NOSIGNAL);
        if (len < 0)
            return errno == EAGAIN ? 0 : connection_closed(err);
        channel->sent += (size_t)len;
    }
    buf_clear(out);
    channel->sent = 0;
    return 1;
}

void channel_add_data(struct channel *channel, const char *bytes, size_t len)
{
    struct buf *out = &channel->out;
    frame_announce_data(out, len);
    if (out->failed)
        return;
    struct iovec parts[] = {
        {out->data + channel->sent, out->len - channel->sent}, {(char *)bytes, len}, {"", 1}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    ssize_t result = sendmsg(channel->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

    size_t left = (size_t)MAX(result, 0);
    for (size_t i = 0; i < COUNT(parts); i++) {
        size_t sent = MIN(left, parts[i].iov_len);
        left -= sent;
        if (i == 0)
            channel->sent += sent;
        else
            buf_add(out, (char *)parts[i].iov_base + sent, parts[i].iov_len - sent);
    }
}

int channel_receive(struct channel *channel, struct frame *frame, struct wait wait,
                    struct error *err)
{
    /* Checked first, or a peer that never stops sending would never time out. */
    if (wait.deadline != NEVER && clock_steady_ms() > wait.deadline)
        return error_set(err, ERROR_TIMEOUT, "timed out");

    int result;
    while ((result = channel_try_receive(channel, frame, err)) == 0)
        if (io_wait(channel->fd, POLLIN, wait, err) < 0)
            return -1;
    return result < 0 ? -1 : 0;
}

int channel_reply(struct channel *channel, struct frame *frame, struct wait wait, struct error *err)
{
    if (channel_receive(channel, frame, wait, err) < 0)
        return -1;
    return frame->type == FRAME_ERROR ? frame_to_error(frame, err) : 0;
}

int channel_flush(struct channel *channel, struct wait wait, struct error *err)
{
    int result;
    while ((result = channel_try_flush(channel, err)) == 0)
        if (io_wait(channel->fd, POLLOUT, wait, err) < 0)
            return -1;
    return result < 0 ? -1 : 0;
}

void channel_finish(struct channel *channel, const struct error *error, struct wait wait)
{
    if (channel->out.failed && channel->sent == 0 && error)
        buf_clear(&channel->out);
    if (error)
        frame_add_error(&channel->out, error);
    else
        frame_begin(&channel->out, FRAME_DONE);

    struct error nobody_to_tell;
    (void)channel_flush(channel, wait, &nobody_to_tell);
}
