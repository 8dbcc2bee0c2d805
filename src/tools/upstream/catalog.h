/* The servers that are in force: the file's, and those from the API that do not clash with them. */
#pragma once

#include "tools/upstream/set.h"

/* Takes the entries, leaving the set empty. One that is as it was keeps its connections. */
void catalog_replace(bool is_from_file, struct set *set);

/* Fills an empty set with those that a tenant may use, or ANY_TENANT: all, or the one so named. */
void catalog_select(int64_t tenant, const char *name, struct set *found);
