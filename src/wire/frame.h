/* The frames that hutch's programs exchange.
 *
 *     frame:  u32 length of the fields | u8 type | field...
 *     field:  u32 length of the value  | u8 tag  | value | NUL
 *
 * Numbers are little-endian, and an integer's value is 8 bytes. A tag may repeat and unknown tags
 * are skipped, so a field can be added without breaking a guest from an earlier release. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

#define FRAME_HEADER 5
#define FRAME_MAX MIB
#define FRAME_CHUNK (128 * KIB) /* how much of a byte stream one frame carries at most */

/* Types and tags that every conversation uses. Its own start at 16. */
enum {
    FRAME_DONE = 1,
    FRAME_ERROR, /* FIELD_KIND, FIELD_MESSAGE */
    FRAME_DATA,  /* FIELD_BYTES */
};

enum {
    FIELD_KIND = 1,
    FIELD_MESSAGE,
    FIELD_BYTES,
};

/* Views of bytes that belong to someone else. */
struct frame {
    int type;
    const char *fields;
    size_t len;
};

struct field {
    const char *value;
    size_t len;
};

struct frame_writer {
    struct buf *out;
    size_t start;
};

/* Appends a frame with no fields. It is whole after each put; one too large fails the buffer. */
struct frame_writer frame_begin(struct buf *out, int type);
void frame_put(struct frame_writer frame, int tag, const void *value, size_t len);
void frame_put_int(struct frame_writer frame, int tag, int64_t value);

/* Puts nothing for NULL. */
void frame_put_str(struct frame_writer frame, int tag, const char *value);

void frame_add_error(struct buf *out, const struct error *error);

/* Appends the start of a FRAME_DATA, for a caller who has its own way to send the `len` bytes. They
 * must be followed by a NUL. */
void frame_announce_data(struct buf *out, size_t len);

/* The size of the frame that starts with these FRAME_HEADER bytes, as it claims. */
size_t frame_size(const char *header);

/* Returns 1 and a frame whose fields are all well formed, or 0 if it needs more bytes. */
int frame_parse(const char *bytes, size_t len, struct frame *frame, struct error *err);

/* Moves `field`, which starts zeroed, to the next one with this tag. */
bool frame_next(const struct frame *frame, int tag, struct field *field);

#define frame_foreach(frame, tag, name)                                                            \
    for (struct field name = {0}; frame_next(frame, tag, &name);)

/* The first such field. An absent one reads as empty, NULL or `absent`; so does a string that holds
 * a NUL, and an integer of the wrong size. */
struct field frame_bytes(const struct frame *frame, int tag);
const char *frame_str(const struct frame *frame, int tag);
int64_t frame_int(const struct frame *frame, int tag, int64_t absent);

/* Fails with the error that a FRAME_ERROR carries. */
int frame_to_error(const struct frame *frame, struct error *err);
