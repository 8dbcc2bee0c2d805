#include "sandbox/profiles/e2b/line.h"

#include <openssl/sha.h>
#include <sys/socket.h>

#include "base/lock.h"
#include "base/random.h"
#include "base/text.h"
#include "base/thread.h"
#include "sandbox/lifecycle.h"
#include "sandbox/profiles/e2b/envd.h"
#include "sandbox/profiles/e2b/keeper.h"
#include "store/remotes.h"
#include "wire/channel.h"
#include "wire/door.h"

#define WEBSOCKET_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define REFUSAL_MAX (64 * KIB)
#define PATIENCE_MS 30000
#define PORT_CLOSED 502 /* which a proxy also says of a sandbox that is paused or gone */
#define PORT_OPENING_MS 5000
#define KNOCK_EVERY_MS 100

struct line {
    struct websocket socket;
    struct trip trip;
    struct remote remote;
    int local;
};

static struct remote_mark token_of(const struct remote *remote)
{
    return store_remote_mark("e2b guest", remote->id);
}

static int shake_hands(const struct remote *remote, struct trip *trip, struct error *err)
{
    uint8_t nonce[16], sum[SHA_DIGEST_LENGTH];
    auto_buf struct buf key = BUF(KIB), headers = BUF(KIB);
    random_bytes(nonce, sizeof nonce);
    text_add_base64(&key, nonce, sizeof nonce);
    buf_printf(&headers,
               "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
               "Sec-WebSocket-Key: %s\r\n" DOOR_TOKEN_HEADER ": %s\r\n" DOOR_ACCEPT_HEADER ": ",
               buf_str(&key), token_of(remote).hex);
    buf_add_str(&key, WEBSOCKET_GUID);
    SHA1((const uint8_t *)buf_str(&key), key.len, sum);
    text_add_base64(&headers, sum, sizeof sum);
    buf_add_str(&headers, "\r\n");

    const struct trip_request request = {"GET", "/", buf_str(&headers), .timeout_ms = QUICK_MS};
    trip->body.limit = REFUSAL_MAX; /* root in the sandbox may be the one to answer */
    if (remote_ask(remote, DOOR_PORT, request, trip, err) < 0)
        return -1;
    if (trip->status == 101)
        return 0;
    service_refused(trip, err);
    err->kind = ERROR_UNAVAILABLE;
    return error_wrap(err, "reaching the sandbox's guest");
}

/* Returns the status, or 0 if there was no answer. */
static int knock(const struct remote *remote, struct error *err)
{
    auto_trip struct trip trip = TRIP;
    (void)shake_hands(remote, &trip, err);
    return trip.status;
}

int line_ensure_guest(const struct remote *remote, bool is_new, struct error *err)
{
    int status = is_new ? PORT_CLOSED : knock(remote, err);
    if (status != PORT_CLOSED)
        return status == 101 ? 0 : -1;
    int started = envd_start_guest(remote, token_of(remote).hex, err);
    if (started < 0)
        return -1;

    /* A service may take a moment to notice a new port. */
    int64_t deadline = clock_steady_ms() + PORT_OPENING_MS;
    while ((status = knock(remote, err)) == PORT_CLOSED && started && clock_steady_ms() < deadline)
        clock_sleep_ms(KNOCK_EVERY_MS);
    if (status == 101)
        return started;
    return started ? -1 : error_wrap(err, "something in the sandbox has the port %d", DOOR_PORT);
}

/* Root in the sandbox can kill the guest, and that is no reason to give up the files. */
static int mend(struct sandbox *box, const struct remote *remote, struct error *err)
{
    HOLD(&box->changing);
    if (box->status.state != SANDBOX_RUNNING)
        return sandbox_not_running(err);
    int started = line_ensure_guest(remote, false, err);
    if (started > 0)
        journal_warn(box, "lost its processes: its guest had died, and was started again");
    return started;
}

static int open_line(struct line *line, struct error *err)
{
    if (shake_hands(&line->remote, &line->trip, err) == 0)
        return 0;
    if (line->trip.status != PORT_CLOSED)
        return -1;
    trip_close(&line->trip);
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(line->remote.id, err);
    return !box || keeper_check(box, err) < 0 || mend(box, &line->remote, err) < 0
               ? -1
               : shake_hands(&line->remote, &line->trip, err);
}

static ssize_t read_some(struct websocket *socket, char *out, size_t size)
{
    struct error err;
    ssize_t len = transport_read(&((struct line *)socket)->trip.transport, out, size,
                                 (struct wait){0, -1}, &err);
    return len > 0 ? len : len < 0 && err.kind == ERROR_TIMEOUT ? 0 : -1;
}

static ssize_t write_some(struct websocket *socket, struct span bytes)
{
    struct error ignored;
    return transport_try_write(&((struct line *)socket)->trip.transport, bytes, &ignored);
}

/* After a loss the caller waits to hear of it until we know why, so that it can say. */
static void relay(struct line *line)
{
    const struct http_reader *reply = &line->trip.reply;
    line->socket = (struct websocket){
        .fd = line->trip.transport.fd,
        .is_client = true,
        .patience_ms = PATIENCE_MS,
        .early = {buf_str(&reply->in) + reply->parsed, reply->in.len - reply->parsed},
        .read = read_some,
        .write = write_some,
    };
    if (door_relay(&line->socket, line->local) || io_ready(line->local, POLLRDHUP))
        return;
    struct error unknown;
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(line->remote.id, &unknown);
    if (box)
        (void)keeper_check(box, &unknown);
}

static void *carry(void *argument)
{
    auto_free struct line *line = argument;
    auto_channel struct channel caller = CHANNEL(line->local);
    struct error err;
    if (open_line(line, &err) == 0)
        relay(line);
    else
        channel_finish(&caller, &err, WAIT_MS(PATIENCE_MS));
    trip_close(&line->trip);
    return NULL;
}

static int check_running(const char *id, struct error *err)
{
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(id, err);
    return box && sandbox_status(box).state == SANDBOX_RUNNING ? 0 : sandbox_not_running(err);
}

int line_connect(const char *id, struct error *err)
{
    int ends[2];
    auto_free struct line *line = malloc(sizeof *line);
    if (!line)
        return error_no_memory(err);
    if (check_running(id, err) < 0 || remote_load(id, &line->remote, err) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "reaching the sandbox");
    line->local = ends[1];
    line->trip = TRIP;
    if (thread_start(carry, line, err) < 0) {
        close(ends[0]);
        close(ends[1]);
        return -1;
    }
    line = NULL;
    return ends[0];
}
