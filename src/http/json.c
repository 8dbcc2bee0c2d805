#include "http/json.h"

#include "base/text.h"

#define COPIES 3 /* as read, as parsed, and as decoded or written */
#define VALUE_SIZE ((size_t)128)
#define BULK_MIN KIB

/* Jansson recurses, and spends a hundred bytes on a value that takes two to write. */
static int check_shape(const char *bytes, size_t len, struct error *err)
{
    int depth = 0, values = 0;
    bool in_string = false;
    for (size_t at = 0; at < len; at++) {
        char c = bytes[at];
        if (in_string && c == '\\')
            at++;
        else if (c == '"')
            in_string = !in_string;
        else if (in_string)
            continue;
        else if (c == ']' || c == '}')
            depth--;
        else if ((c == '[' || c == '{') && ++depth > JSON_MAX_DEPTH)
            return error_set(err, ERROR_INVALID, "the JSON is nested more than %d deep",
                             JSON_MAX_DEPTH);
        else if (c == ',' && ++values > JSON_MAX_VALUES)
            return error_set(err, ERROR_INVALID, "the JSON has more than %d values",
                             JSON_MAX_VALUES);
    }
    return 0;
}

static json_t *read_object(const char *bytes, size_t len, size_t flags, struct error *err)
{
    if (check_shape(bytes, len, err) < 0)
        return NULL;

    json_error_t fault;
    json_auto_t *value = json_loadb(bytes, len, JSON_DECODE_ANY | flags, &fault);
    if (json_is_object(value))
        return json_incref(value);
    if (value)
        error_fill(err, ERROR_INVALID, "the JSON must be an object");
    else if (json_error_code(&fault) == json_error_null_character)
        error_fill(err, ERROR_INVALID, "a string in the JSON holds a NUL character");
    else
        error_fill(err, ERROR_INVALID, "malformed JSON at byte %d: %s", fault.position, fault.text);
    return NULL;
}

/* Finds a long string of base64 after which only objects close, and counts those. */
static bool find_bulk(const char *bytes, size_t len, struct span *bulk, size_t *depth)
{
    for (*depth = 0; len > 0 && bytes[len - 1] && strchr("} \t\r\n", bytes[len - 1]); len--)
        *depth += bytes[len - 1] == '}';
    const char *opening =
        len > BULK_MIN && bytes[len - 1] == '"' ? memrchr(bytes, '"', len - 1) : NULL;
    if (!opening)
        return false;
    *bulk =
        (struct span){opening + 1, strspn(opening + 1, TEXT_UPPER TEXT_LOWER TEXT_DIGITS "+/=")};
    return bulk->len >= BULK_MIN && bulk->bytes + bulk->len == bytes + len - 1;
}

static json_t *last_member(json_t *object)
{
    json_t *last = NULL;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        last = json_object_iter_value(at);
    return last;
}

/* A command's input and output travel as base64 at the end of a message, and Jansson makes several
 * calls for each byte. So it is given the message without that. Returns NULL for any other text. */
static json_t *read_around_bulk(const char *bytes, size_t len)
{
    struct span bulk;
    size_t depth;
    if (!find_bulk(bytes, len, &bulk, &depth))
        return NULL;
    auto_buf struct buf rest = BUF(len);
    size_t before = (size_t)(bulk.bytes - bytes);
    buf_add(&rest, bytes, before);
    buf_add(&rest, bulk.bytes + bulk.len, len - before - bulk.len);

    /* A name that comes twice keeps its first place, so it would not be found last. */
    json_auto_t *object =
        read_object(buf_str(&rest), rest.len, JSON_REJECT_DUPLICATES, &(struct error){0});
    json_t *gap = object;
    while (depth-- > 0)
        gap = last_member(gap);
    /* If it is not empty, the quote before the bulk was an escaped one. */
    return json_is_string(gap) && json_string_length(gap) == 0 &&
                   json_string_setn_nocheck(gap, bulk.bytes, bulk.len) == 0
               ? TAKE(object)
               : NULL;
}

json_t *json_read_object(const char *bytes, size_t len, struct error *err)
{
    json_t *object = read_around_bulk(bytes, len);
    return object ? object : read_object(bytes, len, 0, err);
}

