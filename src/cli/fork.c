#include "base/notice.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "client/remote.h"

static int print_copies(const json_t *outcomes, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        struct remote copy;
        if (remote_take_copy(json_array_get(outcomes, i), &copy, err) == 0) {
            puts(copy.id);
        } else {
            notice("copy %zu of %zu: %s", i + 1, json_array_size(outcomes), err->message);
            status = EXIT_HUTCH;
        }
    }
    return status;
}

static int fork_sandbox(const struct args *args, struct error *err)
{
    struct remote box;
    auto_client struct client *client = dial(args, err);
    if (!client || remote_find(client, args->operands[0], &box, err) < 0)
        return -1;

    int64_t count = args_number(args, "count");
    json_auto_t *outcomes =
        remote_fork(client, &box, count ? count : 1, args_number(args, "timeout"), err);
    if (outcomes)
        return print_copies(outcomes, err);
    return err->kind == ERROR_EXISTS && remote_is_paused(client, &box)
               ? remote_explain_paused(&box, err)
               : -1;
}

static const struct cli_option options[] = {
    {"count", 0, OPTION_COUNT, "N", "how many copies to make (default 1)"},
    {"timeout", 0, OPTION_DURATION, "DURATION", "how long each lives, such as 90s or 2h"},
    {0},
};

const struct command fork_command = {
    .name = "fork",
    .summary = "Copy a sandbox and print the copies' ids",
    .details =
        "A copy has the sandbox's files, variables, labels and limits, but not its processes.",
    .syntax = {.operands = "ID", .min_operands = 1, .max_operands = 1, .options = {options}},
    .run = fork_sandbox,
};
