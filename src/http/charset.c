#include "http/charset.h"

#include <iconv.h>
#include <stdint.h>
#include <strings.h>

/* A stranger chooses among these, and not among all of libc's seldom used decoders. */
static const char *const families[] = {"windows-", "iso-8859-", "koi8-", "shift_jis",
                                       "euc-",     "gb",        "big5",  "utf-16"};

static bool read_name(const char *content_type, char name[32])
{
    const char *value = content_type ? strcasestr(content_type, "charset=") : NULL;
    if (!value)
        return false;
    value += strlen("charset=");
    if (sscanf(value + (*value == '"'), "%31[A-Za-z0-9_-]", name) != 1)
        return false;
    for (size_t i = 0; i < COUNT(families); i++)
        if (strncasecmp(name, families[i], strlen(families[i])) == 0)
            return true;
    return false;
}

bool charset_decode(const char *content_type, struct span text, struct buf *out)
{
    char name[32];
    if (!read_name(content_type, name))
        return false;
    iconv_t decoder = iconv_open("UTF-8", name);
    if ((intptr_t)decoder == -1)
        return false;

    for (char *from = (char *)text.bytes; text.len > 0 && !out->failed;) {
        char piece[4 * KIB], *to = piece;
        size_t room = sizeof piece;
        bool is_stuck = iconv(decoder, &from, &text.len, &to, &room) == SIZE_MAX && errno != E2BIG;
        buf_add(out, piece, sizeof piece - room);
        if (is_stuck && text.len > 0) {
            buf_add_str(out, "\ufffd");
            from++;
            text.len--;
        }
    }
    iconv_close(decoder);
    return true;
}
