#include "cli/launch.h"

#include "cli/dial.h"
#include "cli/lease.h"
#include "cli/relay.h"
#include "cli/signals.h"

/* The user's own kind of terminal may be one that the sandbox has no description of. */
#define TERMINAL_KIND "xterm-256color"

const struct cli_option launch_options[] = {
    {"env", 'e', OPTION_VARIABLE, "NAME[=VALUE]", "set a variable, or pass on a local one"},
    {"workdir", 'w', OPTION_TEXT, "DIR", "start here (default: the first folder, or home)"},
    {"user", 'u', OPTION_TEXT, "NAME", "run as this user, such as root"},
    {"timeout", 0, OPTION_DURATION, "DURATION", "kill the command after this, such as 90s or 2h"},
    {0},
};

const struct cli_option launch_stream_options[] = {
    {"interactive", 'i', OPTION_FLAG, NULL, "pass on standard input even if it is a terminal"},
    {"tty", 't', OPTION_FLAG, NULL, "give the command a terminal"},
    {"no-stdin", 'n', OPTION_FLAG, NULL, "leave standard input unread even if it is a pipe"},
    {0},
};

static int relay_streams(struct client *client, const struct args *args, struct launch launch,
                         const struct remote *box, int signals, struct error *err)
{
    bool terminal = launch.interactive || args_flag(args, "tty");
    bool input = launch.interactive || args_flag(args, "interactive") ||
                 !(isatty(STDIN_FILENO) || args_flag(args, "no-stdin"));

    json_t *given = args_pairs(args, "env");
    json_auto_t *variables = call_pack(err, "{s:s*}", "TERM", terminal ? TERMINAL_KIND : NULL);
    if (!variables || (given && json_object_update(variables, given) < 0))
        return error_no_memory(err);

    const struct relay relay = {
        .box = box,
        .spec = {.argv = launch.argv,
                 .variables = variables,
                 .directory = args_text(args, "workdir"),
                 .user = args_text(args, "user"),
                 .timeout_ms = args_number(args, "timeout") * 1000,
                 .has_terminal = terminal},
        .signals = signals,
        .input = input ? STDIN_FILENO : -1,
        .output = STDOUT_FILENO,
    };
    return relay_run(client, &relay, err);
}

int launch_command(const struct args *args, struct launch launch, struct error *err)
{
    if (args_flag(args, "interactive") && args_flag(args, "no-stdin"))
        return error_set(err, ERROR_INVALID, "give --interactive or --no-stdin, not both");

    struct remote found;
    auto_client struct client *client =
        launch.sandbox ? dial(args, err) : dial_or_summon(args, err);
    if (!client || (launch.sandbox && remote_find_to_use(client, launch.sandbox, &found, err) < 0))
        return -1;

    auto_fd int signals = signals_hold_fatal(client, err);
    auto_lease struct lease lease = {0};
    if (signals < 0 || (!launch.sandbox && lease_begin(client, args, &lease, err) < 0))
        return -1;
    return relay_streams(client, args, launch, launch.sandbox ? &found : &lease.box, signals, err);
}
