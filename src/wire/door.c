/* Real frames, and not bare bytes after the handshake: some proxies parse them, they let a quiet
 * connection be kept alive, and they tell an end from a loss. */
#include "wire/door.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/random.h"

#define PAYLOAD_MAX ((size_t)UINT16_MAX)
#define HEADER_MAX 14
#define CONTROL_MAX 125
#define HEARTBEAT_MS 20000

enum {
    OP_BINARY = 2,
    OP_CLOSE = 8,
    OP_PING,
    OP_PONG,
    FINAL = 0x80,
    MASKED = 0x80,
    LENGTH_IN_2 = 126,
    LENGTH_IN_8 = 127,
};

struct relay {
    struct websocket *peer;
    int local;
    bool hung_up; /* `local` has, though it may have left bytes to read */
    bool said_close, heard_close, lost;
    int64_t sent_ms, progress_ms;

    size_t out_start, out_end;
    size_t in_start, in_end;
    size_t ready;       /* bytes at in_start that are payload, and unmasked */
    uint64_t remaining; /* of the frame's payload, beyond those */
    uint8_t mask[4];
    uint64_t mask_at;
    uint8_t out[HEADER_MAX + PAYLOAD_MAX], in[PAYLOAD_MAX];
};

static void apply_mask(uint8_t *bytes, size_t len, const uint8_t mask[4], uint64_t at)
{
    for (size_t i = 0; (mask[0] | mask[1] | mask[2] | mask[3]) && i < len; i++)
        bytes[i] ^= mask[(at + i) % 4];
}

static bool can_send(const struct relay *relay)
{
    return relay->out_start == relay->out_end && !relay->said_close;
}

/* Puts a header before the payload, which lies HEADER_MAX into `out`. */
static void queue(struct relay *relay, int opcode, size_t len)
{
    uint8_t *at = relay->out + HEADER_MAX;
    if (relay->peer->is_client) {
        random_bytes(at -= 4, 4);
        apply_mask(at + 4, len, at, 0);
    }
    if (len >= LENGTH_IN_2) {
        *--at = (uint8_t)len;
        *--at = (uint8_t)(len >> 8);
    }
    *--at = (uint8_t)((relay->peer->is_client ? MASKED : 0) | MIN(len, LENGTH_IN_2));
    *--at = (uint8_t)(FINAL | opcode);
    relay->out_start = (size_t)(at - relay->out);
    relay->out_end = HEADER_MAX + len;
    relay->said_close = opcode == OP_CLOSE;
}

/* This and the next steps never wait. Each returns whether it got anywhere. */
static bool take_from_local(struct relay *relay)
{
    if (!can_send(relay))
        return false;
    ssize_t len = relay->heard_close
                      ? 0
                      : recv(relay->local, relay->out + HEADER_MAX, PAYLOAD_MAX, MSG_DONTWAIT);
    if (len >= 0 || errno != EAGAIN) {
        relay->hung_up |= len <= 0;
        relay->progress_ms = clock_steady_ms();
        queue(relay, len > 0 ? OP_BINARY : OP_CLOSE, (size_t)MAX(len, 0));
    } else if (clock_steady_ms() >= relay->sent_ms + HEARTBEAT_MS) {
        queue(relay, OP_PONG, 0); /* one that was not asked for needs no answer */
    }
    return !can_send(relay);
}

static bool give_to_peer(struct relay *relay)
{
    const struct span unsent = {(char *)relay->out + relay->out_start,
                                relay->out_end - relay->out_start};
    ssize_t len = unsent.len ? relay->peer->write(relay->peer, unsent) : 0;
    relay->lost |= len < 0;
    if (len > 0) {
        relay->out_start += (size_t)len;
        relay->sent_ms = clock_steady_ms();
    }
    return len > 0;
}

static bool take_from_peer(struct relay *relay)
{
    if (relay->ready > 0 || relay->heard_close)
        return false;
    memmove(relay->in, relay->in + relay->in_start, relay->in_end -= relay->in_start);
    relay->in_start = 0;
    ssize_t len = relay->peer->read(relay->peer, (char *)relay->in + relay->in_end,
                                    sizeof relay->in - relay->in_end);
    relay->lost |= len < 0;
    relay->in_end += (size_t)MAX(len, 0);
    return len > 0;
}

