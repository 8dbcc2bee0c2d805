#include "unit.h"

#include <sys/socket.h>

#include "wire/channel.h"

static void connect_pair(struct channel *a, struct channel *b)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    *a = CHANNEL(ends[0]);
    *b = CHANNEL(ends[1]);
}

TEST(frames_arrive_whole_however_the_stream_is_cut)
{
    auto_channel struct channel sender, receiver;
    auto_buf struct buf stream = BUF(MIB);
    connect_pair(&sender, &receiver);
    for (int number = 0; number < ROUNDS; number++)
        frame_put_int(frame_begin(&stream, FRAME_DATA), FIELD_BYTES, number);

    int received = 0;
    while (stream.len > 0) {
        struct error err;
        struct frame frame;
        size_t piece = 1 + any_below(MIN(stream.len, 50));
        assert_int_equal(write(sender.fd, stream.data, piece), piece);
        buf_drop(&stream, piece);
        while (channel_try_receive(&receiver, &frame, &err) > 0)
            assert_int_equal(frame_int(&frame, FIELD_BYTES, -1), received++);
    }
    assert_int_equal(received, ROUNDS);
}

TEST(a_frame_larger_than_the_socket_crosses_in_steps)
{
    static const char zeros[FRAME_MAX - KIB];
    struct error err;
    struct frame frame;
    auto_channel struct channel sender, receiver;
    connect_pair(&sender, &receiver);
    frame_put(frame_begin(&sender.out, FRAME_DATA), FIELD_BYTES, zeros, sizeof zeros);

    while (channel_try_flush(&sender, &err) == 0)
        assert_int_equal(channel_try_receive(&receiver, &frame, &err), 0);
    assert_int_equal(channel_try_receive(&receiver, &frame, &err), 1);
    assert_int_equal(frame_bytes(&frame, FIELD_BYTES).len, sizeof zeros);
}

TEST(data_arrives_in_order_however_much_of_it_the_socket_takes_at_once)
{
    struct error err;
    struct frame frame;
    auto_channel struct channel sender, receiver;
    auto_buf struct buf bytes = BUF(MIB), sent = BUF(64 * MIB), received = BUF(64 * MIB);
    connect_pair(&sender, &receiver);
    any_bytes(&bytes, 3 * FRAME_CHUNK);

    for (int rounds_left = 100, flushed = 0; rounds_left > 0 || !flushed; rounds_left--) {
        if (rounds_left > 0) {
            size_t at = any_below(bytes.len + 1);
            channel_add_data(&sender, buf_str(&bytes) + at, bytes.len - at);
            buf_add(&sent, buf_str(&bytes) + at, bytes.len - at);
        }
        if (rounds_left > 0 && any_below(2)) {
            flushed = 0;
            continue;
        }
        flushed = channel_try_flush(&sender, &err);
        assert_int_not_equal(flushed, -1);
        int result;
        while ((result = channel_try_receive(&receiver, &frame, &err)) > 0) {
            struct field data = frame_bytes(&frame, FIELD_BYTES);
            buf_add(&received, data.value, data.len);
        }
        assert_int_equal(result, 0);
    }
    assert_same_bytes(&received, &sent);
}

TEST(data_too_large_for_a_frame_is_not_sent)
{
    static const char zeros[FRAME_MAX];
    struct error err;
    auto_channel struct channel sender, receiver;
    connect_pair(&sender, &receiver);
    channel_add_data(&sender, zeros, sizeof zeros);
    assert_error(channel_flush(&sender, WAIT_FOREVER, &err), err, ERROR_TOO_LARGE, "larger");
    assert_false(io_ready(receiver.fd, POLLIN));
}

TEST(a_peers_last_error_is_heard_before_its_leaving)
{
    struct error err;
    struct frame frame;
    auto_channel struct channel peer, channel;
    connect_pair(&peer, &channel);
    channel_finish(&peer, &(struct error){ERROR_EXISTS, "taken"}, WAIT_FOREVER);
    channel_close(&peer);

    assert_error(channel_reply(&channel, &frame, WAIT_FOREVER, &err), err, ERROR_EXISTS, "taken");
    assert_error(channel_reply(&channel, &frame, WAIT_FOREVER, &err), err, ERROR_CLOSED, "closed");
}

TEST(a_wait_ends_at_its_deadline_or_when_its_caller_leaves)
{
    struct error err;
    struct frame frame;
    auto_channel struct channel silent, channel, client, caller;
    connect_pair(&silent, &channel);
    assert_int_equal(channel_receive(&channel, &frame, WAIT_MS(5), &err), -1);
    assert_int_equal(err.kind, ERROR_TIMEOUT);

    connect_pair(&client, &caller);
    channel_close(&client);
    assert_int_equal(channel_receive(&channel, &frame, (struct wait){NEVER, caller.fd}, &err), -1);
    assert_int_equal(err.kind, ERROR_CANCELED);
}
