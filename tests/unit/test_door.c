#include "unit.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "wire/door.h"

#define CLOSE "\x88\x00"
#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

/* A peer that says its piece a little at a time, as a network would, and is then lost. */
struct script {
    struct websocket socket;
    struct span unsaid;
    size_t awaited; /* how much it must hear before it speaks */
    struct buf heard, delivered;
};

static void script_free(struct script *script)
{
    buf_free(&script->heard);
    buf_free(&script->delivered);
}

static ssize_t say(struct websocket *socket, char *out, size_t size)
{
    struct script *script = (struct script *)socket;
    if (script->heard.len < script->awaited)
        return 0;
    size_t len = 1 + any_below(any_below(2) ? 3 : 9000);
    len = MIN(len, MIN(size, script->unsaid.len));
    memcpy(out, script->unsaid.bytes, len);
    script->unsaid = (struct span){script->unsaid.bytes + len, script->unsaid.len - len};
    return len ? (ssize_t)len : -1;
}

static ssize_t hear(struct websocket *socket, struct span bytes)
{
    buf_add(&((struct script *)socket)->heard, bytes.bytes, bytes.len);
    return (ssize_t)bytes.len;
}

static struct script script_of(struct span said, bool relay_is_client)
{
    return (struct script){{-1, relay_is_client, NEVER, .read = say, .write = hear},
                           said,
                           .heard = BUF(MIB),
                           .delivered = BUF(MIB)};
}

/* The local end sends `sent` and hangs up, unless that is empty. */
static bool play(struct script *script, struct span sent)
{
    int ends[2];
    char bytes[4096];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    auto_fd int local = ends[0], far = ends[1];
    if (sent.len > 0) {
        assert_int_equal(write(far, sent.bytes, sent.len), sent.len);
        shutdown(far, SHUT_WR);
    }
    bool closed = door_relay(&script->socket, local);
    for (ssize_t len; (len = recv(far, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        buf_add(&script->delivered, bytes, (size_t)len);
    return closed;
}

/* The examples of RFC 6455, section 5.7: plain, masked, in fragments, and with a ping between. */
TEST(frames_of_every_shape_give_their_payloads)
{
    AUTO(script_free)
    struct script script = script_of(BYTES("\x81\x05Hello"
                                           "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"
                                           "\x01\x03Hel\x89\x05Hello\x80\x02lo\x8a\x00" CLOSE),
                                     false);
    assert_true(play(&script, (struct span){0}));
    assert_string_equal(script.delivered.data, "HelloHelloHello");
    assert_memory_equal(script.heard.data, "\x8a\x05Hello", 7);
}

TEST(a_frame_may_be_longer_than_the_buffer)
{
    auto_buf struct buf said = BUF(MIB), payload = BUF(MIB);
    while (payload.len < 0x10001)
        buf_add(&payload, &(char){(char)any_number()}, 1);
    buf_add(&said, "\x82\x7f\0\0\0\0\0\x01\0\x01", 10);
    buf_add(&said, payload.data, payload.len);
    buf_add(&said, CLOSE, 2);
    AUTO(script_free) struct script script = script_of((struct span){said.data, said.len}, true);
    assert_true(play(&script, (struct span){0}));
    assert_same_bytes(&script.delivered, &payload);
}

TEST(a_client_masks_what_it_sends_and_then_closes)
{
    AUTO(script_free) struct script script = script_of(BYTES(CLOSE), true);
    script.awaited = 11 + 6;
    assert_true(play(&script, BYTES("Hello")));
    const char *heard = script.heard.data;
    assert_memory_equal(heard, "\x82\x85", 2);
    for (size_t i = 0; i < 5; i++)
        assert_int_equal(heard[6 + i] ^ heard[2 + i % 4], "Hello"[i]);
    assert_memory_equal(heard + 11, "\x88\x80", 2);
}

TEST(an_end_with_no_close_frame_is_a_loss)
{
    AUTO(script_free) struct script script = script_of(BYTES("\x82\x05Hel"), true);
    assert_false(play(&script, (struct span){0}));
    assert_string_equal(script.delivered.data, "Hel");
}

TEST(random_bytes_deliver_no_more_than_they_are)
{
    for (int round = 0; round < ROUNDS; round++) {
        auto_buf struct buf said = BUF(KIB);
        any_bytes(&said, 300);
        AUTO(script_free)
        struct script script = script_of((struct span){buf_str(&said), said.len}, round % 2);
        play(&script, (struct span){0});
        assert_true(script.delivered.len <= said.len);
    }
}
