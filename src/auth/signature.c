#include "auth/signature.h"

#include <limits.h>

#include "base/text.h"
#include "http/digest.h"

bool signature_matches(const struct signed_url *url, const char *token)
{
    auto_buf struct buf text = BUF(PATH_MAX + KIB), expected = BUF(KIB);
    buf_printf(&text, "%s:%s:%s:%s", url->path ? url->path : "", url->operation,
               url->user ? url->user : "", token);
    if (url->expiry)
        buf_printf(&text, ":%s", url->expiry);

    struct digest digest = digest_of(buf_str(&text), text.len);
    buf_add_str(&expected, "v1_");
    text_add_base64(&expected, digest.bytes, sizeof digest.bytes);
    if (text.failed || expected.failed)
        return false;
    expected.data[expected.len - 1] = '\0'; /* the padding */
    return secret_equal(url->signature, expected.data);
}
