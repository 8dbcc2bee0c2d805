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

/* Clients put a label in front of the domain. No IP address can take one, but localhost can. */
static void derive_domain(const struct address *server, struct buf *domain)
{
    bool nameless = server->numeric || server->local;
    buf_add_str(domain, nameless ? "localhost" : server->host);
    if (nameless || server->port_given)
        buf_printf(domain, ":%d", server->port);
}

static int env(const struct args *args, struct error *err)
{
    struct credentials found;
    const struct address *server = &found.server;
    const char *state = dial_state_directory(args);
    auto_buf struct buf domain = BUF(KIB);
    if (credentials_read(state, args_flag(args, "operator"), &found, err) < 0 ||
        credentials_read_domain(state, &domain, err) < 0)
        return -1;
    if (domain.len == 0)
        derive_domain(server, &domain);
    if (buf_check(&domain, "the domain", err) < 0)
        return -1;

    print_export("HUTCH_URL", server->url);
    print_export("HUTCH_API_KEY", found.key);
    print_export("E2B_API_KEY", found.key);
    print_export("E2B_API_URL", server->url);
    print_export("E2B_SANDBOX_URL", server->url);
    print_export("E2B_VOLUME_API_URL", server->url);
    print_export("E2B_DOMAIN", buf_str(&domain));
    return 0;
}

static const struct cli_option options[] = {
    {"operator", 0, OPTION_FLAG, NULL,
     "give the operator's key, which also manages keys and tenants"},
    {0},
};

const struct command env_command = {
    .name = "env",
    .summary = "Print the variables that lead hutch and E2B's SDKs to the local server",
    .details = "Use it as: eval \"$(sudo hutch env)\"",
    .syntax = {.options = {options}},
    .run = env,
};
