#include "cli/command.h"
#include "cli/launch.h"

static int exec(const struct args *args, struct error *err)
{
    const struct launch launch = {.sandbox = args->operands[0], .argv = args->operands + 1};
    return launch_command(args, launch, err);
}

const struct command exec_command = {
    .name = "exec",
    .summary = "Run a command in a sandbox that exists",
    .syntax = {.operands = "ID [--] COMMAND [ARG...]",
               .min_operands = 2,
               .max_operands = ARGS_MANY,
               .verbatim_from = 2,
               .options = {launch_stream_options, launch_options}},
    .run = exec,
};
