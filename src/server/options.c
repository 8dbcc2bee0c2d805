#include "server/options.h"
#include "server/on_demand.h"

#include <getopt.h>

#include "base/home.h"
#include "base/text.h"

#define OPTIONS_MAX 8
#define SYSTEM_SETTINGS "/etc/hutch/" OWN_SETTINGS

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

static bool is_systems(const char *state)
{
    auto_free char *real = realpath(state, NULL), *systems = realpath(HOME_OF_ROOT, NULL);
    return real && systems ? text_equal(real, systems) : text_equal(state, HOME_OF_ROOT);
}

int options_find_settings(const char *config, const char *state, char *found, struct error *err)
{
    if (config)
        return options_override(found, PATH_MAX, config, err);
    if (!state)
        state = home_state_directory();
    if (!text_format(found, PATH_MAX, "%s/" OWN_SETTINGS, state) || access(found, F_OK) < 0)
        found[0] = '\0';
    if (!is_systems(state) || access(SYSTEM_SETTINGS, F_OK) < 0)
        return 0;
    if (found[0])
        return error_set(err, ERROR_INVALID,
                         "both " SYSTEM_SETTINGS " and %s have settings: keep only one", found);
    text_format(found, PATH_MAX, SYSTEM_SETTINGS);
    return 0;
}

int options_load_settings(const char *config, const char *state, struct settings *settings,
                          struct error *err)
{
    char found[PATH_MAX];
    if (options_find_settings(config, state, found, err) < 0)
        return -1;
    return settings_load(config || found[0] ? found : NULL, settings, err) < 0
               ? -1
               : options_override(settings->state, sizeof settings->state, state, err);
}
