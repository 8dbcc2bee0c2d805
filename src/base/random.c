#include "base/random.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void random_bytes(void *out, size_t len)
{
    arc4random_buf(out, len);
}

void random_text(char *out, size_t len, const char *alphabet)
{
    size_t choices = strlen(alphabet), done = 0;
    while (done < len) {
        uint8_t bytes[64];
        random_bytes(bytes, sizeof bytes);
        /* Bytes past the last whole multiple would favour the first characters. */
        for (size_t i = 0; i < sizeof bytes && done < len; i++)
            if (bytes[i] < 256 - 256 % choices)
                out[done++] = alphabet[bytes[i] % choices];
    }
    out[len] = '\0';
}

void random_uuid(char out[37])
{
    random_text(out, 36, "0123456789abcdef");
    out[8] = out[13] = out[18] = out[23] = '-';
    out[14] = '4';
    out[19] = '8';
}
