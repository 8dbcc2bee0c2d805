#include "cli/command.h"
#include "cli/each.h"

static int pause_one(struct client *client, const struct remote *box, const struct args *args,
                     struct error *err)
{
    return remote_pause(client, box, args_flag(args, "files-only"), err);
}

static int pause_all(const struct args *args, struct error *err)
{
    return each_sandbox(args, pause_one, err);
}

static const struct cli_option options[] = {
    {"files-only", 0, OPTION_FLAG, NULL, "end its processes, which frees their memory"},
    {0},
};

const struct command pause_command = {
    .name = "pause",
    .summary = "Pause sandboxes, keeping their files and processes",
    .details = "A paused sandbox uses no CPU, and its timeout no longer applies.",
    .syntax = {.operands = "ID...",
               .min_operands = 1,
               .max_operands = ARGS_MANY,
               .options = {options}},
    .run = pause_all,
};
