#include "cli/command.h"
#include "cli/dial.h"
#include "cli/notice.h"
#include "client/remote.h"

static int rm(const struct args *args, struct error *err)
{
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;

    int status = 0;
    for (const char **name = args->operands; *name; name++) {
        struct remote box;
        if (remote_find(client, *name, &box, err) == 0 && remote_kill(client, &box, err) == 0) {
            puts(box.id);
        } else if (err->kind != ERROR_NOT_FOUND || !args_flag(args, "force")) {
            notice("%s", err->message);
            status = EXIT_HUTCH;
        }
    }
    return status;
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
