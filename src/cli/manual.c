/* The man page. Its commands come from their tables, and the rest from manual.roff. */
#include "base/embed.h"
#include "cli/command.h"

#include <string.h>

EMBED(page, "manual.roff");

#define COMMANDS_GO_HERE ".\\\" commands\n"

/* Prints `text` so that roff finds no request or escape in it, and changes no character. */
static void print_plain(const char *text)
{
    static const char special[] = "\\-'`^~";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti"};
    for (const char *at = text; *at; at++) {
        const char *found = strchr(special, *at);
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        if (found)
            fputs(escapes[found - special], stdout);
        else
            putchar(*at);
    }
}

static void print_between(const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    fputs(before, stdout);
    print_plain(text);
    fputs(after, stdout);
}

static void print_option(const struct cli_option *option)
{
    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    print_between("\\fB\\-\\-", option->name, "\\fR");
    print_between(" \\fI", option->placeholder, "\\fR");
    print_between("\n", option->help, "\n");
}

static void print_command(const struct command *command)
{
    print_between(".SS hutch ", command->name, "");
    print_between(" \\fR", command->syntax.operands, "");
    print_between("\n", command->summary, ".\n");
    print_between("", command->details, "\n");
    for (size_t i = 0; i < COUNT(command->syntax.options); i++)
        for (const struct cli_option *each = command->syntax.options[i]; each && each->name; each++)
            print_option(each);
}

static int manual(const struct args *args, struct error *err)
{
    const char *middle = strstr(page, COMMANDS_GO_HERE);
    printf(".TH HUTCH 1 \"\" \"hutch " HUTCH_VERSION "\"\n%.*s", (int)(middle - page), page);

    const struct cli_option *common;
    for (size_t i = 0; (common = args_option_at(&(struct syntax){0}, i)); i++)
        print_option(common);
    for (const struct command *const *command = command_table; *command; command++)
        print_command(*command);
    fputs(middle + strlen(COMMANDS_GO_HERE), stdout);
    return 0;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Print the source of the man page",
    .details = "Read it with: hutch manual | man -l -",
    .run = manual,
};
