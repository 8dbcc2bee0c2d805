#include "server/options.h"
#include "server/on_demand.h"

#include <getopt.h>

#include "base/home.h"
#include "base/text.h"

#define OPTIONS_MAX 8

int options_read(int argc, char **argv, const struct server_option *options, struct error *err)
{
    return options_read_with_operand(argc, argv, options, NULL, err);
}

int options_read_with_operand(int argc, char **argv, const struct server_option *options,
                              const char **operand, struct error *err)
{
    struct option table[OPTIONS_MAX + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < OPTIONS_MAX && options[i].name; i++)
        table[i + 1] = (struct option){
            options[i].name, options[i].is_flag ? no_argument : required_argument, NULL, i};
    opterr = 0;
    for (int found; (found = getopt_long(argc, argv, operand ? ":h" : "+:h", table, NULL)) != -1;) {
        if (found == 'h')
            return 1;
        if (found >= OPTIONS_MAX)
            return error_set(err, ERROR_INVALID, "%s %s: see `hutch %s --help`", argv[optind - 1],
                             found == ':' ? "needs a value" : "is not an option", argv[0]);
        *options[found].value = options[found].is_flag ? "" : optarg;
    }
    if (operand && optind < argc)
        *operand = argv[optind++];
    if (optind < argc)
        return error_set(err, ERROR_INVALID, "%s is not an option: see `hutch %s --help`",
                         argv[optind], argv[0]);
    return 0;
}

int options_override(char *setting, size_t size, const char *value, struct error *err)
{
    return !value || text_format(setting, size, "%s", value)
               ? 0
               : error_set(err, ERROR_INVALID, "an option's value is too long");
}

int options_load_settings(const char *config, const char *state, struct settings *settings,
                          struct error *err)
{
    char own[PATH_MAX];
    if (!config &&
        text_format(own, sizeof own, "%s/" OWN_SETTINGS, state ? state : home_state_directory()) &&
        access(own, F_OK) == 0)
        config = own;
    return settings_load(config, settings, err) < 0
               ? -1
               : options_override(settings->state, sizeof settings->state, state, err);
}
