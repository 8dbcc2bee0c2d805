#include "egress/fetch.h"

#include "base/text.h"
#include "egress/trust.h"

#include <curl/curl.h>

#define REDIRECTS_MAX 10
#define STALL_MS 60000

DEFINE_RELEASE(release_url, CURLU *, curl_url_cleanup)
DEFINE_RELEASE(release_part, char *, curl_free)
#define auto_part AUTO(release_part)

void fetch_close(struct fetch *fetch)
{
    http_reader_free(&fetch->reply);
    transport_close(&fetch->transport);
    buf_free(&fetch->url);
}

static int read_body(struct source *source, struct span *piece, struct error *err)
{
    struct fetch *fetch = (struct fetch *)source;
    const struct wait wait = {MIN(fetch->wait.deadline, clock_steady_ms() + STALL_MS),
                              fetch->wait.caller};
    int result = clock_steady_ms() > wait.deadline
                     ? error_set(err, ERROR_TIMEOUT, "timed out")
                     : http_read_body(&fetch->reply, piece, wait, err);
    if (result < 0 && err->kind == ERROR_CLOSED)
        err->kind = ERROR_UNAVAILABLE;
    return result < 0 ? error_wrap(err, "reading from %s", destination_format(&fetch->to).text)
                      : result;
}

static char *part_of(CURLU *url, CURLUPart which, unsigned flags)
{
    char *text = NULL;
    curl_url_get(url, which, &text, flags);
    return text;
}

/* libcurl has put an address of any spelling into the usual one. Returns 1 if it takes TLS. */
static int read_destination(CURLU *url, struct destination *to, struct error *err)
{
    auto_part char *scheme = part_of(url, CURLUPART_SCHEME, 0);
    auto_part char *host = part_of(url, CURLUPART_HOST, 0);
    auto_part char *port = part_of(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    if (!scheme || !host || !port || (!text_equal(scheme, "http") && !text_equal(scheme, "https")))
        return error_set(err, ERROR_INVALID, "only http and https URLs can be fetched");

    struct range literal = {0};
    host[strcspn(host, "]")] = '\0';
    *to = (struct destination){.tenant = to->tenant, .port = (int)strtol(port, NULL, 10)};
    to->has_address = range_parse(host + (host[0] == '['), &literal);
    to->address = literal.first;
    if (!to->has_address && !domain_read(host, strlen(host), to->name))
        return error_set(err, ERROR_INVALID, "\"%.100s\" is not the name of a host", host);
    return text_equal(scheme, "https");
}

int fetch_read_destination(const char *text, struct destination *to, struct error *err)
{
    AUTO(release_url) CURLU *url = curl_url();
    (void)curl_url_set(url, CURLUPART_URL, text, 0); /* or it has no parts */
    return read_destination(url, to, err) < 0 ? -1 : 0;
}

static void write_request(CURLU *url, const struct fetch_request *request, bool authorized,
                          struct buf *out)
{
    auto_part char *host = part_of(url, CURLUPART_HOST, 0);
    auto_part char *port = part_of(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    auto_part char *path = part_of(url, CURLUPART_PATH, 0);
    auto_part char *query = part_of(url, CURLUPART_QUERY, 0);
    out->failed = !host || !path;
    buf_printf(out,
               "GET %s%s%s HTTP/1.1\r\nHost: %s%s%s\r\nUser-Agent: hutch/" HUTCH_VERSION "\r\n"
               "Connection: close\r\n%s",
               path ? path : "", query ? "?" : "", query ? query : "", host ? host : "",
               port ? ":" : "", port ? port : "", request->headers ? request->headers : "");
    if (authorized && request->authorization)
        buf_printf(out, "Authorization: %s\r\n", request->authorization);
    buf_add_str(out, "\r\n");
}

static int exchange(struct fetch *fetch, const struct fetch_request *request, bool secure,
                    const struct buf *head, struct error *err)
{
    const struct address_text literal = address_format(&fetch->to.address);
    const char *name = fetch->to.name[0] ? fetch->to.name : literal.text;
    if (buf_check(head, "the request", err) < 0 ||
        (fetch->transport.fd = dial_out(&fetch->to, request->policy, request->wait, err)) < 0)
        return -1;
    if (request->needs_tls && !secure && !fetch->to.is_opened)
        return error_set(err, ERROR_FORBIDDEN,
                         "only an address in network.allow_private may be asked without TLS");
    if ((secure && trust_connect(&fetch->transport, name, request->wait, err) < 0) ||
        transport_write(&fetch->transport, &(struct span){head->data, head->len}, 1, STALL_MS,
                        err) < 0)
        return -1;

    http_reader_init(&fetch->reply, &fetch->transport, HTTP_RESPONSE);
    do {
        http_expect_message(&fetch->reply);
        if (http_read_head(&fetch->reply, request->wait, err) < 0)
            return -1;
        fetch->status = fetch->reply.parser.status_code;
    } while (fetch->status < 200 && clock_steady_ms() < request->wait.deadline);
    return 0;
}

int fetch_open(struct fetch *fetch, const struct fetch_request *request, struct error *err)
{
    AUTO(release_url) CURLU *url = curl_url();
    char first_origin[DOMAIN_SIZE + 16], origin[sizeof first_origin];
    const char *location = request->url;

    for (int hop = 0; hop <= REDIRECTS_MAX; hop++) {
        CURLUcode flaw = curl_url_set(url, CURLUPART_URL, location, 0);
        if (flaw != CURLUE_OK)
            return error_set(err, ERROR_INVALID, "\"%.200s\" is not a URL: %s", location,
                             curl_url_strerror(flaw));
        fetch_close(fetch);
        fetch->body.read = read_body;
        fetch->wait = (struct wait){NEVER, request->wait.caller};
        fetch->to.tenant = request->tenant;
        auto_part char *whole = part_of(url, CURLUPART_URL, 0);
        buf_add_str(&fetch->url, whole ? whole : "");

        int secure = read_destination(url, &fetch->to, err);
        if (secure < 0)
            return -1;
        text_format(origin, sizeof origin, "%d %s", secure, destination_format(&fetch->to).text);
        if (hop == 0)
            memcpy(first_origin, origin, sizeof origin);

        auto_buf struct buf head = BUF(HTTP_HEAD_MAX);
        fetch->was_sent_elsewhere = !text_equal(origin, first_origin);
        write_request(url, request, !fetch->was_sent_elsewhere, &head);
        if (exchange(fetch, request, secure, &head, err) < 0)
            return error_wrap(err, "reaching %s", destination_format(&fetch->to).text);

        location = http_find_header(&fetch->reply, "Location");
        if (fetch->status / 100 != 3 || !location)
            return 0;
    }
    return error_set(err, ERROR_INVALID, "it redirects more than %d times", REDIRECTS_MAX);
}
