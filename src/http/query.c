#include "http/query.h"

#include "base/text.h"

int query_parse(char *text, struct query *query, struct error *err)
{
    query->count = 0;
    for (char *name; (name = strsep(&text, "&"));) {
        if (!*name)
            continue;
        if (query->count == COUNT(query->pairs))
            return error_set(err, ERROR_INVALID, "the query has more than %zu parameters",
                             COUNT(query->pairs));

        char *value = strchrnul(name, '=');
        if (*value)
            *value++ = '\0';
        if (!text_percent_decode(name, true) || !text_percent_decode(value, true))
            return error_set(err, ERROR_INVALID, "the query has a malformed %%-escape, or a NUL");
        query->pairs[query->count++] = (struct query_pair){name, value};
    }
    return 0;
}

char *query_get(const struct query *query, const char *name)
{
    for (size_t i = 0; i < query->count; i++)
        if (text_equal(query->pairs[i].name, name))
            return query->pairs[i].value;
    return NULL;
}
