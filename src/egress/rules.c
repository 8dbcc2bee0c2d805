#include "egress/rules.h"

#include "base/text.h"
#include "egress/domain.h"
#include "egress/secret.h"
#include "http/json.h"
#include "http/proxy.h"

#include <strings.h>

#define HEADERS_MAX 50
#define NAME_CHARACTERS TEXT_LOWER TEXT_UPPER TEXT_DIGITS "!#$%&'*+-.^_`|~"

/* Jansson's iteration changes nothing, but is not declared so. */
#define UNCONST(object) ((json_t *)(object))

bool rules_replace(const json_t *headers, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach (UNCONST(headers), key, value)
        if (strcasecmp(key, name) == 0)
            return true;
    return false;
}

static int add_header(json_t *headers, const char *name, const char *value, struct error *err)
{
    if (!text_made_of(name, NAME_CHARACTERS, 200))
        return error_set(err, ERROR_INVALID, "\"%.100s\" cannot be the name of a header", name);
    if (http_is_for_one_hop(name) || strcasecmp(name, "Host") == 0)
        return error_set(err, ERROR_INVALID, "a rule cannot set %s", name);
    if (rules_replace(headers, name))
        return error_set(err, ERROR_INVALID, "%s is set twice", name);
    if (json_object_size(headers) == HEADERS_MAX)
        return error_set(err, ERROR_INVALID, "there are more than %d headers", HEADERS_MAX);
    if (!secret_fits_header(value))
        return error_set(err, ERROR_INVALID, "the value of %s has a control character", name);
    if (strstr(value, "${e2b.identity."))
        return error_set(err, ERROR_INVALID, "identity tokens are not supported: use a secret");

    value += strspn(value, " \t");
    size_t len = strlen(value);
    while (len > 0 && strchr(" \t", value[len - 1]))
        len--;
    return json_object_set_new(headers, name, json_stringn(value, len)) < 0 ? error_no_memory(err)
                                                                            : 0;
}

static int read_rule(json_t *rule, json_t *headers, struct error *err)
{
    json_t *transform = NULL, *given = NULL, *value;
    if (!json_is_object(rule))
        return error_set(err, ERROR_INVALID, "a rule is like {\"transform\": {\"headers\": {}}}");
    if (member_check_known(rule, (const char *[]){"transform", NULL}, err) < 0 ||
        member_object(rule, "transform", &transform, err) < 0 ||
        member_check_known(transform, (const char *[]){"headers", NULL}, err) < 0 ||
        member_strings(transform, "headers", JSON_OBJECT, &given, err) < 0)
        return -1;

    const char *name;
    json_object_foreach (given, name, value)
        if (add_header(headers, name, json_string_value(value), err) < 0)
            return -1;
    return 0;
}

static int read_domain(const char *domain, json_t *list, json_t *rules, struct error *err)
{
    char pattern[DOMAIN_SIZE];
    if (!domain_read_pattern(domain, pattern))
        return error_set(err, ERROR_INVALID, "\"%.100s\" is not a domain or a *.domain", domain);
    if (!json_is_array(list) || json_object_get(rules, pattern))
        return error_set(err, ERROR_INVALID, "%s must have one array of rules", pattern);
    if (json_object_set_new(rules, pattern, json_object()) < 0)
        return error_no_memory(err);

    size_t i;
    json_t *rule;
    json_array_foreach (list, i, rule)
        if (read_rule(rule, json_object_get(rules, pattern), err) < 0)
            return error_wrap(err, "for %s", pattern);
    return 0;
}

json_t *rules_read(json_t *given, struct error *err)
{
    json_auto_t *rules = json_object();
    const char *domain;
    json_t *list;
    json_object_foreach (given, domain, list)
        if (read_domain(domain, list, rules, err) < 0)
            return NULL;
    return TAKE(rules);
}

static bool is_randomized(const json_t *value)
{
    return strstr(json_string_value(value), SECRET_OPENING SECRET_RANDOMIZED) != NULL;
}

json_t *rules_describe(const json_t *rules)
{
    json_t *shown = json_object(), *headers, *value;
    const char *pattern, *name;
    json_object_foreach (UNCONST(rules), pattern, headers) {
        json_t *kept = json_object();
        json_object_foreach (headers, name, value)
            if (!is_randomized(value))
                json_object_set_new(kept, name, json_deep_copy(value));
        json_object_set_new(shown, pattern, json_pack("[{s{so}}]", "transform", "headers", kept));
    }
    return shown;
}

int rules_check_secrets(const json_t *rules, int64_t tenant, struct error *err)
{
    json_t *headers, *value;
    const char *pattern, *name;
    json_object_foreach (UNCONST(rules), pattern, headers) {
        json_object_foreach (headers, name, value) {
            auto_buf struct buf filled = BUF(HTTP_HEAD_MAX);
            if (secret_fill(tenant, json_string_value(value), &filled, err) < 0)
                return error_wrap(err, "the rule for %s", pattern);
        }
    }
    return 0;
}

const json_t *rules_for(const json_t *rules, const char *name)
{
    const char *pattern, *longest = "";
    json_t *headers;
    json_object_foreach (UNCONST(rules), pattern, headers) {
        if (text_equal(pattern, name) ||
            (!text_equal(longest, name) && strlen(pattern) > strlen(longest) &&
             domain_matches(pattern, name, false)))
            longest = pattern;
    }
    headers = json_object_get(rules, longest);
    return json_object_size(headers) > 0 ? headers : NULL;
}

/* A randomized placeholder is filled in only for a program that knows it. */
json_t *rules_select(const json_t *headers, const struct http_reader *request)
{
    const char *name;
    json_t *selected = json_object(), *value;
    json_object_foreach (UNCONST(headers), name, value)
        if (!is_randomized(value) ||
            secret_equal(http_find_header(request, name), json_string_value(value)))
            json_object_set_new(selected, name, json_deep_copy(value));
    return selected;
}

int rules_apply(const json_t *headers, int64_t tenant, struct buf *lines, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (UNCONST(headers), name, value) {
        buf_printf(lines, "%s: ", name);
        if (secret_fill(tenant, json_string_value(value), lines, err) < 0)
            return -1;
        buf_add_str(lines, "\r\n");
    }
    return buf_check(lines, "the headers to add", err);
}
