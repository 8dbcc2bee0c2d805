#include "http/reader.h"

#include <string.h>

#define HEAD_READ_SIZE (4 * KIB)
#define BODY_READ_SIZE (128 * KIB)

static int add_text(llhttp_t *parser, const char *at, size_t len)
{
    struct http_reader *reader = parser->data;
    if (!reader->head_complete) /* trailers are dropped */
        buf_add(&reader->head, at, len);
    return 0;
}

static int on_text(llhttp_t *parser, const char *at, size_t len)
{
    return memchr(at, '\0', len) ? -1 : add_text(parser, at, len);
}

static int on_text_complete(llhttp_t *parser)
{
    return add_text(parser, "", 1);
}

static int on_headers_complete(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    reader->head_complete = true;
    if (parser->type == HTTP_RESPONSE && (reader->answers_head || parser->status_code < 200 ||
                                          parser->status_code == 204 || parser->status_code == 304))
        parser->flags |= F_SKIPBODY;
    reader->keep_alive = llhttp_should_keep_alive(parser);
    reader->length =
        parser->flags & F_CONTENT_LENGTH ? (int64_t)MIN(parser->content_length, INT64_MAX) : -1;
    return HPE_PAUSED;
}

/* Chunks are joined up where they lie in the input, over the framing that was between them. */
static int on_body(llhttp_t *parser, const char *at, size_t len)
{
    struct http_reader *reader = parser->data;
    if (reader->piece_len == 0)
        reader->piece = (char *)at;
    else
        memmove(reader->piece + reader->piece_len, at, len);
    reader->piece_len += len;
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    ((struct http_reader *)parser->data)->complete = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_text,
    .on_url_complete = on_text_complete,
    .on_header_field = on_text,
    .on_header_field_complete = on_text_complete,
    .on_header_value = on_text,
    .on_header_value_complete = on_text_complete,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

void http_reader_init(struct http_reader *reader, struct transport *transport, llhttp_type_t type)
{
    *reader = (struct http_reader){
        .transport = transport,
        .in = BUF(BODY_READ_SIZE),
        .head = BUF(2 * HTTP_HEAD_MAX),
    };
    llhttp_init(&reader->parser, type, &callbacks);
    reader->parser.data = reader;

    /* Browsers take a reply whose lines end in a bare LF. Ours are rewritten before anyone sees
     * them. */
#if LLHTTP_VERSION_MAJOR >= 9
    llhttp_set_lenient_optional_cr_before_lf(&reader->parser, type == HTTP_RESPONSE);
#else
    llhttp_set_lenient_headers(&reader->parser, type == HTTP_RESPONSE);
#endif
}

void http_reader_free(struct http_reader *reader)
{
    buf_free(&reader->in);
    buf_free(&reader->head);
}

/* Returns 1 once there is input to parse, or 0 at the end of the stream. */
static int fill(struct http_reader *reader, size_t size, struct wait wait, struct error *err)
{
    if (reader->parsed < reader->in.len)
        return 1;
    buf_clear(&reader->in);
    reader->parsed = 0;
    char *room = buf_reserve(&reader->in, size);
    if (!room)
        return error_no_memory(err);
    ssize_t len = transport_read(reader->transport, room, size, wait, err);
    if (len > 0)
        buf_commit(&reader->in, (size_t)len);
    return (int)MIN(len, 1);
}

/* Parses what input there is, up to the end of the head or of the message. */
static int parse(struct http_reader *reader, struct error *err)
{
    const char *start = buf_str(&reader->in);
    llhttp_errno_t result =
        llhttp_execute(&reader->parser, start + reader->parsed, reader->in.len - reader->parsed);
    if (result != HPE_OK && result != HPE_PAUSED)
        return error_set(err, ERROR_INVALID, "malformed HTTP: %s",
                         llhttp_get_error_reason(&reader->parser));

    reader->parsed =
        result == HPE_OK ? reader->in.len : (size_t)(llhttp_get_error_pos(&reader->parser) - start);
    llhttp_resume(&reader->parser);
    return 0;
}

int http_await_message(struct http_reader *reader, struct wait wait, struct error *err)
{
    if (reader->parsed == reader->in.len && reader->in.capacity > 2 * HEAD_READ_SIZE) {
        buf_free(&reader->in); /* the wait may be long */
        reader->parsed = 0;
    }
    return fill(reader, HEAD_READ_SIZE, wait, err);
}

static char *take_text(char **at)
{
    char *text = *at;
    size_t len = strlen(text);
    *at += len + 1;
    while (len > 0 && (text[len - 1] == ' ' || text[len - 1] == '\t'))
        text[--len] = '\0';
    return text;
}

static int index_head(struct http_reader *reader, struct error *err)
{
    if (reader->head.failed)
        return error_no_memory(err);
    char *at = reader->head.data;
    size_t len = reader->head.len;
    if (reader->parser.type == HTTP_REQUEST)
        reader->target = take_text(&at);

    while (len > 0 && at < reader->head.data + len) {
        if (reader->header_count == HTTP_HEADERS_MAX)
            return error_set(err, ERROR_TOO_LARGE, "there are more than %d headers",
                             HTTP_HEADERS_MAX);
        struct http_header *header = &reader->headers[reader->header_count++];
        if (strchr(at, ' ')) /* llhttp lets this pass, and proxies disagree on what it means */
            return error_set(err, ERROR_INVALID,
                             "malformed HTTP: a header's name has a space in it");
        header->name = take_text(&at);
        header->value = at < reader->head.data + len ? take_text(&at) : "";
    }
    return 0;
}

void http_expect_message(struct http_reader *reader)
{
    llhttp_reset(&reader->parser);
    buf_clear(&reader->head);
    reader->header_count = reader->head_size = reader->piece_len = 0;
    reader->head_complete = reader->complete = reader->keep_alive = false;
}

int http_read_head(struct http_reader *reader, struct wait wait, struct error *err)
{

    while (!reader->head_complete) {
        int more = fill(reader, HEAD_READ_SIZE, wait, err);
        if (more == 0)
            return error_set(err, ERROR_CLOSED, "the connection ended before the headers did");
        size_t before = reader->parsed;
        if (more < 0 || parse(reader, err) < 0)
            return -1;
        reader->head_size += reader->parsed - before;
        if (reader->head_size > HTTP_HEAD_MAX)
            return error_set(err, ERROR_TOO_LARGE,
                             "the address and headers are larger than %zu KiB",
                             HTTP_HEAD_MAX / KIB);
    }
    /* A message with no body, or a short one, is complete with no more reading. */
    return index_head(reader, err) < 0 ? -1 : parse(reader, err);
}

void http_read_bare(struct http_reader *reader)
{
    reader->bare = true;
    reader->complete = false;
}

static int read_bare(struct http_reader *reader, struct span *piece, struct wait wait,
                     struct error *err)
{
    int more = fill(reader, BODY_READ_SIZE, wait, err);
    *piece = (struct span){buf_str(&reader->in) + reader->parsed, reader->in.len - reader->parsed};
    reader->parsed = reader->in.len;
    return more;
}

int http_read_body(struct http_reader *reader, struct span *piece, struct wait wait,
                   struct error *err)
{
    if (reader->bare)
        return read_bare(reader, piece, wait, err);
    while (reader->piece_len == 0 && !reader->complete) {
        int more = fill(reader, BODY_READ_SIZE, wait, err);
        if (more < 0 || (more > 0 && parse(reader, err) < 0))
            return -1;
        if (more == 0)
            llhttp_finish(&reader->parser); /* some replies end only with their connection */
        if (more == 0 && !reader->complete)
            return error_set(err, ERROR_INVALID, "the connection ended before the body did");
    }
    *piece = (struct span){reader->piece, reader->piece_len};
    reader->piece_len = 0;
    return piece->len > 0;
}

const char *http_find_header(const struct http_reader *reader, const char *name)
{
    for (size_t i = 0; i < reader->header_count; i++)
        if (strcasecmp(reader->headers[i].name, name) == 0)
            return reader->headers[i].value;
    return NULL;
}
