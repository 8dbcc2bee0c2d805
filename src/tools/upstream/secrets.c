#include "tools/upstream/secrets.h"

#include "base/text.h"
#include "http/json.h"
#include "tools/mask.h"

#define SHORTEST 6
#define SHORTEST_RANDOM 20

void secrets_add(json_t *secrets, const char *secret, size_t len)
{
    if (len < SHORTEST)
        return;
    json_array_append_new(secrets, json_stringn(secret, len));

    /* Servers often answer with JSON inside a string. */
    auto_buf struct buf quoted = BUF(MIB);
    json_append(&quoted, json_stringn(secret, len));
    if (!quoted.failed && quoted.len != len + 2)
        json_array_append_new(secrets, json_stringn(quoted.data + 1, quoted.len - 2));
}

/* Of "Bearer abc", the last word is enough to give it away. */
static void add_value(json_t *secrets, const char *value, size_t len)
{
    const char *space = memchr(value, ' ', len);
    secrets_add(secrets, value, len);
    if (space)
        secrets_add(secrets, space + 1, len - (size_t)(space + 1 - value));
}

static bool suggests_secret(const char *name, size_t len)
{
    static const char *const hints[] = {"key",  "token",      "secret", "pass",
                                        "auth", "credential", "cookie"};
    char copy[128];
    text_format(copy, sizeof copy, "%.*s", (int)len, name);
    for (size_t i = 0; i < COUNT(hints); i++)
        if (strcasestr(copy, hints[i]))
            return true;
    return false;
}

/* A long word of letters and digits, whatever it is called. */
static bool looks_random(const char *value)
{
    return strlen(value) >= SHORTEST_RANDOM && value[0] != '/' &&
           text_made_of(value, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-+/=.", SIZE_MAX) &&
           strpbrk(value, TEXT_DIGITS) && strpbrk(value, TEXT_LOWER TEXT_UPPER);
}

/* Finds the password of a URL, a header, and pairs such as ?token=abc and --api-key=abc. */
static void search_text(json_t *secrets, const char *text)
{
    const char *scheme_end = strstr(text, "://");
    if (scheme_end) {
        const char *user = scheme_end + 3, *end = memrchr(user, '@', strcspn(user, "/"));
        const char *colon = end ? memchr(user, ':', (size_t)(end - user)) : NULL;
        if (colon)
            secrets_add(secrets, colon + 1, (size_t)(end - colon - 1));
    }
    const char *value = strstr(text, ": ");
    if (value && suggests_secret(text, (size_t)(value - text)))
        add_value(secrets, value + 2, strlen(value + 2));
    for (const char *pair = text; *pair; pair += *pair != '\0') {
        size_t len = strcspn(pair, "?&; "), name_len = strcspn(pair, "=");
        if (name_len < len && suggests_secret(pair, name_len))
            secrets_add(secrets, pair + name_len + 1, len - name_len - 1);
        pair += len;
    }
}

static void search_pairs(json_t *secrets, json_t *pairs)
{
    const char *name;
    json_t *value;
    json_object_foreach (pairs, name, value) {
        if (suggests_secret(name, strlen(name)) || looks_random(json_string_value(value)))
            add_value(secrets, json_string_value(value), json_string_length(value));
        search_text(secrets, json_string_value(value));
    }
}

static void search_arguments(json_t *secrets, const json_t *args)
{
    const char *before = "";
    for (size_t i = 0; i < json_array_size(args); i++) {
        const char *word = json_string_value(json_array_get(args, i));
        if (*before == '-' && *word != '-' && !strchr(before, '=') &&
            suggests_secret(before, strlen(before)))
            add_value(secrets, word, strlen(word));
        search_text(secrets, word);
        before = word;
    }
}

void secrets_gather(json_t *spec, json_t *secrets)
{
    const json_t *auth = json_object_get(spec, "auth"), *url = json_object_get(spec, "url");
    const json_t *declared[] = {json_object_get(auth, "key"),
                                json_object_get(auth, "clientSecret")};
    for (size_t i = 0; i < COUNT(declared); i++)
        if (declared[i])
            add_value(secrets, json_string_value(declared[i]), json_string_length(declared[i]));
    if (url)
        search_text(secrets, json_string_value(url));
    search_pairs(secrets, json_object_get(spec, "headers"));
    search_pairs(secrets, json_object_get(spec, "env"));
    search_arguments(secrets, json_object_get(spec, "args"));
}

/* Returns false, leaving `clean` alone, if there is nothing to mask. */
static bool mask(const json_t *secrets, const char *text, size_t len, struct buf *clean)
{
    if (!mask_would_change(secrets, (struct span){text, len}))
        return false;
    auto_buf struct buf pending = BUF(len);
    buf_add(&pending, text, len);
    mask_stream(secrets, &pending, true, clean);
    clean->failed |= pending.failed;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH */
int secrets_hide(const json_t *secrets, json_t *value, struct error *err)
{
    if (json_array_size(secrets) == 0)
        return 0;
    auto_buf struct buf clean = BUF(SIZE_MAX / 4);
    if (json_is_string(value) &&
        mask(secrets, json_string_value(value), json_string_length(value), &clean) &&
        (clean.failed || json_string_setn_nocheck(value, clean.data, clean.len) < 0))
        return error_no_memory(err);

    for (size_t i = 0; i < json_array_size(value); i++)
        if (secrets_hide(secrets, json_array_get(value, i), err) < 0)
            return -1;

    json_auto_t *renamed = NULL;
    const char *key;
    json_t *member;
    void *next;
    json_object_foreach_safe(value, next, key, member)
    {
        if (secrets_hide(secrets, member, err) < 0)
            return -1;
        buf_clear(&clean);
        if (!mask(secrets, key, strlen(key), &clean))
            continue;
        renamed = renamed ? renamed : json_object();
        json_object_set(renamed, buf_str(&clean), member);
        json_object_del(value, key);
    }
    json_object_update(value, renamed);
    return 0;
}

void secrets_hide_in_error(const json_t *secrets, struct error *err)
{
    auto_buf struct buf clean = BUF(4 * sizeof err->message);
    if (mask(secrets, err->message, strlen(err->message), &clean))
        text_format(err->message, sizeof err->message, "%s", buf_str(&clean));
}
