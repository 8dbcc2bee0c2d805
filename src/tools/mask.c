#include "tools/mask.h"

#include "base/text.h"

#define MASK "[secret]"

/* A shorter one would turn up by chance in the base64 of a large file, and spoil it. So it is
 * masked only for a run that is given it. */
#define ALWAYS_MASKED_LEN 8

json_t *mask_gather(const struct call *call)
{
    json_t *masked = workspace_secrets(&call->visit), *value;
    const char *name;
    json_object_foreach (call->caller->secrets, name, value)
        if (json_string_length(value) >= (call_string(call, "cid") ? 1 : ALWAYS_MASKED_LEN))
            json_array_append(masked, value);
    return masked;
}

/* The length of the longest secret that `text` starts with, or SIZE_MAX if more text could make
 * one. */
static size_t match(const json_t *masked, const char *text, size_t len, bool is_last)
{
    size_t longest = 0;
    for (size_t i = 0; i < json_array_size(masked); i++) {
        const json_t *secret = json_array_get(masked, i);
        size_t secret_len = json_string_length(secret);
        if (memcmp(text, json_string_value(secret), MIN(len, secret_len)) != 0)
            continue;
        if (secret_len > len && !is_last)
            return SIZE_MAX;
        longest = secret_len <= len ? MAX(longest, secret_len) : longest;
    }
    return longest;
}

void mask_stream(const json_t *masked, struct buf *pending, bool is_last, struct buf *out)
{
    bool starts_one[256] = {0};
    for (size_t i = 0; i < json_array_size(masked); i++)
        starts_one[(unsigned char)json_string_value(json_array_get(masked, i))[0]] = true;

    const char *text = buf_str(pending);
    size_t copied = 0, at = json_array_size(masked) > 0 ? 0 : pending->len;
    while (at < pending->len) {
        size_t len = starts_one[(unsigned char)text[at]]
                         ? match(masked, text + at, pending->len - at, is_last)
                         : 0;
        if (len == SIZE_MAX)
            break;
        if (len > 0) {
            buf_add(out, text + copied, at - copied);
            buf_add_str(out, MASK);
            copied = at + len;
        }
        at += MAX(len, 1);
    }
    buf_add(out, text + copied, at - copied);
    buf_drop(pending, at);
}

/* The text of a file or of a command was masked before it was cut, and is not looked at again. */
int mask_result(const json_t *masked, json_t *result)
{
    static const char *const members[] = {"error", "warning"};
    for (size_t i = 0; i < COUNT(members) && json_array_size(masked) > 0; i++) {
        json_t *value = json_object_get(result, members[i]);
        auto_buf struct buf pending = BUF(MIB), clean = BUF(MIB);
        buf_add(&pending, json_string_value(value), json_string_length(value));
        mask_stream(masked, &pending, true, &clean);
        if (value &&
            (clean.failed || json_string_setn_nocheck(value, buf_str(&clean), clean.len) < 0))
            return -1;
    }
    return 0;
}
