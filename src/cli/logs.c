#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "client/remote.h"

#define FOLLOW_POLL_MS 500

static void print_entry(const json_t *entry, bool as_json)
{
    if (as_json) {
        json_dumpf(entry, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
        return;
    }
    char line[1024];
    text_format(line, sizeof line, "%s %-4s %s", call_text(entry, "timestamp"),
                call_text(entry, "level"), call_text(entry, "message"));
    text_defuse(line);
    puts(line);
}

/* Neither a count nor a time marks the place: old entries are dropped, and a clock can step
 * back. */
static size_t index_after(const json_t *entries, const json_t *last_shown)
{
    size_t index = json_array_size(entries);
    while (index > 0 && !json_equal(json_array_get(entries, index - 1), last_shown))
        index--;
    return index;
}

static int logs(const struct args *args, struct error *err)
{
    struct remote box;
    auto_client struct client *client = dial(args, err);
    if (!client || remote_find_ever(client, args->operands[0], &box, err) < 0)
        return -1;

    signal(SIGPIPE, SIG_DFL); /* there is nothing to clean up */
    json_auto_t *last_shown = NULL;
    for (;; clock_sleep_ms(FOLLOW_POLL_MS)) {
        json_auto_t *entries = remote_log(client, &box, err);
        if (!entries)
            return -1;
        for (size_t i = index_after(entries, last_shown); i < json_array_size(entries); i++) {
            json_decref(last_shown);
            last_shown = json_incref(json_array_get(entries, i));
            print_entry(last_shown, args_flag(args, "json"));
        }
        if (fflush(stdout) != 0)
            return error_system(err, "writing the output");
        if (!args_flag(args, "follow") || text_after(call_text(last_shown, "message"), "ended: "))
            return 0;
    }
}

static const struct cli_option options[] = {
    {"follow", 'f', OPTION_FLAG, NULL, "go on printing until the sandbox ends"},
    {"json", 0, OPTION_FLAG, NULL, "print each entry as a JSON object, one a line"},
    {0},
};

const struct command logs_command = {
    .name = "logs",
    .summary = "Show what has happened to a sandbox, and why it ended",
    .details = "The log has the starts and ends of commands, but not their output.",
    .syntax = {.operands = "ID", .min_operands = 1, .max_operands = 1, .options = {options}},
    .run = logs,
};
