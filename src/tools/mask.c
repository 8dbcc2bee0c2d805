#include "tools/mask.h"

/* Shorter values, such as "dev", are words of any text. */
#define EVER_MASKED_LEN 4

/* A shorter one would turn up by chance in the base64 of a large file, and spoil it. */
#define ALWAYS_MASKED_LEN 8

enum mark {
    CLEAR,
    STARTS_SECRET,
    IN_SECRET,
};

static json_t *gather(const struct call *call, size_t least_len)
{
    json_auto_t *all = workspace_secrets(&call->visit);
    json_t *masked = json_array(), *value;
    const char *name;
    size_t i;
    json_object_foreach (call->caller->secrets, name, value)
        json_array_append(all, value);
    json_array_foreach (all, i, value)
        if (json_string_length(value) >= least_len)
            json_array_append(masked, value);
    return masked;
}

json_t *mask_gather(const struct call *call)
{
    return gather(call, ALWAYS_MASKED_LEN);
}

int mask_short_ones_too(struct call *call, struct error *err)
{
    json_decref(call->masked);
    return (call->masked = gather(call, EVER_MASKED_LEN)) ? 0 : error_no_memory(err);
}

static size_t longest_of(const json_t *masked)
{
    size_t longest = 0;
    for (size_t i = 0; i < json_array_size(masked); i++)
        longest = MAX(longest, json_string_length(json_array_get(masked, i)));
    return longest;
}

/* One pass for each secret, so that the time is linear in the text, whatever they are. */
static void mark_all(const json_t *masked, struct span text, char *marks)
{
    for (size_t i = 0; i < json_array_size(masked); i++) {
        const char *secret = json_string_value(json_array_get(masked, i)), *found;
        size_t len = json_string_length(json_array_get(masked, i));
        for (size_t at = 0; (found = memmem(text.bytes + at, text.len - at, secret, len));
             at += len) {
            at = (size_t)(found - text.bytes);
            marks[at] = marks[at] == CLEAR ? STARTS_SECRET : marks[at];
            memset(marks + at + 1, IN_SECRET, len - 1);
        }
    }
}

/* What stays behind is searched again, so it waits until as much again has come. */
void mask_stream(const json_t *masked, struct buf *pending, bool is_last, struct buf *out)
{
    const struct span text = {buf_str(pending), pending->len};
    size_t undecided = is_last ? 0 : longest_of(masked), at = 0;
    if (text.len < 2 * undecided)
        return;
    auto_free char *marks = calloc(text.len + 1, 1);
    if (!marks) {
        out->failed = true;
        return;
    }
    mark_all(masked, text, marks);

    for (size_t end = text.len - undecided; at < end;) {
        const char *start = memchr(marks + at, STARTS_SECRET, end - at);
        size_t next = start ? (size_t)(start - marks) : end;
        buf_add(out, text.bytes + at, next - at);
        buf_add_str(out, start ? MASK : "");
        for (at = next + (start != NULL); marks[at] == IN_SECRET;)
            at++;
    }
    buf_drop(pending, at);
}

bool mask_would_change(const json_t *masked, struct span text)
{
    for (size_t i = 0; i < json_array_size(masked); i++) {
        const json_t *secret = json_array_get(masked, i);
        if (memmem(text.bytes, text.len, json_string_value(secret), json_string_length(secret)))
            return true;
    }
    return false;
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
