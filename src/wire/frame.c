#include "wire/frame.h"

#include <endian.h>
#include <string.h>

/* Frames and fields have the same header. */
static size_t get_length(const char *header)
{
    uint32_t len;
    memcpy(&len, header, sizeof len);
    return le32toh(len);
}

static void set_length(char *header, size_t len)
{
    uint32_t encoded = htole32((uint32_t)len);
    memcpy(header, &encoded, sizeof encoded);
}

static int get_tag(const char *header)
{
    return (uint8_t)header[FRAME_HEADER - 1];
}

static void add_header(struct buf *out, int tag, size_t len)
{
    char header[FRAME_HEADER] = {[FRAME_HEADER - 1] = (char)tag};
    set_length(header, len);
    buf_add(out, header, sizeof header);
}

struct frame_writer frame_begin(struct buf *out, int type)
{
    struct frame_writer frame = {out, out->len};
    add_header(out, type, 0);
    return frame;
}

void frame_put(struct frame_writer frame, int tag, const void *value, size_t len)
{
    struct buf *out = frame.out;
    add_header(out, tag, len);
    buf_add(out, value, len);
    buf_add(out, "", 1);
    if (out->len - frame.start > FRAME_MAX)
        out->failed = true;
    if (!out->failed)
        set_length(out->data + frame.start, out->len - frame.start - FRAME_HEADER);
}

void frame_put_int(struct frame_writer frame, int tag, int64_t value)
{
    uint64_t encoded = htole64((uint64_t)value);
    frame_put(frame, tag, &encoded, sizeof encoded);
}

void frame_put_str(struct frame_writer frame, int tag, const char *value)
{
    if (value)
        frame_put(frame, tag, value, strlen(value));
}

void frame_add_error(struct buf *out, const struct error *error)
{
    struct frame_writer frame = frame_begin(out, FRAME_ERROR);
    frame_put_int(frame, FIELD_KIND, error->kind);
    frame_put_str(frame, FIELD_MESSAGE, error->message);
}

void frame_announce_data(struct buf *out, size_t len)
{
    add_header(out, FRAME_DATA, FRAME_HEADER + len + 1);
    add_header(out, FIELD_BYTES, len);
    out->failed |= len > FRAME_MAX - 2 * FRAME_HEADER - 1;
}

size_t frame_size(const char *header)
{
    return FRAME_HEADER + get_length(header);
}

int frame_parse(const char *bytes, size_t len, struct frame *frame, struct error *err)
{
    if (len < FRAME_HEADER)
        return 0;
    size_t size = frame_size(bytes);
    if (size > FRAME_MAX)
        return error_set(err, ERROR_INTERNAL, "received a frame of %zu bytes, over the cap", size);
    if (len < size)
        return 0;

    for (size_t at = FRAME_HEADER; at < size; at++) {
        at += size - at > FRAME_HEADER ? frame_size(bytes + at) : size;
        if (at >= size || bytes[at] != '\0')
            return error_set(err, ERROR_INTERNAL, "received a malformed frame");
    }
    *frame = (struct frame){get_tag(bytes), bytes + FRAME_HEADER, size - FRAME_HEADER};
    return 1;
}

bool frame_next(const struct frame *frame, int tag, struct field *field)
{
    const char *at = field->value ? field->value + field->len + 1 : frame->fields;
    for (; at < frame->fields + frame->len; at += frame_size(at) + 1) {
        if (get_tag(at) == tag) {
            *field = (struct field){at + FRAME_HEADER, get_length(at)};
            return true;
        }
    }
    return false;
}

struct field frame_bytes(const struct frame *frame, int tag)
{
    struct field field = {0};
    frame_next(frame, tag, &field);
    return field;
}

const char *frame_str(const struct frame *frame, int tag)
{
    struct field field = frame_bytes(frame, tag);
    return field.value && strlen(field.value) == field.len ? field.value : NULL;
}

int64_t frame_int(const struct frame *frame, int tag, int64_t absent)
{
    uint64_t encoded;
    struct field field = frame_bytes(frame, tag);
    if (field.len != sizeof encoded)
        return absent;
    memcpy(&encoded, field.value, sizeof encoded);
    return (int64_t)le64toh(encoded);
}

int frame_to_error(const struct frame *frame, struct error *err)
{
    int64_t kind = frame_int(frame, FIELD_KIND, ERROR_INTERNAL);
    const char *message = frame_str(frame, FIELD_MESSAGE);
    if (kind < 0 || kind >= ERROR_KIND_COUNT)
        kind = ERROR_INTERNAL;
    return error_set(err, (enum error_kind)kind, "%s", message ? message : "no reason was given");
}
