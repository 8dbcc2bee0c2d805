#include "sandbox/profiles/e2b/line.h"

#include <openssl/sha.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/random.h"
#include "base/ration.h"
#include "base/text.h"
#include "base/thread.h"
#include "http/digest.h"
#include "sandbox/journal.h"
#include "sandbox/profiles/e2b/envd.h"
#include "sandbox/profiles/e2b/keeper.h"
#include "sandbox/profiles/e2b/turn.h"
#include "sandbox/registry.h"
#include "store/remotes.h"
#include "store/sign.h"
#include "wire/channel.h"
#include "wire/door.h"

#define WEBSOCKET_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define REFUSAL_MAX (64 * KIB)
#define PATIENCE_MS 30000
#define PORT_CLOSED 502 /* which a proxy also says of a sandbox that is paused or gone */
#define WRONG_TOKEN 403
#define LINES_MAX 4096
#define PORT_OPENING_MS 5000
#define KNOCK_EVERY_MS 100

struct line {
    struct websocket socket;
    struct trip trip;
    struct remote remote;
    struct share share;
    int local;
};

/* A line can outlast its request, and so that request's share of the server. */
static struct ration lines = {
    .none_left = "the server has too many connections to remote sandboxes: try again shortly",
    .none_yours = "this tenant has too many connections to remote sandboxes: close some",
};

/* Each takes two descriptors more than its request, from those that are left for passing needs. */
void line_prepare(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    lines.for_all = (int64_t)MIN(LINES_MAX, files.rlim_max / 64);
    lines.for_one = lines.for_all / 2;
}

static struct store_signature token_of(const struct remote *remote)
{
    return store_sign("e2b guest", remote->door_salt);
}

static struct store_signature proof_of(const struct remote *remote)
{
    return store_sign("e2b door", remote->door_salt);
}

static int check_proof(const struct remote *remote, struct trip *trip, struct error *err)
{
    if (secret_equal(http_find_header(&trip->reply, DOOR_PROOF_HEADER), proof_of(remote).hex))
        return 0;
    trip->status = 0;
    return error_set(err, ERROR_UNAVAILABLE,
                     "something in the sandbox other than its guest has the port %d", DOOR_PORT);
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
        return check_proof(remote, trip, err);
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

/* Whatever has the port is sent the token, so each door has its own, which is not sent until that
 * door has the port. */
static int start_guest(struct remote *remote, struct error *err)
{
    struct remote fresh = *remote;
    random_text(fresh.door_salt, sizeof fresh.door_salt - 1, TEXT_LOWER TEXT_DIGITS);
    int started = envd_start_guest(remote, token_of(&fresh).hex, proof_of(&fresh).hex, err);
    if (started <= 0)
        return started;
    *remote = fresh;
    return remote_update(remote, err) < 0 ? -1 : 1;
}

int line_ensure_guest(struct remote *remote, bool is_new, struct error *err)
{
    int status = is_new ? PORT_CLOSED : knock(remote, err);
    if (status != PORT_CLOSED)
        return status == 101 ? 0 : -1;
    int started = start_guest(remote, err);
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

static int check_running(const struct sandbox *box, struct error *err)
{
    return sandbox_status(box).state == SANDBOX_RUNNING ? 0 : sandbox_not_running(err);
}

/* Root in the sandbox can kill the guest, and that is no reason to give up the files. It can also
 * drag this out, so a kill, a pause or a deadline must not have to wait for it. */
static int mend(struct sandbox *box, struct line *line, struct error *err)
{
    struct turn *turn = turn_take(box->info.id, line->local, err);
    if (!turn)
        return -1;
    int started = check_running(box, err) < 0 || remote_load(box->info.id, &line->remote, err) < 0
                      ? -1
                      : line_ensure_guest(&line->remote, false, err);
    turn_end(turn, started < 0 && sandbox_status(box).state == SANDBOX_RUNNING ? err : NULL);
    if (check_running(box, err) < 0)
        return -1;
    if (started > 0)
        journal_warn(box, "lost its processes: its guest had died, and was started again");
    return started;
}

/* A token is wrong if another line has just started a door. */
static int open_line(struct line *line, struct error *err)
{
    if (shake_hands(&line->remote, &line->trip, err) == 0)
        return 0;
    if (line->trip.status != PORT_CLOSED && line->trip.status != WRONG_TOKEN)
        return -1;
    trip_close(&line->trip);
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(line->remote.id, err);
    return !box || keeper_check(box, err) < 0 || check_running(box, err) < 0 ||
                   mend(box, line, err) < 0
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
    share_return(&line->share);
    return NULL;
}

int line_connect(const char *id, struct error *err)
{
    int ends[2];
    auto_free struct line *line = malloc(sizeof *line);
    if (!line)
        return error_no_memory(err);
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(id, err);
    if (!box || check_running(box, err) < 0 || remote_load(id, &line->remote, err) < 0)
        return -1;
    auto_share struct share share = {.ration = &lines, .owner = box->info.spec.tenant};
    if (share_resize(&share, 1, err) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "reaching the sandbox");
    line->trip = TRIP;
    line->local = line->trip.caller = ends[1];
    line->share = share;
    if (thread_start(carry, line, err) < 0) {
        close(ends[0]);
        close(ends[1]);
        return -1;
    }
    line = NULL;
    share.amount = 0;
    return ends[0];
}
