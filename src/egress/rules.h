/* Rules that add headers to a sandbox's HTTPS requests. A value may name a secret by its
 * placeholder, which is replaced here, outside the sandbox.
 *
 * Rules are held as {pattern: {header: value}}. */
#pragma once

#include "base/buf.h"
#include "http/reader.h"

#include <jansson.h>

/* From and to E2B's form. The second leaves out values that hold a randomized placeholder, which is
 * itself a credential. */
json_t *rules_read(json_t *given, struct error *err);
json_t *rules_describe(const json_t *rules);

/* Fails if one of them names a secret that the tenant lacks. */
int rules_check_secrets(const json_t *rules, int64_t tenant, struct error *err);

/* The headers for a name: those of its own rule, or else of the longest wildcard. May be NULL. */
const json_t *rules_for(const json_t *rules, const char *name);

/* Those of them that this request gets, for the caller to release. */
json_t *rules_select(const json_t *headers, const struct http_reader *request);

/* Whether a request's own header of this name gives way to them. */
bool rules_replace(const json_t *headers, const char *name);

/* Appends the lines to add to a request. */
int rules_apply(const json_t *headers, int64_t tenant, struct buf *lines, struct error *err);