/* A ping that finds us sending goes unanswered, since what we send shows that we live. */
static void take_control(struct relay *relay, int opcode)
{
    size_t len = relay->remaining;
    relay->heard_close = opcode == OP_CLOSE;
    if (opcode == OP_PING && can_send(relay)) {
        memcpy(relay->out + HEADER_MAX, relay->in + relay->in_start, len);
        apply_mask(relay->out + HEADER_MAX, len, relay->mask, 0);
        queue(relay, OP_PONG, len);
    }
    relay->in_start += len;
    relay->remaining = 0;
}

static bool read_header(struct relay *relay)
{
    const uint8_t *at = relay->in + relay->in_start;
    size_t held = relay->in_end - relay->in_start;
    if (held < 2)
        return false;
    int opcode = at[0] & 0x0f;
    uint64_t len = at[1] & 0x7f;
    size_t extra = len == LENGTH_IN_8 ? 8 : len == LENGTH_IN_2 ? 2 : 0;
    size_t masking = at[1] & MASKED ? sizeof relay->mask : 0;
    relay->lost |= opcode >= OP_CLOSE && len > CONTROL_MAX;
    if (relay->lost || held < 2 + extra + masking + (opcode >= OP_CLOSE ? len : 0))
        return false;

    relay->remaining = extra ? 0 : len;
    for (size_t i = 0; i < extra; i++)
        relay->remaining = relay->remaining << 8 | at[2 + i];
    memset(relay->mask, 0, sizeof relay->mask);
    memcpy(relay->mask, at + 2 + extra, masking);
    relay->mask_at = 0;
    relay->in_start += 2 + extra + masking;
    if (opcode >= OP_CLOSE)
        take_control(relay, opcode);
    return true;
}

/* What `local` no longer reads is dropped, so that its last words still get through. */
static bool give_to_local(struct relay *relay)
{
    bool moved = false;
    while (!relay->heard_close) {
        if (relay->ready == 0 && relay->remaining == 0) {
            if (!read_header(relay))
                break;
            moved = true;
            continue;
        }
        uint8_t *at = relay->in + relay->in_start;
        if (relay->ready == 0) {
            relay->ready = MIN(relay->remaining, relay->in_end - relay->in_start);
            apply_mask(at, relay->ready, relay->mask, relay->mask_at);
            relay->mask_at += relay->ready;
            relay->remaining -= relay->ready;
        }
        if (relay->ready == 0)
            break;
        ssize_t len = send(relay->local, at, relay->ready, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (len < 0 && errno == EAGAIN)
            break;
        size_t done = len < 0 ? relay->ready : (size_t)len;
        relay->in_start += done;
        relay->ready -= done;
        moved = true;
    }
    return moved;
}

static int64_t end_of_patience(const struct relay *relay)
{
    return relay->hung_up && relay->peer->patience_ms != NEVER
               ? relay->progress_ms + relay->peer->patience_ms
               : NEVER;
}

static void await_either(struct relay *relay)
{
    short of_local = (short)((can_send(relay) ? POLLIN : 0) | (relay->ready ? POLLOUT : 0));
    short of_peer =
        (short)((relay->ready ? 0 : POLLIN) | (relay->out_start < relay->out_end ? POLLOUT : 0));
    struct pollfd fds[] = {{of_local || !relay->hung_up ? relay->local : -1, of_local, 0},
                           {of_peer ? relay->peer->fd : -1, of_peer, 0}};
    int64_t beat = can_send(relay) ? relay->sent_ms + HEARTBEAT_MS : NEVER;
    poll(fds, COUNT(fds), clock_poll_timeout(MIN(beat, end_of_patience(relay))));
    if (fds[0].revents & POLLHUP && !relay->hung_up) {
        relay->hung_up = true;
        relay->progress_ms = clock_steady_ms();
    }
}

bool door_relay(struct websocket *peer, int local)
{
    static bool (*const steps[])(struct relay *) = {give_to_local, take_from_local, give_to_peer,
                                                    take_from_peer};
    auto_free struct relay *relay = calloc(1, sizeof *relay);
    if (!relay || peer->early.len > sizeof relay->in)
        return false;
    relay->peer = peer;
    relay->local = local;
    relay->sent_ms = clock_steady_ms();
    if (peer->early.len > 0)
        memcpy(relay->in, peer->early.bytes, relay->in_end = peer->early.len);

    while (!relay->lost && !relay->heard_close && clock_steady_ms() < end_of_patience(relay)) {
        bool moved = false;
        for (size_t i = 0; i < COUNT(steps); i++)
            moved |= steps[i](relay);
        if (!moved && !relay->lost)
            await_either(relay);
    }
    return relay->heard_close;
}
