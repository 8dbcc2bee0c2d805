#include "cli/create.h"

#include "cli/command.h"
#include "cli/dial.h"
#include "cli/reach.h"
#include "client/call.h"

const struct cli_option create_options[] = {
    {"template", 0, OPTION_TEXT, "NAME", "what the sandbox starts from (default base)"},
    {"profile", 0, OPTION_TEXT, "NAME", "how it is isolated (default native)"},
    {"cpus", 0, OPTION_COUNT, "N", "how many CPUs it may use"},
    {"memory", 'm', OPTION_SIZE, "SIZE", "how much memory, such as 512m or 2g"},
    {"disk", 0, OPTION_SIZE, "SIZE", "how much disk"},
    {"metadata", 'l', OPTION_PAIR, "KEY=VALUE", "label it"},
    {"mount", 0, OPTION_LIST, "DIR[:PATH][:ro]", "lend it a local folder (default PATH: /work)"},
    {"volume", 0, OPTION_LIST, "NAME:PATH", "mount a volume in it"},
    {"net", 0, OPTION_TEXT, "none|all|HOST,...", "where it may connect (default all)"},
    {0},
};

/* E2B's API has no fields for limits, so they travel as metadata. */
static const struct {
    const char *option;
    const char *key;
} limits[] = {{"cpus", "hutch.cpus"}, {"memory", "hutch.memory_mb"}, {"disk", "hutch.disk_mb"}};

int create_sandbox(struct client *client, const struct args *args, int64_t timeout_s,
                   struct remote *box, struct error *err)
{
    json_t *labels = args_pairs(args, "metadata");
    json_auto_t *metadata = labels ? json_copy(labels) : json_object();
    if (!metadata)
        return error_no_memory(err);
    for (size_t i = 0; i < COUNT(limits); i++) {
        intmax_t value = args_number(args, limits[i].option);
        if (value && json_object_set_new(metadata, limits[i].key, json_sprintf("%jd", value)) < 0)
            return error_no_memory(err);
    }

    const char *profile = args_text(args, "profile");
    if (profile && json_object_set_new(metadata, "hutch.profile", call_pack(err, "s", profile)) < 0)
        return -1;

    json_auto_t *reach = reach_read(args, err);
    if (!reach)
        return -1;

    const struct remote_spec spec = {
        .template = args_text(args, "template"),
        .timeout_s = timeout_s,
        .metadata = metadata,
        .variables = args_pairs(args, "env"),
        .reach = reach,
        .auto_pause = args_flag(args, "auto-pause"),
        .auto_resume = args_flag(args, "auto-resume"),
    };
    return remote_create(client, &spec, box, err);
}

static int create(const struct args *args, struct error *err)
{
    struct remote box;
    auto_client struct client *client = dial_or_summon(args, err);
    if (!client || create_sandbox(client, args, args_number(args, "timeout"), &box, err) < 0)
        return -1;
    puts(box.id);
    return 0;
}

static const struct cli_option options[] = {
    {"env", 'e', OPTION_VARIABLE, "NAME[=VALUE]", "set a variable for every command in it"},
    {"timeout", 0, OPTION_DURATION, "DURATION", "how long it lives, such as 90s or 2h"},
    {"auto-pause", 0, OPTION_FLAG, NULL, "pause it when its time is up, instead of killing it"},
    {"auto-resume", 0, OPTION_FLAG, NULL, "let a command or a request wake it from a pause"},
    {0},
};

const struct command create_command = {
    .name = "create",
    .summary = "Make a sandbox and print its id",
    .details = "It lives until `hutch rm` or its timeout, which is 5 minutes on most servers.",
    .syntax = {.options = {create_options, options}},
    .run = create,
};
