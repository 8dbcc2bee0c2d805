/* Strings: comparing, parsing, and the encodings that protocols use. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/buf.h"

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it starts otherwise. */
const char *text_after(const char *text, const char *prefix);

/* Whether `text` has from 1 to `max_len` characters, all of them among `allowed`. */
bool text_made_of(const char *text, const char *allowed, size_t max_len);

#define TEXT_DIGITS "0123456789"
#define TEXT_LOWER "abcdefghijklmnopqrstuvwxyz"
#define TEXT_UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Whether it starts with '/', fits in PATH_MAX, and has no part that is empty, "." or "..". */
bool text_is_plain_path(const char *text);

/* Whether a path is `outer` or beneath that, going by their text. */
bool text_is_within(const char *path, const char *outer);

/* Parses a whole decimal number from `min` to `max`, with nothing around it. */
bool text_to_int(const char *text, int64_t min, int64_t max, int64_t *value);

/* Like snprintf, but returns whether all of it fitted. */
bool text_format(char *out, size_t size, const char *format, ...) PRINTF(3, 4);

/* Replaces control characters with '?', for text from a stranger that a terminal will show. */
void text_defuse(char *text);

/* The number of insertions, deletions and substitutions that turn one word into the other. */
size_t text_distance(const char *a, const char *b);

/* `out` takes 2 * len + 1 bytes. */
void text_hex(const void *bytes, size_t len, char *out);

/* Appends padded standard base64. */
void text_add_base64(struct buf *out, const void *bytes, size_t len);

/* Appends the decoding of standard or URL-safe base64, padded or not. */
bool text_decode_base64(struct buf *out, const char *text, size_t len);

/* Appends lower-case base32 with no padding, as content identifiers have it. */
void text_add_base32(struct buf *out, const void *bytes, size_t len);

/* Appends `text` with %XX for all but letters, digits and "-._~". */
void text_percent_encode(struct buf *out, const char *text);

/* Undoes %XX in place, and '+' too if asked. Refuses a broken escape and %00. */
bool text_percent_decode(char *text, bool plus_is_space);

/* Appends `text`, with U+FFFD for each byte that is not part of valid UTF-8. */
void text_add_utf8(struct buf *out, const char *text);

/* Replaces each such byte with '?', in place. */
void text_mend_utf8(char *text);
