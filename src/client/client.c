#include "client/client.h"

#include <curl/curl.h>

#include "base/io.h"
#include "base/text.h"

#define USUAL_TIMEOUT_MS 60000
#define CONNECT_TIMEOUT_MS 10000L
#define UNREAD_MAX (64 * MIB)

struct client {
    struct source body;
    char detail[CURL_ERROR_SIZE]; /* of the last failure */
    struct credentials credentials;
    int interrupt;
    int grace_ms;
    CURLM *multi; /* keeps the connection between exchanges */

    CURL *exchange;
    struct curl_slist *headers;
    struct source *stream;
    struct span unsent;
    struct error stream_failure;
    struct buf received;
    size_t taken;
    int64_t deadline;
    bool interrupted;
    bool finished;
    CURLcode result;
};

static int read_body(struct source *body, struct span *piece, struct error *err);

struct client *client_open(const struct credentials *credentials, struct error *err)
{
    struct client *client = malloc(sizeof *client);
    CURLM *multi = client && !curl_global_init(CURL_GLOBAL_DEFAULT) ? curl_multi_init() : NULL;
    if (!multi) {
        free(client);
        error_fill(err, ERROR_INTERNAL, "libcurl could not start");
        return NULL;
    }
    *client = (struct client){
        .body = {read_body},
        .credentials = *credentials,
        .interrupt = -1,
        .multi = multi,
        .received = BUF(UNREAD_MAX),
    };
    return client;
}

struct client *client_open_other(const struct address *server, struct error *err)
{
    return client_open(&(struct credentials){.server = *server}, err);
}

static bool is_of_hutch(const struct client *client)
{
    return client->credentials.key[0];
}

struct client *client_clone(const struct client *client, struct error *err)
{
    struct client *clone = client_open(&client->credentials, err);
    if (clone)
        client_interrupt_on(clone, client->interrupt, client->grace_ms);
    return clone;
}

static void drop_exchange(struct client *client)
{
    if (client->exchange)
        curl_multi_remove_handle(client->multi, client->exchange);
    curl_easy_cleanup(TAKE(client->exchange));
    curl_slist_free_all(TAKE(client->headers));
    buf_clear(&client->received);
    client->unsent.len = client->taken = 0;
    client->interrupted = client->finished = false;
}

void client_close(struct client *client)
{
    drop_exchange(client);
    buf_free(&client->received);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    free(client);
}

void client_interrupt_on(struct client *client, int fd, int grace_ms)
{
    client->interrupt = fd;
    client->grace_ms = grace_ms;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *received = context;
    buf_add(received, bytes, size * count);
    return received->failed ? 0 : size * count;
}

static size_t supply(char *out, size_t size, size_t count, void *context)
{
    struct client *client = context;
    struct span *unsent = &client->unsent;
    int more = unsent->len > 0 ? 1 : source_read(client->stream, unsent, &client->stream_failure);
    if (more <= 0)
        return more < 0 ? CURL_READFUNC_ABORT : 0;
    size_t len = MIN(size * count, unsent->len);
    memcpy(out, unsent->bytes, len);
    *unsent = (struct span){unsent->bytes + len, unsent->len - len};
    return len;
}

static bool add_body(struct client *client, const struct client_request *request)
{
    CURL *curl = client->exchange;
    client->stream = request->stream;
    if (request->stream)
        return !(
            curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L) ||
            curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->stream_len) ||
            curl_easy_setopt(curl, CURLOPT_READFUNCTION, supply) ||
            curl_easy_setopt(curl, CURLOPT_READDATA, client));
    return !(curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)request->body->len) ||
             curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, buf_str(request->body)));
}

static bool add_header(struct client *client, const char *name, const char *value)
{
    char line[16 * KIB];
    struct curl_slist *longer = text_format(line, sizeof line, "%s%s", name, value)
                                    ? curl_slist_append(client->headers, line)
                                    : NULL;
    if (longer)
        client->headers = longer;
    return longer;
}

static bool add_headers(struct client *client, const struct client_request *request)
{
    for (const char *const *line = request->headers; line && *line; line++)
        if (!add_header(client, *line, ""))
            return false;
    return add_header(client, "Expect:", "") && /* or a large body would wait for a go-ahead */
           (request->keyless || !is_of_hutch(client) ||
            add_header(client, "X-API-Key: ", client->credentials.key)) &&
           (!request->content_type || add_header(client, "Content-Type: ", request->content_type));
}

static bool prepare(struct client *client, const struct client_request *request)
{
    const struct address *server = &client->credentials.server;
    auto_buf struct buf url = BUF(MIB);
    buf_printf(&url, "%s%s", server->url, request->path);
    CURL *curl = client->exchange = curl_easy_init();
    if (!curl || url.failed || !add_headers(client, request))
        return false;
    if (request->content_type && !add_body(client, request))
        return false;
    /* A proxy's loopback is not ours, and it would see the key. */
    if (server->local && curl_easy_setopt(curl, CURLOPT_PROXY, ""))
        return false;
    const char *authorities = getenv("SSL_CERT_FILE");
    if (authorities && *authorities && curl_easy_setopt(curl, CURLOPT_CAINFO, authorities))
        return false;
    return !(curl_easy_setopt(curl, CURLOPT_URL, url.data) ||
             curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->detail) ||
             curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L) ||
             curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method) ||
             curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers) ||
             curl_easy_setopt(curl, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION) ||
             curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) ||
             curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L) ||
             curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
             curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)request->silence_s) ||
             curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
             curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive) ||
             curl_easy_setopt(curl, CURLOPT_WRITEDATA, &client->received) ||
             curl_multi_add_handle(client->multi, curl));
}

