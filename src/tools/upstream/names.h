/* The names that tools have at /mcp: mcp__<server>__<tool>, in the characters that models take. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Whether a tool of one server could get the same name as a tool of the other. */
bool names_could_clash(const char *server, const char *other);

/* Gives each of one server's tools a `name` of its own, from its `tool`. Those must all differ. */
void names_assign(const char *server, json_t *tools);
