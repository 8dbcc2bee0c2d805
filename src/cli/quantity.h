/* Numbers with units, as people type and read them. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

struct unit {
    const char *suffix;
    int64_t factor;
};

struct quantity {
    const char *description; /* for errors, as in "--cpus takes ..." */
    struct unit units[8];    /* the largest first */
};

/* A number without a unit is in MiB or in seconds, and so is the result. */
extern const struct quantity quantity_count, quantity_size, quantity_duration;

/* Takes a positive whole number, and perhaps a unit in either case. */
bool quantity_parse(const struct quantity *quantity, const char *text, int64_t *value);

/* Appends a value rounded to the largest unit of which it has at least two. */
void quantity_add_rounded(struct buf *out, const struct quantity *quantity, int64_t value);