static int wait_for_server(struct client *client, struct error *err)
{
    if (!client->interrupted && io_ready(client->interrupt, POLLIN)) {
        client->interrupted = true;
        client->deadline = MIN(client->deadline, clock_steady_ms() + client->grace_ms);
    }
    int64_t left = client->deadline - clock_steady_ms();
    if (left <= 0 && client->interrupted)
        return error_set(err, ERROR_CANCELED, "interrupted while waiting for the server");
    if (left <= 0)
        return error_set(err, ERROR_UNAVAILABLE, "the server at %s does not answer",
                         client->credentials.server.url);

    struct curl_waitfd interrupt = {.fd = client->interrupt, .events = CURL_WAIT_POLLIN};
    unsigned watched = client->interrupt >= 0 && !client->interrupted;
    if (curl_multi_poll(client->multi, &interrupt, watched, (int)MIN(left, USUAL_TIMEOUT_MS), NULL))
        return error_set(err, ERROR_INTERNAL, "libcurl could not wait for the server");
    return 0;
}

/* Runs the exchange until `len` bytes of the body are waiting to be taken, or it has finished. */
static int fill(struct client *client, size_t len, struct error *err)
{
    if (client->received.len - client->taken >= len)
        return 0;
    buf_drop(&client->received, client->taken);
    client->taken = 0;

    while (!client->finished) {
        int count;
        if (curl_multi_perform(client->multi, &count))
            return error_set(err, ERROR_INTERNAL, "libcurl could not run the request");
        const CURLMsg *outcome = curl_multi_info_read(client->multi, &count);
        if (outcome) {
            client->finished = true;
            client->result = outcome->data.result;
        } else if (client->received.len >= len) {
            break;
        } else if (wait_for_server(client, err) < 0) {
            return -1;
        }
    }
    return buf_check(&client->received, "the server's reply", err);
}

static int explain_end(const struct client *client, struct error *err)
{
    const struct address *server = &client->credentials.server;
    if (client->result == CURLE_ABORTED_BY_CALLBACK)
        return error_set(err, client->stream_failure.kind, "%s", client->stream_failure.message);
    if (client->result == CURLE_COULDNT_CONNECT && is_of_hutch(client))
        return error_set(err, ERROR_UNAVAILABLE,
                         "cannot connect to %s: is `hutch serve` running there?", server->url);
    if (client->result == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(err, ERROR_INVALID,
                         "%s is not trusted (%s): for a private authority, set SSL_CERT_FILE",
                         server->url, client->detail);
    return error_set(err, ERROR_CLOSED, "the connection to %s failed: %s", server->url,
                     client->result ? curl_easy_strerror(client->result) : "the reply is short");
}

int client_begin(struct client *client, const struct client_request *request, struct error *err)
{
    drop_exchange(client);
    int64_t timeout_ms = request->timeout_ms ? request->timeout_ms : USUAL_TIMEOUT_MS;
    client->deadline = timeout_ms == NEVER ? NEVER : clock_steady_ms() + timeout_ms;
    if (!prepare(client, request))
        return error_set(err, ERROR_INTERNAL, "libcurl could not make the request");
    if (fill(client, 1, err) < 0)
        return -1;

    long status = 0;
    curl_easy_getinfo(client->exchange, CURLINFO_RESPONSE_CODE, &status);
    return status > 0 ? (int)status : explain_end(client, err);
}

const char *client_header(struct client *client, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(client->exchange, name, 0, CURLH_HEADER, -1, &header) ? NULL
                                                                                  : header->value;
}

const char *client_take(struct client *client, size_t len, struct error *err)
{
    if (fill(client, len, err) < 0)
        return NULL;
    if (client->received.len - client->taken < len) {
        explain_end(client, err);
        return NULL;
    }
    client->taken += len;
    return buf_str(&client->received) + client->taken - len;
}

const char *client_take_rest(struct client *client, size_t *len, struct error *err)
{
    if (fill(client, SIZE_MAX, err) < 0 || (client->result && explain_end(client, err) < 0))
        return NULL;
    *len = client->received.len;
    return client_take(client, *len, err);
}

static int read_body(struct source *body, struct span *piece, struct error *err)
{
    struct client *client = (struct client *)body;
    if (fill(client, 1, err) < 0)
        return -1;
    *piece = (struct span){buf_str(&client->received) + client->taken,
                           client->received.len - client->taken};
    client->taken = client->received.len;
    return piece->len > 0 ? 1 : client->result ? explain_end(client, err) : 0;
}

struct source *client_body(struct client *client)
{
    return &client->body;
}
