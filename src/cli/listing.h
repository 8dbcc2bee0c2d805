/* Printing an array of objects: as a table, as JSON or as bare ids. Nothing printed can carry a
 * terminal's escape sequence. */
#pragma once

#include "base/buf.h"
#include "cli/args.h"

/* A table of these ends with one that has no title. Its first column is the id. */
struct column {
    const char *title;
    const char *member;                              /* NULL gives `format` the whole object */
    void (*format)(struct buf *cell, json_t *value); /* not called for a missing or null value */
};

/* --json and --quiet. */
extern const struct cli_option listing_options[];

int listing_print(const struct args *args, const struct column *columns, const json_t *items,
                  struct error *err);

/* The same for all the pages that the server has at `path`. */
int listing_fetch(const struct args *args, const char *path, const struct column *columns,
                  struct error *err);

/* Formats. */
void listing_plain(struct buf *cell, json_t *value);
void listing_summary(struct buf *cell, json_t *value); /* the start of its first line */
void listing_mib(struct buf *cell, json_t *value);
void listing_time(struct buf *cell, json_t *value);  /* as "3m ago" or "in 2h" */
void listing_words(struct buf *cell, json_t *value); /* an array, as "a,b" */
void listing_pairs(struct buf *cell, json_t *value); /* as "a=1,b=2" */
