#include "cli/command.h"
#include "cli/each.h"

static int kill_one(struct client *client, const struct remote *box, const struct args *args,
                    struct error *err)
{
    return remote_kill(client, box, err);
}

static int rm(const struct args *args, struct error *err)
{
    return each_sandbox(args, kill_one, err);
}

static const struct cli_option options[] = {
    {"force", 'f', OPTION_FLAG, NULL, "do not mind a sandbox that is already gone"},
    {0},
};

const struct command rm_command = {
    .name = "rm",
    .summary = "Kill sandboxes and delete their files",
    .syntax = {.operands = "ID...",
               .min_operands = 1,
               .max_operands = ARGS_MANY,
               .options = {options}},
    .run = rm,
};
