#include "cli/command.h"
#include "cli/each.h"

static int resume_one(struct client *client, const struct remote *box, const struct args *args,
                      struct error *err)
{
    /* The server would succeed, and leave the processes that were meant to go. */
    bool files_only = args_flag(args, "files-only");
    if (files_only && !remote_is_paused(client, box))
        return error_set(err, ERROR_INVALID, "sandbox %s is not paused, which --files-only needs",
                         box->id);
    return remote_resume(client, box, files_only, args_number(args, "timeout"), err);
}

static int resume_all(const struct args *args, struct error *err)
{
    return each_sandbox(args, resume_one, err);
}

static const struct cli_option options[] = {
    {"timeout", 0, OPTION_DURATION, "DURATION", "how long it lives from now, such as 90s or 2h"},
    {"files-only", 0, OPTION_FLAG, NULL, "start afresh from its files, without its processes"},
    {0},
};

const struct command resume_command = {
    .name = "resume",
    .summary = "Resume paused sandboxes",
    .details = "With no --timeout it lives for the server's default, whatever time it had left.\n"
               "One that is running already will live for at least the timeout.",
    .syntax = {.operands = "ID...",
               .min_operands = 1,
               .max_operands = ARGS_MANY,
               .options = {options}},
    .run = resume_all,
};
