#include "api/e2b/envelope.h"

#include <endian.h>
#include <string.h>

#define HEADER_SIZE 5

size_t envelope_begin(struct buf *out, int flags)
{
    buf_add(out, (char[HEADER_SIZE]){(char)flags}, HEADER_SIZE);
    return out->len;
}

void envelope_end(struct buf *out, size_t begun)
{
    uint32_t len = htobe32((uint32_t)(out->len - begun));
    if (!out->failed)
        memcpy(out->data + begun - sizeof len, &len, sizeof len);
}

static int fill(struct source *body, struct buf *pending, size_t wanted, struct error *err)
{
    int result = source_fill(body, pending, wanted, "a message", err);
    if (result == 0 && pending->len > 0)
        return error_set(err, ERROR_INVALID, "the stream ends in the middle of a message");
    return result;
}

int envelope_read(struct source *body, struct buf *pending, size_t max_len, json_t **message,
                  struct error *err)
{
    int result = fill(body, pending, HEADER_SIZE, err);
    if (result <= 0)
        return result;
    if (pending->data[0] != ENVELOPE_MESSAGE)
        return error_set(
            err, ERROR_INVALID,
            "a message must start with a zero byte and its length, and cannot be compressed");

    uint32_t encoded;
    memcpy(&encoded, pending->data + 1, sizeof encoded);
    size_t len = be32toh(encoded);
    if (len > max_len)
        return error_set(err, ERROR_TOO_LARGE, "a message is larger than %zu MiB", max_len / MIB);
    if (fill(body, pending, HEADER_SIZE + len, err) < 0)
        return -1;

    *message = json_read_object(pending->data + HEADER_SIZE, len, err);
    buf_drop(pending, HEADER_SIZE + len);
    return *message ? 1 : -1;
}
