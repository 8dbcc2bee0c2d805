#include "template/variables.h"

#include "base/text.h"
#include "sandbox/process.h"

#define NAME_CHARACTERS TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_"
#define ALL_MAX (256 * KIB)

/* The last three are those that the guest gives every command. */
static void add_value(const char *name, size_t len, const json_t *config, struct buf *out)
{
    const char *value =
        json_string_value(json_object_getn(json_object_get(config, "env"), name, len));
    const char *user = json_string_value(json_object_get(config, "user"));
    user = user ? user : DEFAULT_USER;

    if (value)
        buf_add_str(out, value);
    else if (len == 4 && text_after(name, "PATH"))
        buf_add_str(out, GUEST_DEFAULT_PATH);
    else if (len == 4 && text_after(name, "USER"))
        buf_add_str(out, user);
    else if (len == 4 && text_after(name, "HOME"))
        buf_printf(out, "%s/%s", text_equal(user, "root") ? "" : "/home", user);
}

/* `text` follows a '$'. Returns where the reference ends, or NULL if it is none. */
static const char *expand_one(const char *text, const json_t *config, struct buf *out)
{
    bool braced = *text == '{';
    const char *name = text + braced, *end = name + strspn(name, NAME_CHARACTERS);
    const char *fallback = braced ? text_after(end, ":-") : NULL;
    const char *closing = fallback ? strchr(fallback, '}') : end;
    if (end == name || !closing || (braced && *closing != '}'))
        return NULL;

    size_t before = out->len;
    add_value(name, (size_t)(end - name), config, out);
    if (fallback && out->len == before)
        buf_add(out, fallback, (size_t)(closing - fallback));
    return closing + braced;
}

void variables_expand(const char *text, const json_t *config, struct buf *out)
{
    while (*text) {
        const char *after = *text == '$' ? expand_one(text + 1, config, out) : NULL;
        text += text_after(text, "\\$") != NULL;
        if (!after)
            buf_add(out, text, 1);
        text = after ? after : text + 1;
    }
}

int variables_set(json_t *config, json_t *changes, struct error *err)
{
    json_t *env = json_object_get(config, "env");
    if (process_check_env(changes, err) < 0)
        return -1;
    if (json_object_update(env, changes) < 0)
        return error_no_memory(err);
    if (json_dumpb(env, NULL, 0, JSON_COMPACT) > ALL_MAX)
        return error_set(err, ERROR_INVALID, "the variables are larger than %zu KiB",
                         ALL_MAX / KIB);
    return 0;
}
