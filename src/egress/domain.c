#include "egress/domain.h"

#include "base/text.h"

#include <ctype.h>

#define NAME_MAX_BYTES 253

bool domain_read(const char *text, size_t len, char out[DOMAIN_SIZE])
{
    len -= len > 0 && text[len - 1] == '.';
    if (len == 0 || len > NAME_MAX_BYTES || memchr(text, '\0', len))
        return false;
    for (size_t i = 0; i < len; i++)
        out[i] = (char)tolower((unsigned char)text[i]);
    out[len] = '\0';
    return text_made_of(out, TEXT_LOWER TEXT_DIGITS "-_.", len) && out[0] != '.' &&
           out[len - 1] != '.' && !strstr(out, "..");
}

bool domain_read_pattern(const char *text, char out[DOMAIN_SIZE])
{
    char name[DOMAIN_SIZE];
    const char *suffix = text_after(text, "*."), *given = suffix ? suffix : text;
    if (!domain_read(given, strlen(given), name))
        return false;
    const char *last = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    return !text_made_of(last, TEXT_DIGITS, SIZE_MAX) && !text_after(last, "0x") &&
           text_format(out, DOMAIN_SIZE, "%s%s", suffix ? "*." : "", name);
}

bool domain_matches(const char *pattern, const char *name, bool or_none)
{
    if (pattern[0] != '*')
        return text_equal(pattern, name);
    size_t len = strlen(name), suffix_len = strlen(pattern + 1);
    return (len > suffix_len && text_equal(name + len - suffix_len, pattern + 1)) ||
           (or_none && text_equal(name, pattern + 2));
}
