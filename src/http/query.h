/* Query strings: name=value pairs joined by '&'. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct query {
    struct query_pair {
        char *name;
        char *value;
    } pairs[64];
    size_t count;
};

/* Splits and decodes `text` in place. The pairs point into it. */
int query_parse(char *text, struct query *query, struct error *err);

/* The first value of that name, or NULL. */
char *query_get(const struct query *query, const char *name);
