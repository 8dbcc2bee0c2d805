#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"

static void print_export(const char *name, const char *value)
{
    printf("export %s='", name);
    for (; *value; value++) {
        if (*value == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*value);
    }
    puts("'");
}

static int env(const struct args *args, struct error *err)
{
    struct credentials found;
    if (credentials_read(dial_state_directory(args), args_flag(args, "operator"), &found, err) < 0)
        return -1;

    /* Clients put a label in front of the domain. No IP address can take one, but localhost can. */
    const struct address *server = &found.server;
    char domain[sizeof server->host + 16];
    bool nameless = server->numeric || server->local;
    if (nameless || server->port_given)
        text_format(domain, sizeof domain, "%s:%d", nameless ? "localhost" : server->host,
                    server->port);
    else
        text_format(domain, sizeof domain, "%s", server->host);

    print_export("HUTCH_URL", server->url);
    print_export("HUTCH_API_KEY", found.key);
    print_export("E2B_API_KEY", found.key);
    print_export("E2B_API_URL", server->url);
    print_export("E2B_SANDBOX_URL", server->url);
    print_export("E2B_VOLUME_API_URL", server->url);
    print_export("E2B_DOMAIN", domain);
    return 0;
}

static const struct cli_option options[] = {
    {"operator", 0, OPTION_FLAG, NULL, "give the operator's key, which also manages keys"},
    {0},
};

const struct command env_command = {
    .name = "env",
    .summary = "Print the variables that lead hutch and E2B's SDKs to the local server",
    .details = "Use it as: eval \"$(sudo hutch env)\"",
    .syntax = {.options = {options}},
    .run = env,
};
