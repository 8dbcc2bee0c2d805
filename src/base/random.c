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
