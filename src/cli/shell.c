#include "cli/command.h"
#include "cli/create.h"
#include "cli/launch.h"

static int shell(const struct args *args, struct error *err)
{
    const struct launch launch = {
        .sandbox = args->operands[0],
        .argv = (const char *const[]){"/bin/bash", "-l", NULL},
        .interactive = isatty(STDIN_FILENO),
    };
    for (const struct cli_option *option = create_options; launch.sandbox && option->name; option++)
        if (json_object_get(args->values, option->name))
            return error_set(err, ERROR_INVALID, "--%s is for a new sandbox: leave out the id",
                             option->name);
    return launch_command(args, launch, err);
}

const struct command shell_command = {
    .name = "shell",
    .summary = "Open a shell in a sandbox",
    .details = "Without an id it makes a sandbox, and removes it when the shell ends.",
    .syntax = {.operands = "[ID]", .max_operands = 1, .options = {launch_options, create_options}},
    .run = shell,
};
