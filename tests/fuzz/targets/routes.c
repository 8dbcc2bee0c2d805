/* HTTP messages, and the way from a request to its route and its query. */
#include "fuzz.h"

#include "api/destination.h"
#include "api/router.h"
#include "http/content.h"

static const struct wait no_wait = {.deadline = 0, .caller = -1};

static void check_query(const struct query *query)
{
    auto_buf struct buf text = FUZZ_BUF;
    for (size_t i = 0; i < query->count; i++) {
        text_percent_encode(&text, query->pairs[i].name);
        buf_add_str(&text, "=");
        text_percent_encode(&text, query->pairs[i].value);
        buf_add_str(&text, "&");
    }
    struct query again;
    struct error err;
    CHECK(query_parse(text.data, &again, &err) == 0 && again.count == query->count);
    for (size_t i = 0; i < query->count; i++) {
        CHECK(text_equal(again.pairs[i].name, query->pairs[i].name));
        CHECK(text_equal(again.pairs[i].value, query->pairs[i].value));
        CHECK(query_get(query, query->pairs[i].name));
    }
}

static void check_route(const struct request *req)
{
    auto_free char *pattern = strdup(req->route->pattern + 1);
    size_t count = 0;
    for (char *rest = pattern, *part; (part = strsep(&rest, "/")); count++) {
        CHECK(count < req->segment_count);
        if (*part != '{') {
            CHECK(text_equal(part, req->segments[count]));
            continue;
        }
        *strchrnul(part, '}') = '\0';
        CHECK(*req->segments[count] && request_param(req, part + 1) == req->segments[count]);
    }
    CHECK(count == req->segment_count);
    CHECK(!req->sandbox_id || req->route->access >= NEEDS_SANDBOX_ID);
}

static void route(struct http_exchange *http, char *target)
{
    static const struct api_settings settings = {.domain = "hutch.example:8443"};
    struct request req = {.http = http, .settings = &settings};
    struct error err;
    if (destination_read(&req, &err) < 0 || router_read_target(&req, target, &err) < 0)
        return;
    CHECK(!req.sandbox_id || (req.port >= 1 && req.port <= UINT16_MAX));
    check_query(&req.query);

    auto_buf struct buf allowed = BUF(KIB);
    if (router_find(&req, &allowed))
        check_route(&req);
    else
        CHECK(!allowed.failed && !req.route);
}

/* A method, a space and a target, with no llhttp in the way. */
static void read_target(struct span input)
{
    static struct http_reader headless;
    auto_free char *method = fuzz_string(fuzz_take(&input, " ")), *target = fuzz_string(input);
    route(&(struct http_exchange){.request = &headless, .method = method}, target);
}

static void serve(struct http_reader *reader, struct buf *account)
{
    auto_exchange struct http_exchange http = http_exchange_new(reader);
    CHECK(!strpbrk(reader->target, "\r\n "));
    buf_printf(account, "%s %s\n", http.method, reader->target);

    int64_t offset, length;
    if (content_read_range(&http, &offset, &length))
        CHECK(length > 0 && (offset < 0 ? offset == -length : length <= INT64_MAX - offset));
    route(&http, reader->target);
}

static bool would_wait(int result, const struct error *err, struct feeder *feeder)
{
    if (result >= 0 || err->kind != ERROR_TIMEOUT)
        return false;
    feeder_feed(feeder);
    return true;
}

static bool read_message(struct http_reader *reader, struct feeder *feeder, struct buf *account)
{
    struct error err;
    int result;
    while (would_wait(result = http_read_head(reader, no_wait, &err), &err, feeder))
        continue;
    if (result < 0)
        return false;

    /* Headers are passed on to other servers, where a line break would start another. */
    for (size_t i = 0; i < reader->header_count; i++) {
        const struct http_header *header = &reader->headers[i];
        CHECK(!strpbrk(header->name, "\r\n :") && !strpbrk(header->value, "\r\n"));
        buf_printf(account, "%s: %s\n", header->name, header->value);
    }
    if (reader->parser.type == HTTP_REQUEST)
        serve(reader, account);

    size_t before = account->len;
    struct span piece;
    while ((result = http_read_body(reader, &piece, no_wait, &err)) != 0) {
        if (result > 0)
            buf_add(account, piece.bytes, piece.len);
        else if (!would_wait(result, &err, feeder))
            return false;
    }
    if (reader->parser.type == HTTP_REQUEST && reader->length >= 0 && !reader->parser.upgrade)
        CHECK(account->len - before == (size_t)reader->length);
    return true;
}

/* How much of a malformed message is seen before its fault depends on the cuts. */
static void read_messages(struct source *stream, const void *type, struct buf *account)
{
    auto_feeder struct feeder feeder;
    auto_transport struct transport transport = TRANSPORT(feeder_open(&feeder, stream));
    auto_reader struct http_reader reader;
    http_reader_init(&reader, &transport, *(const llhttp_type_t *)type);
    for (bool more = true; more; http_expect_message(&reader)) {
        auto_buf struct buf message = FUZZ_BUF;
        if (!read_message(&reader, &feeder, &message))
            return;
        buf_printf(account, "%zu %d ", message.len, reader.keep_alive);
        buf_add(account, buf_str(&message), message.len);
        more = reader.keep_alive && !reader.parser.upgrade;
    }
}

static void read_requests(struct span input)
{
    fuzz_compare_cuts(input, read_messages, &(llhttp_type_t){HTTP_REQUEST});
}

static void read_replies(struct span input)
{
    fuzz_compare_cuts(input, read_messages, &(llhttp_type_t){HTTP_RESPONSE});
}

FUZZ_TARGET("routes", {'t', read_target}, {'q', read_requests}, {'r', read_replies})
