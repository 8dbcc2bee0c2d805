#include "tools/upstream/expand.h"

#include "base/buf.h"
#include "base/log.h"
#include "tools/upstream/secrets.h"

#define OPENING "${env:"

static int expand_string(json_t *string, json_t *secrets, struct error *err)
{
    auto_buf struct buf out = BUF(MIB);
    const char *rest = json_string_value(string), *start, *end;
    for (; (start = strstr(rest, OPENING)) && (end = strchr(start, '}')); rest = end + 1) {
        buf_add(&out, rest, (size_t)(start - rest));
        start += strlen(OPENING);
        auto_free char *name = strndup(start, (size_t)(end - start));
        if (!name)
            return error_no_memory(err);
        const char *value = getenv(name);
        if (!value) {
            log_warning("upstream.file uses the variable %s, which is not set", name);
            continue;
        }
        buf_add_str(&out, value);
        if (*value != '/')
            secrets_add(secrets, value, strlen(value));
    }
    buf_add_str(&out, rest);
    if (buf_check(&out, "a value with its variables", err) < 0)
        return -1;
    return json_string_set(string, buf_str(&out)) < 0
               ? error_set(err, ERROR_INVALID, "a variable's value is not UTF-8")
               : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH */
int expand_variables(json_t *value, json_t *secrets, struct error *err)
{
    size_t i;
    const char *key;
    json_t *inner;
    json_array_foreach (value, i, inner)
        if (expand_variables(inner, secrets, err) < 0)
            return -1;
    json_object_foreach (value, key, inner)
        if (expand_variables(inner, secrets, err) < 0)
            return -1;
    return json_is_string(value) ? expand_string(value, secrets, err) : 0;
}
