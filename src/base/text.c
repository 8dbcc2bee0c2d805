#include "base/text.h"

#include <ctype.h>
#include <endian.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>

const char *text_after(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);
    return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool text_made_of(const char *text, const char *allowed, size_t max_len)
{
    size_t len = strspn(text, allowed);
    return len > 0 && len <= max_len && text[len] == '\0';
}

bool text_is_plain_path(const char *text)
{
    if (*text != '/' || strlen(text) >= PATH_MAX)
        return false;
    for (size_t len; *text++ == '/'; text += len)
        if ((len = strcspn(text, "/")) <= 2 && strspn(text, ".") == len)
            return false;
    return true;
}

bool text_is_within(const char *path, const char *outer)
{
    const char *rest = text_after(path, outer);
    return rest && (!*rest || *rest == '/');
}

bool text_to_int(const char *text, int64_t min, int64_t max, int64_t *value)
{
    if (!text_made_of(text + (*text == '-'), TEXT_DIGITS, 19))
        return false;
    errno = 0;
    long long parsed = strtoll(text, NULL, 10);
    if (errno || parsed < min || parsed > max)
        return false;
    *value = parsed;
    return true;
}

bool text_format(char *out, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(out, size, format, args);
    va_end(args);
    return len >= 0 && (size_t)len < size;
}

void text_defuse(char *text)
{
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* the C1 controls, in UTF-8 */
            c[0] = c[1] = '?';
        else if (*c < ' ' || *c == 0x7f)
            *c = '?';
    }
}

size_t text_distance(const char *a, const char *b)
{
    size_t row[128];
    size_t b_len = MIN(strlen(b), COUNT(row) - 1);
    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;

    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_len; j++) {
            size_t substituted = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(substituted, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_len];
}

void text_hex(const void *bytes, size_t len, char *out)
{
    static const char digits[] = "0123456789abcdef";
    for (const uint8_t *byte = bytes; len > 0; byte++, len--) {
        *out++ = digits[*byte >> 4];
        *out++ = digits[*byte & 15];
    }
    *out = '\0';
}

static const char base64_digits[] = TEXT_UPPER TEXT_LOWER TEXT_DIGITS "+/";
static char base64_pairs[64 * 64][2];
static int8_t base64_values[256]; /* -1 for what is no digit */
static pthread_once_t base64_listed = PTHREAD_ONCE_INIT;

static void list_base64(void)
{
    for (size_t i = 0; i < COUNT(base64_pairs); i++) {
        base64_pairs[i][0] = base64_digits[i / 64];
        base64_pairs[i][1] = base64_digits[i % 64];
    }
    memset(base64_values, -1, sizeof base64_values);
    for (int8_t value = 0; value < 64; value++)
        base64_values[(uint8_t)base64_digits[value]] = value;
    base64_values['-'] = base64_values['+'];
    base64_values['_'] = base64_values['/'];
}

/* All of a command's output comes through here, so it reads six bytes and writes two digits at a
 * time. */
void text_add_base64(struct buf *out, const void *bytes, size_t len)
{
    pthread_once(&base64_listed, list_base64);
    size_t encoded_len = (len + 2) / 3 * 4;
    char *to = buf_reserve(out, encoded_len);
    if (!to)
        return;

    const uint8_t *from = bytes;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= len; at += 6, to += 8) {
        memcpy(&word, from + at, sizeof word);
        word = be64toh(word);
        memcpy(to, base64_pairs[word >> 52], 2);
        memcpy(to + 2, base64_pairs[word >> 40 & 0xfff], 2);
        memcpy(to + 4, base64_pairs[word >> 28 & 0xfff], 2);
        memcpy(to + 6, base64_pairs[word >> 16 & 0xfff], 2);
    }
    for (; at < len; at += 3, to += 4) {
        size_t left = len - at;
        uint32_t group = (uint32_t)from[at] << 16 | (left > 1 ? (uint32_t)from[at + 1] << 8 : 0) |
                         (left > 2 ? from[at + 2] : 0);
        memcpy(to, base64_pairs[group >> 12], 2);
        to[2] = (char)(left > 1 ? base64_digits[group >> 6 & 63] : '=');
        to[3] = (char)(left > 2 ? base64_digits[group & 63] : '=');
    }
    buf_commit(out, encoded_len);
}

/* Four digits make three bytes. Returns whether they all were digits. */
static bool decode_base64_group(const char *digits, char *to)
{
    uint32_t group = 0;
    for (size_t i = 0; i < 4; i++)
        group = group << 6 | (uint32_t)base64_values[(uint8_t)digits[i]];
    for (size_t i = 0; i < 3; i++)
        to[i] = (char)(group >> (16 - 8 * i));
    return group >> 24 == 0;
}

bool text_decode_base64(struct buf *out, const char *text, size_t len)
{
    pthread_once(&base64_listed, list_base64);
    for (int padding = 0; padding < 2 && len > 0 && text[len - 1] == '='; padding++)
        len--;
    char *to = buf_reserve(out, len * 3 / 4);
    if (!to)
        return false;

    bool is_valid = len % 4 != 1;
    for (size_t left = len / 4; left > 0; left--, text += 4, to += 3)
        is_valid &= decode_base64_group(text, to);
    char digits[] = "AAAA", last[3];
    for (size_t i = 0; i < len % 4; i++)
        digits[i] = text[i];
    is_valid &= decode_base64_group(digits, last);
    memcpy(to, last, len % 4 * 3 / 4);
    buf_commit(out, is_valid ? len * 3 / 4 : 0);
    return is_valid;
}

void text_add_base32(struct buf *out, const void *bytes, size_t len)
{
    const uint8_t *in = bytes;
    for (size_t bit = 0; bit < 8 * len; bit += 5) {
        unsigned pair = (unsigned)in[bit / 8] << 8 | (bit / 8 + 1 < len ? in[bit / 8 + 1] : 0);
        buf_add(out, &(TEXT_LOWER "234567")[pair >> (11 - bit % 8) & 31], 1);
    }
}

void text_percent_encode(struct buf *out, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        buf_printf(out, strchr(TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-._~", *c) ? "%c" : "%%%02X", *c);
}

bool text_percent_decode(char *text, bool plus_is_space)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        char c = *from;
        if (c == '%') {
            if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
                return false;
            c = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            if (c == '\0')
                return false;
            from += 2;
        } else if (c == '+' && plus_is_space) {
            c = ' ';
        }
        *to++ = c;
    }
    *to = '\0';
    return true;
}

/* The length of the character at `s`, or 0 if it is cut short, overlong, a surrogate or too big. */
static size_t utf8_length(const uint8_t *s)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (s[0] < 0x80)
        return 1;
    if (s[0] < 0xc0 || s[0] >= 0xf8)
        return 0;

    size_t len = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
    uint32_t code = s[0] & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (s[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code < smallest[len] || code > 0x10ffff || surrogate ? 0 : len;
}

void text_add_utf8(struct buf *out, const char *text)
{
    while (*text) {
        size_t valid = 0, len;
        while (text[valid] && (len = utf8_length((const uint8_t *)text + valid)))
            valid += len;
        buf_add(out, text, valid);
        text += valid;
        if (*text) {
            buf_add_str(out, "\xef\xbf\xbd");
            text++;
        }
    }
}

void text_mend_utf8(char *text)
{
    while (*text) {
        size_t len = utf8_length((const uint8_t *)text);
        if (len == 0)
            *text = '?';
        text += len;
    }
}
