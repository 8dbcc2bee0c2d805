#include "cli/help.h"

#include "base/text.h"

int help_list(const char *group)
{
    puts("Usage: hutch COMMAND [OPTIONS]\n\nCommands:");
    for (const struct command *const *command = command_table; *command; command++)
        if (!group || command_in_group(*command, group))
            printf("  %-16s%s\n", (*command)->name, (*command)->summary);
    puts(
        "\nCommands call the server at HUTCH_URL with HUTCH_API_KEY, or else the local one as its\n"
        "operator. `hutch COMMAND --help` says more, and `hutch --version` gives the version.");
    return 0;
}

static void describe_option(const struct cli_option *option)
{
    char forms[64];
    const char letter[] = {'-', option->letter, ',', '\0'};
    text_format(forms, sizeof forms, "%3s --%s %s", option->letter ? letter : "", option->name,
                option->placeholder ? option->placeholder : "");
    printf("  %-28s %s\n", forms, option->help);
}

int help_describe(const struct command *command)
{
    const char *operands = command->syntax.operands;
    printf("Usage: hutch %s [OPTIONS]%s%s\n\n%s.\n", command->name, operands ? " " : "",
           operands ? operands : "", command->summary);
    if (!command->run) {
        printf("`hutch %s --help` lists its options.\n", command->name);
        return 0;
    }
    if (command->details)
        printf("\n%s\n", command->details);

    puts("\nOptions:");
    const struct cli_option *option;
    for (size_t i = 0; (option = args_option_at(&command->syntax, i)); i++)
        describe_option(option);
    return 0;
}

static int help(const struct args *args, struct error *err)
{
    const char *first = args->operands[0];
    if (!first || (args->operand_count == 1 && command_is_group(first)))
        return help_list(first);
    size_t used;
    const struct command *command = command_find(args->operands, &used, err);
    return command ? help_describe(command) : -1;
}

const struct command help_command = {
    .name = "help",
    .summary = "List the commands, or describe one",
    .syntax = {.operands = "[COMMAND]", .max_operands = 2},
    .run = help,
};
