/* How well a tool fits a search. For this folder. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* 0 if it does not. `entry` is one of catalog_list's. */
int rank_tool(const json_t *entry, const char *query);

/* Whether it has a word to look for. */
bool rank_has_words(const char *query);
