/* Parsing a command's arguments, from the same tables that its help is made of. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define ARGS_MANY SIZE_MAX
#define ARGS_TYPO_DISTANCE 2

enum option_kind {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_LIST, /* text, any number of times */
    OPTION_COUNT,
    OPTION_SIZE,     /* in MiB */
    OPTION_DURATION, /* in seconds */
    OPTION_PAIR,     /* NAME=VALUE, any number of times */
    OPTION_VARIABLE, /* the same, and a NAME alone takes its value from the environment */
};

/* A table of these ends with one that has no name. */
struct cli_option {
    const char *name;
    char letter; /* or 0 */
    enum option_kind kind;
    const char *placeholder; /* stands for the value in the help */
    const char *help;
};

struct syntax {
    const char *operands; /* as the help shows them */
    size_t min_operands, max_operands;
    size_t verbatim_from; /* counting from 1, the operand after which nothing is an option; or 0 */
    const struct cli_option *options[4];
};

struct args {
    const struct syntax *syntax;
    const char **operands; /* ends with NULL */
    size_t operand_count;
    json_t *values; /* by the option's name */
};

void args_free(struct args *args);
#define auto_args AUTO(args_free)

/* `words` ends with NULL. It stops at --help, which every command has, like --state. */
int args_parse(const struct syntax *syntax, const char *const *words, struct args *args,
               struct error *err);

/* The option at `index` among all that a command has, or NULL after the last. */
const struct cli_option *args_option_at(const struct syntax *syntax, size_t index);

/* An option that was not given is false, NULL or 0. */
bool args_flag(const struct args *args, const char *name);
const char *args_text(const struct args *args, const char *name);
const char *args_item(const struct args *args, const char *name, size_t index);
int64_t args_number(const struct args *args, const char *name);
json_t *args_pairs(const struct args *args, const char *name); /* borrowed */
