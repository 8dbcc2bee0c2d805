#include "cli/command.h"
#include "cli/create.h"
#include "cli/launch.h"

static int run(const struct args *args, struct error *err)
{
    return launch_command(args, (struct launch){.argv = args->operands}, err);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a command in a new sandbox, then remove the sandbox",
    .details = "No shell comes in between: for pipes and the like, run sh -c '...'.",
    .syntax = {.operands = "[--] COMMAND [ARG...]",
               .min_operands = 1,
               .max_operands = ARGS_MANY,
               .verbatim_from = 1,
               .options = {launch_stream_options, launch_options, create_options}},
    .run = run,
};
