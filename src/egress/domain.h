/* Domain names, and patterns of the form *.example.com. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DOMAIN_SIZE 256

/* Copies a name in lower case and without a final dot. Returns false if it is not a name. */
bool domain_read(const char *text, size_t len, char out[DOMAIN_SIZE]);

/* The same for a name or a pattern that a tenant has written. One whose last label is a number is a
 * mistyped address, and is refused. */
bool domain_read_pattern(const char *text, char out[DOMAIN_SIZE]);

/* A wildcard stands for one or more labels or, with `or_none`, for none too. */
bool domain_matches(const char *pattern, const char *name, bool or_none);
