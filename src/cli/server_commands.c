/* The commands that main() hands to the server's code, as the help, the man page and completion
 * show them. */
#include "cli/command.h"

static const struct cli_option config_options[] = {
    {"config", 0, OPTION_TEXT, "FILE", "settings, in YAML (default: the state directory's)"},
    {0},
};

static const struct cli_option serve_options[] = {
    {"listen", 0, OPTION_TEXT, "HOST:PORT", "where to serve; port 0 is any that is free"},
    {"on-demand", 0, OPTION_FLAG, NULL, "run in the background, on any port, and leave once idle"},
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .summary = "Run the server",
    .details = "It runs as root or as an ordinary user, by default at 127.0.0.1:7749.\n"
               "Sandboxes keep running when it stops, and the next one adopts them.",
    .syntax = {.options = {serve_options, config_options}},
};

static const struct cli_option doctor_options[] = {
    {"docker", 0, OPTION_TEXT, "SOCKET", "try this Docker daemon, and not that of the settings"},
    {"json", 0, OPTION_FLAG, NULL, "print JSON"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Try what the server needs of this machine, and say how to mend it",
    .details =
        "Run it as whoever is to run the server. It needs no server and leaves nothing behind.\n"
        "It exits with 1 if hutch cannot work.",
    .syntax = {.options = {doctor_options, config_options}},
};

const struct command backup_command = {
    .name = "backup",
    .summary = "Write all that this machine's server keeps to one file",
    .details = "FILE is new, or - for standard output. The server may be running or not.\n"
               "The file holds the master key: guard it as you would the server.",
    .syntax = {"FILE", 1, 1, .options = {config_options}},
};

const struct command restore_command = {
    .name = "restore",
    .summary = "Make a new state directory from a backup",
    .details = "FILE may be - for standard input. Run it as whoever is to run the server.",
    .syntax = {"FILE", 1, 1, .options = {config_options}},
};
