/* Figures for monitoring. Each is defined beside what it measures, and lists itself as the program
 * starts. Their names are promises, and docs/operations.md has them all. */
#pragma once

#include <stdint.h>

#include "base/util.h"

#define METER_SERIES_MAX 16

struct meter {
    const char *name;
    const char *help;
    const char *label;     /* that a counter's series differ by, or NULL */
    int64_t (*read)(void); /* for a gauge. It gives -1 if the figure is not to be had */
    struct meter_series {
        const char *value;
        int64_t count;
    } series[METER_SERIES_MAX];
    struct meter *next;
};

void meter_enlist(struct meter *meter);

#define METER(variable, ...)                                                                       \
    static struct meter variable;                                                                  \
    __attribute__((constructor)) static void enlist_##variable(void)                               \
    {                                                                                              \
        meter_enlist(&(variable));                                                                 \
    }                                                                                              \
    static struct meter variable = {.name = __VA_ARGS__}

/* `value` is the label's, and must last for good. It is "" for a counter with no label. */
void meter_count(struct meter *counter, const char *value);

/* Visits a copy of each, by name. A gauge's figure is the count of its one series. */
void meters_read(void (*visit)(const struct meter *meter, void *context), void *context);
