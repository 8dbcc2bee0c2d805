/* JSON bodies, on top of Jansson. */
#pragma once

#include <jansson.h>

#include "http/exchange.h"

#define JSON_MAX_DEPTH 64
#define JSON_MAX_VALUES 100000

/* Parses an object, within limits that bound the stack and the memory that it can take. */
json_t *json_read_object(const char *bytes, size_t len, struct error *err);

/* The same for any value, from a script or another server. Its strings may hold a NUL, and an
 * integer that is too large becomes a real. */
json_t *json_read_any(const char *bytes, size_t len, struct error *err);

/* About how much memory that text takes to read, hold and write again. */
size_t json_footprint(const char *bytes, size_t len);

/* Whether it is a string with no NUL in it. */
bool json_is_plain_string(const json_t *value);

/* Whether the array, which may be NULL, holds that string. */
bool json_lists(const json_t *array, const char *text);

/* A string from bytes that need not be UTF-8. */
json_t *json_text(const char *text);

/* Sets a member from text such as "name=value". Does nothing if the name is not UTF-8. */
void json_set_pair(json_t *object, const char *pair, char separator);

/* Appends a value's text. NULL, as from a failed json_pack, fails `out`. */
void json_add(struct buf *out, const json_t *value);

/* The same, and releases the value. */
void json_append(struct buf *out, json_t *value);

/* Sends a whole reply, and releases the value. */
void json_reply(struct http_exchange *http, int status, json_t *value);

/* A member that is a string with no NUL in it, or else "". */
const char *member_text(const json_t *object, const char *name);

/* Each of these reads a member of an object, which may itself be NULL. One that is absent or null
 * leaves `*value` as it was; one of another type is an error that names it. */
int member_str(const json_t *object, const char *name, const char **value, struct error *err);
int member_bool(const json_t *object, const char *name, bool *value, struct error *err);
int member_object(const json_t *object, const char *name, json_t **value, struct error *err);

int member_array(const json_t *object, const char *name, json_t **value, struct error *err);

/* Also takes a number written as a string, as Protocol Buffers' JSON allows. */
int member_int(const json_t *object, const char *name, int64_t min, int64_t max, int64_t *value,
               struct error *err);

/* An array or an object, as `type` says, that holds only strings. */
int member_strings(const json_t *object, const char *name, json_type type, json_t **value,
                   struct error *err);

/* Refuses, by name, a member that is not in `known` (which ends with NULL), unless it asks for
 * nothing: it is null, false or empty. */
int member_check_known(json_t *object, const char *const *known, struct error *err);

/* The same with no exception, for where leaving a member out would give more than was wanted. */
int member_check_only(json_t *object, const char *const *known, struct error *err);
