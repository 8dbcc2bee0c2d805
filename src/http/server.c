#include "http/server.h"

#include <netinet/in.h>

#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/lock.h"
#include "base/thread.h"
#include "http/json.h"
#include "http/tls.h"

#define HEAD_TIMEOUT_MS 10000
#define IDLE_TIMEOUT_MS 640000 /* longer than any SDK keeps a connection that it is not using */
#define RETRY_ACCEPT_MS 20
#define STALE_MS 1000   /* of idleness, before which a client may only be about to speak */
#define SHED_AT_ONCE 16 /* enough for any one request */

struct connection {
    struct transport transport; /* first, so that it leads here */
    struct http_reader reader;
    bool idle; /* it may be closed to make room */
    bool evicted;
    int64_t idle_since_ms;
    TAILQ_ENTRY(connection) among_idle;
};

static struct http_server server;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, connection) idle = TAILQ_HEAD_INITIALIZER(idle); /* the longest idle first */
static size_t connection_count;
static int reserve = -1; /* for the thread that accepts */

/* Returns false if the connection has been evicted. */
static bool set_idle(struct connection *connection, bool is_idle)
{
    HOLD(&lock);
    if (connection->idle)
        TAILQ_REMOVE(&idle, connection, among_idle);
    connection->idle = is_idle && !connection->evicted;
    if (connection->idle) {
        connection->idle_since_ms = clock_steady_ms();
        TAILQ_INSERT_TAIL(&idle, connection, among_idle);
    }
    return !connection->evicted;
}

int http_keep_connection(struct http_exchange *http, struct error *err)
{
    if (set_idle((struct connection *)http->request->transport, false))
        return 0;
    return error_set(err, ERROR_CANCELED, "the connection was closed to make room");
}

/* Under the lock. Closes the longest idle connection, if it has been so since `since_ms`. */
static bool evict(int64_t since_ms)
{
    struct connection *oldest = TAILQ_FIRST(&idle);
    if (!oldest || oldest->idle_since_ms > since_ms)
        return false;
    TAILQ_REMOVE(&idle, oldest, among_idle);
    oldest->idle = false;
    oldest->evicted = true;
    shutdown(oldest->transport.fd, SHUT_RDWR);
    connection_count--;
    return true;
}

static bool admit(void)
{
    HOLD(&lock);
    if (connection_count >= server.max_connections && !evict(NEVER))
        return false;
    connection_count++;
    return true;
}

static bool shed_stale(void)
{
    HOLD(&lock);
    int count = 0;
    while (count < SHED_AT_ONCE && evict(clock_steady_ms() - STALE_MS))
        count++;
    return count > 0;
}

static void dismiss(struct connection *connection)
{
    if (set_idle(connection, false)) { /* an evicted one has lost its place already */
        HOLD(&lock);
        connection_count--;
    }
    http_reader_free(&connection->reader);
    transport_close(&connection->transport);
    free(connection);
}

static void refuse(struct connection *connection, int status, const char *message)
{
    auto_exchange struct http_exchange http = http_exchange_new(&connection->reader);
    http.closing = true;
    http.patience_ms = 0;
    if (status == 503)
        http_add_header(&http, "Retry-After", "1");
    json_reply(&http, status, json_pack("{si so}", "code", status, "message", json_text(message)));
}

/* Returns whether another request may follow. */
static bool serve_request(struct connection *connection)
{
    struct error err;
    http_expect_message(&connection->reader);
    if (http_read_head(&connection->reader, WAIT_MS(HEAD_TIMEOUT_MS), &err) < 0) {
        if (err.kind == ERROR_TIMEOUT)
            refuse(connection, 408, "the request's headers took more than 10 s to arrive");
        else
            refuse(connection, err.kind == ERROR_TOO_LARGE ? 431 : 400, err.message);
        transport_linger(&connection->transport);
        return false;
    }
    if (!set_idle(connection, true)) /* to the back of the queue */
        return false;

    auto_exchange struct http_exchange http = http_exchange_new(&connection->reader);
    server.handle(&http);
    set_idle(connection, true);
    bool again = http.ended && !http.closing && connection->reader.complete;
    if (http.ended && !again)
        transport_linger(&connection->transport);
    return again;
}

static void *serve_connection(void *argument)
{
    struct connection *connection = argument;
    struct error err;
    bool welcome = tls_accept(&connection->transport, WAIT_MS(HEAD_TIMEOUT_MS), &err) == 0;
    if (!welcome && err.kind == ERROR_FORBIDDEN) {
        refuse(connection, 400, err.message);
        transport_linger(&connection->transport);
    }
    while (welcome && http_await_message(&connection->reader, WAIT_MS(IDLE_TIMEOUT_MS), &err) > 0 &&
           serve_request(connection))
        continue;
    dismiss(connection);
    return NULL;
}

static void take_connection(int fd, bool may_stay)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        close(fd);
        return;
    }
    connection->transport = TRANSPORT(fd);
    http_reader_init(&connection->reader, &connection->transport, HTTP_REQUEST);

    struct error err;
    connection->evicted = !may_stay || !admit();
    if (!set_idle(connection, true) || thread_start(serve_connection, connection, &err) < 0) {
        refuse(connection, 503, "the server has too many connections: try again shortly");
        dismiss(connection);
    }
}

static bool accept_one(bool may_stay)
{
    int fd = accept4(server.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0)
        take_connection(fd, may_stay);
    return fd >= 0 || errno == ECONNABORTED;
}

/* A client left in the backlog would hear nothing, so one descriptor is kept to refuse it with. */
static bool turn_away(void)
{
    if (!io_ready(server.listener, POLLIN))
        return false;
    fd_close(&reserve);
    bool refused = accept_one(false);
    reserve = eventfd(0, EFD_CLOEXEC);
    return refused;
}

static void *accept_connections(void *unused)
{
    for (;;) {
        if (reserve < 0)
            reserve = eventfd(0, EFD_CLOEXEC);
        if (accept_one(true))
            continue;
        bool lacks_descriptors = errno == EMFILE || errno == ENFILE;
        if (!lacks_descriptors || shed_stale() || !turn_away())
            clock_sleep_ms(RETRY_ACCEPT_MS);
    }
    return NULL;
}

int http_serve(const struct http_server *settings, struct error *err)
{
    server = *settings;
    io_tune_tcp(server.listener); /* connections inherit that */
    return thread_start(accept_connections, NULL, err);
}