/* Jansson refuses an integer beyond 64 bits, and takes the same number with a point. */
static void respell_large_integers(const char *bytes, size_t len, struct buf *out)
{
    bool in_string = false;
    for (size_t at = 0, size; at < len; at += size) {
        size_t digits = 0;
        for (size = 0; !in_string && at + size < len && bytes[at + size] &&
                       strchr("+-.eE" TEXT_DIGITS, bytes[at + size]);
             size++)
            digits += strchr(TEXT_DIGITS "-", bytes[at + size]) != NULL;
        bool is_large = digits == size && digits >= 19;
        size = size ? size : MIN(len - at, in_string && bytes[at] == '\\' ? 2U : 1U);
        in_string ^= bytes[at] == '"';
        buf_add(out, bytes + at, size);

        char text[24];
        int64_t fitting;
        if (is_large && !(text_format(text, sizeof text, "%.*s", (int)size, bytes + at) &&
                          text_to_int(text, INT64_MIN, INT64_MAX, &fitting)))
            buf_add_str(out, ".0");
    }
}

json_t *json_read_any(const char *bytes, size_t len, struct error *err)
{
    if (check_shape(bytes, len, err) < 0)
        return NULL;

    json_error_t fault;
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_t *value = json_loadb(bytes, len, flags, &fault);
    if (!value && json_error_code(&fault) == json_error_numeric_overflow) {
        auto_buf struct buf respelt = BUF(2 * len);
        respell_large_integers(bytes, len, &respelt);
        value = json_loadb(buf_str(&respelt), respelt.len, flags, &fault);
    }
    if (!value)
        error_fill(err, ERROR_INVALID, "malformed JSON at byte %d: %s", fault.position, fault.text);
    return value;
}

size_t json_footprint(const char *bytes, size_t len)
{
    size_t values = 0;
    for (size_t i = 0; i < len; i++)
        values += bytes[i] == ',' || bytes[i] == '[' || bytes[i] == '{';
    return COPIES * len + VALUE_SIZE * MIN(values, 2 * JSON_MAX_VALUES);
}

bool json_is_plain_string(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

bool json_lists(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        if (json_is_plain_string(item) && text_equal(json_string_value(item), text))
            return true;
    }
    return false;
}

json_t *json_text(const char *text)
{
    auto_buf struct buf valid = BUF(SIZE_MAX / 4);
    text_add_utf8(&valid, text);
    return json_stringn_nocheck(buf_str(&valid), valid.len);
}

void json_set_pair(json_t *object, const char *pair, char separator)
{
    const char *middle = strchr(pair, separator);
    if (middle)
        json_object_setn_new(object, pair, (size_t)(middle - pair), json_text(middle + 1));
}

struct dump {
    struct buf *out;
    bool in_string;
};

/* Jansson gives a real 17 digits, and so 0.1 as 0.10000000000000001. */
static bool append_shorter(struct buf *out, const char *bytes, size_t len)
{
    char text[32];
    if (len < 17 || !memchr(bytes, '.', len) ||
        !text_format(text, sizeof text, "%.*s", (int)len, bytes))
        return false;
    double number = strtod(text, NULL);
    for (int digits = 15; digits < 17; digits++) {
        if (text_format(text, sizeof text, "%.*g", digits, number) &&
            strtod(text, NULL) == number) {
            buf_printf(out, "%s%s", text,
                       strpbrk(text, ".e") ? "" : ".0"); /* or it would be an integer */
            return true;
        }
    }
    return false;
}

/* Each number, and each quote that is not escaped, is a piece of its own. */
static int append_piece(const char *bytes, size_t len, void *context)
{
    struct dump *dump = context;
    dump->in_string ^= len == 1 && *bytes == '"';
    if (dump->in_string || !append_shorter(dump->out, bytes, len))
        buf_add(dump->out, bytes, len);
    return 0;
}

void json_add(struct buf *out, const json_t *value)
{
    if (json_dump_callback(value, append_piece, &(struct dump){.out = out},
                           JSON_COMPACT | JSON_ENCODE_ANY) < 0)
        out->failed = true;
}

void json_append(struct buf *out, json_t *value)
{
    json_add(out, value);
    json_decref(value);
}

void json_reply(struct http_exchange *http, int status, json_t *value)
{
    buf_clear(&http->out);
    json_append(&http->out, value);
    if (http->out.failed) {
        status = 500;
        buf_free(&http->out);
        buf_add_str(&http->out,
                    "{\"code\":500,\"message\":\"the reply is too large: ask for less at once\"}");
    }
    http_reply(http, status, "application/json");
}
