/* Reads a YAML file into the places that a table of settings names. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include <jansson.h>

struct setting {
    const char *name; /* "section.key" for one inside a section */
    enum {
        SETTING_TEXT,   /* a char array of `max` bytes */
        SETTING_NUMBER, /* an int64_t */
        SETTING_CHOICE, /* an int64_t, the index in `choices` */
        SETTING_LIST,   /* a json_t *, an array of strings, arrays or objects */
    } type;
    void *value;
    int64_t min;
    int64_t max;
    const char *const *choices; /* to the first NULL */

    /* Is given each item of a list, to check or use. */
    int (*take)(json_t *item, struct error *err);
};

/* A setting that is absent or has no value is left as it was. Errors name the file and the line. */
int yaml_read_settings(const char *path, const struct setting *table, size_t count,
                       struct error *err);
