/* The command lines of `hutch serve` and of the others that run on its machine. */
#pragma once

#include "server/settings.h"

/* A table of these ends with one that has no name. */
struct server_option {
    const char *name;
    const char **value; /* left alone if it is not given. A flag's is "" */
    bool is_flag;
};

/* `argv` starts with the command's name. Returns 1 if only help was asked for. */
int options_read(int argc, char **argv, const struct server_option *options, struct error *err);

/* The same, for a command that takes one word besides. That is left alone if there is none. */
int options_read_with_operand(int argc, char **argv, const struct server_option *options,
                              const char **operand, struct error *err);

/* Replaces a setting with an option's value, unless that is NULL. */
int options_override(char *setting, size_t size, const char *value, struct error *err);

/* The file is --config, or else the state directory's own, which for /var/lib/hutch may be in
 * /etc/hutch. Either may be NULL. `found` takes PATH_MAX bytes, and is empty if there is none. */
int options_find_settings(const char *config, const char *state, char *found, struct error *err);

/* From that file. */
int options_load_settings(const char *config, const char *state, struct settings *settings,
                          struct error *err);
