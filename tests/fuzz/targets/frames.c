/* What a guest sends: frames, and the WebSocket that carries them from another service. */
#include "fuzz.h"

#include <sys/socket.h>

#include "wire/channel.h"
#include "wire/door.h"

/* Returns how many of the frame's bytes have this tag. */
static size_t check_tag(const struct frame *frame, int tag)
{
    size_t len = 0;
    frame_foreach (frame, tag, field) {
        CHECK(field.value + field.len < frame->fields + frame->len && !field.value[field.len]);
        len += FRAME_HEADER + field.len + 1;
    }
    const struct field first = frame_bytes(frame, tag);
    const char *text = frame_str(frame, tag);
    CHECK(!text || strlen(text) == first.len);
    CHECK((frame_int(frame, tag, 0) == frame_int(frame, tag, 1)) == (first.len == 8));
    return len;
}

static void check_frame(const struct frame *frame, struct span bytes)
{
    auto_buf struct buf again = FUZZ_BUF;
    struct frame_writer writer = frame_begin(&again, frame->type);
    bool seen[UINT8_MAX + 1] = {0};
    size_t found = 0;
    for (const char *at = frame->fields; at < frame->fields + frame->len;
         at += frame_size(at) + 1) {
        uint8_t tag = (uint8_t)at[FRAME_HEADER - 1];
        frame_put(writer, tag, at + FRAME_HEADER, frame_size(at) - FRAME_HEADER);
        found += seen[tag] ? 0 : check_tag(frame, tag);
        seen[tag] = true;
    }
    CHECK(found == frame->len);
    CHECK(fuzz_same(span_of(&again), bytes));

    struct error err;
    CHECK(frame_to_error(frame, &err) < 0 && err.kind < ERROR_KIND_COUNT);
}

static void parse(struct span input)
{
    struct frame frame, partial;
    struct error err;
    while (frame_parse(input.bytes, input.len, &frame, &err) > 0) {
        size_t size = frame_size(input.bytes);
        CHECK(size <= input.len && frame_parse(input.bytes, size - 1, &partial, &err) == 0);
        check_frame(&frame, (struct span){input.bytes, size});
        input = (struct span){input.bytes + size, input.len - size};
    }
}

static void receive_all(struct source *stream, const void *context, struct buf *account)
{
    auto_feeder struct feeder feeder;
    auto_channel struct channel channel = CHANNEL(feeder_open(&feeder, stream));
    struct frame frame;
    struct error err;
    for (int result; (result = channel_try_receive(&channel, &frame, &err)) >= 0;) {
        if (result == 0) {
            feeder_feed(&feeder);
            continue;
        }
        buf_printf(account, "%d %zu ", frame.type, frame.len);
        buf_add(account, frame.fields, frame.len);
    }
    buf_add_str(account, err.message);
}

static void receive(struct span input)
{
    fuzz_compare_cuts(input, receive_all, NULL);
}

struct peer {
    struct websocket socket;
    struct source *stream;
    struct span unsaid;
    size_t said;
};

static ssize_t say(struct websocket *socket, char *out, size_t size)
{
    struct peer *peer = (struct peer *)socket;
    struct error err;
    CHECK(size > 0);
    if (peer->unsaid.len == 0 && source_read(peer->stream, &peer->unsaid, &err) == 0)
        return -1;
    size_t len = MIN(size, peer->unsaid.len);
    memcpy(out, peer->unsaid.bytes, len);
    peer->unsaid = (struct span){peer->unsaid.bytes + len, peer->unsaid.len - len};
    peer->said += len;
    return (ssize_t)len;
}

static ssize_t hear(struct websocket *socket, struct span bytes)
{
    CHECK(bytes.len >= 2 && (bytes.bytes[1] & 0x80) == (socket->is_client ? 0x80 : 0));
    return (ssize_t)bytes.len;
}

static void relay_all(struct source *stream, const void *is_client, struct buf *account)
{
    struct peer peer = {{-1, *(const bool *)is_client, NEVER, .read = say, .write = hear},
                        .stream = stream};
    auto_feeder struct feeder far;
    auto_fd int local = feeder_open(&far, NULL);
    bool closed = door_relay(&peer.socket, local);

    char bytes[4 * KIB];
    for (ssize_t len; (len = recv(far.fd, bytes, sizeof bytes, 0)) > 0;)
        buf_add(account, bytes, (size_t)len);
    CHECK(account->len <= peer.said);
    buf_add_str(account, closed ? "closed" : "lost");
}

/* Nobody reads the local end meanwhile, and a socket holds only so many small writes. */
static void relay(struct span input)
{
    input.len = MIN(input.len, 512);
    fuzz_compare_cuts(input, relay_all, &(bool){input.len % 2});
}

FUZZ_TARGET("frames", {'f', parse}, {'c', receive}, {'w', relay})
