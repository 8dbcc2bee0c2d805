/* Tenants' templates, their builds, and the tags that name those. What a build's end, a tag or a
 * deletion changes survives a power cut. Visitors must not use the store. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define TEMPLATE_NAME_SIZE 104

struct template_row {
    int64_t number; /* rises with each that is added */
    char id[24];
    int64_t tenant;
    char name[TEMPLATE_NAME_SIZE];
    int64_t created_ms;
    int64_t build_count;
    int64_t spawn_count;
    int64_t spawned_ms; /* or 0 */
    bool has_tags;      /* and so has been built */
};

/* Makes it unless the tenant has one of that name, and fills in the rest of the row. */
int store_ensure_template(struct template_row *row, struct error *err);

/* By its id or its name. Fails with ERROR_NOT_FOUND if there is none. */
int store_find_template(int64_t tenant, const char *which, struct template_row *row,
                        struct error *err);

/* Fills in up to `limit` rows, newest first from the one before this number or 0, and returns how
 * many. */
int store_list_templates(int64_t tenant, int64_t before, struct template_row *rows, int limit,
                         struct error *err);

void store_note_spawn(const char *template_id);

/* Its builds go with it, and its steps leave the cache. */
int store_delete_template(const char *id, struct error *err);
int store_delete_templates(int64_t tenant, struct error *err);

/* `tags` is a JSON array. */
int store_add_tags(const char *build, const char *tags, struct error *err);
int store_delete_tags(const char *template_id, const char *tags, struct error *err);

/* For this folder, in a transaction. */
int store_put_tags(const char *build, const char *tags, struct error *err);

struct tag_row {
    const char *tag;
    const char *build;
    int64_t created_ms;
};

int store_each_tag(const char *template_id,
                   int (*visit)(const struct tag_row *row, void *context, struct error *err),
                   void *context, struct error *err);
