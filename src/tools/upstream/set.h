/* A set of servers, read from the JSON that the file and the API share. */
#pragma once

#include "base/source.h"
#include "tools/upstream/entry.h"

#define SET_MAX 128

struct set {
    struct entry *entries[SET_MAX * 2]; /* the file's and the API's, once they are merged */
    size_t count;
};

#define auto_set AUTO(set_free)
void set_free(struct set *set);

/* Adds to an empty set. The text has a NUL after it. An error names the line. */
int set_read(struct span text, bool is_from_file, struct set *set, struct error *err);

/* The member whose tools could get the same names as those of `entry`, or NULL. */
struct entry *set_find_rival(const struct set *set, const struct entry *entry);
