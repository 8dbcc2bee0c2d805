/* What may come next on a command line. The shells' scripts only pass the words and show the
 * answer, so they hold no list of their own. */
#include <fcntl.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "client/remote.h"

#define SERVER_PATIENCE_MS 2000

static void offer(const char *typed, const char *word, const char *description)
{
    if (text_after(word, typed))
        printf("%s\t%s\n", word, description);
}

/* `group` is NULL for the first word. A group's commands are together in the table. */
static void offer_commands(const char *typed, const char *group)
{
    char last[32] = "", word[sizeof last];
    for (const struct command *const *each = command_table; *each; each++) {
        if (group && !command_in_group(*each, group))
            continue;
        const char *name = (*each)->name + (group ? strlen(group) + 1 : 0);
        text_format(word, sizeof word, "%.*s", (int)strcspn(name, " "), name);
        if (!text_equal(word, last))
            offer(typed, word, strchr(name, ' ') ? "A group of commands" : (*each)->summary);
        memcpy(last, word, sizeof last);
    }
}

static void offer_options(const char *typed, const struct syntax *syntax)
{
    char word[64];
    const struct cli_option *option;
    for (size_t i = 0; (option = args_option_at(syntax, i)); i++)
        if (text_format(word, sizeof word, "--%s", option->name))
            offer(typed, word, option->help);
}

/* With no server, or a slow one, there are none. */
static void offer_sandboxes(const char *typed, const struct args *args)
{
    struct error ignored;
    auto_fd int always_readable = open("/dev/null", O_RDONLY | O_CLOEXEC);
    auto_client struct client *client = dial(args, &ignored);
    if (!client)
        return;
    client_interrupt_on(client, always_readable, SERVER_PATIENCE_MS);
    json_auto_t *boxes = remote_list(client, NULL, &ignored);

    size_t i;
    json_t *box;
    json_array_foreach (boxes, i, box) {
        const char *id = call_text(box, "sandboxID");
        if (text_made_of(id, TEXT_LOWER TEXT_DIGITS, REMOTE_ID_MAX))
            offer(typed, id, text_equal(call_text(box, "state"), "paused") ? "paused" : "running");
    }
}

/* What a placeholder of the help stands for, such as ID, [FILE|-] or none|all|HOST. */
static void offer_values(const char *typed, const char *placeholder, const struct args *args)
{
    static const char *const files[] = {"FILE",        "SOCKET", "SOURCE",
                                        "DESTINATION", "BUNDLE", "PATH"};
    char choices[64];
    placeholder += *placeholder == '[';
    text_format(choices, sizeof choices, "%.*s", (int)strcspn(placeholder, " [].,"), placeholder);

    if (text_equal(choices, "ID") && args->syntax != &agent_command.syntax) /* a conversation's */
        offer_sandboxes(typed, args);
    for (char *rest = choices, *choice; (choice = strsep(&rest, "|"));) {
        if (text_made_of(choice, TEXT_LOWER, sizeof choices))
            offer(typed, choice, "");
        if (text_equal(choice, "DIR"))
            puts(":directories");
        for (size_t i = 0; i < COUNT(files); i++)
            if (text_equal(choice, files[i]))
                puts(":files");
    }
}

/* The option that `word` ends with, if its value is the next word. */
static const struct cli_option *awaiting_value(const struct syntax *syntax, const char *word)
{
    const struct cli_option *option;
    for (size_t i = 0; word[0] == '-' && word[1] && (option = args_option_at(syntax, i)); i++) {
        bool is_it = word[1] == '-' ? text_equal(word + 2, option->name)
                                    : word[1] == option->letter && !word[2];
        if (is_it && option->kind != OPTION_FLAG)
            return option;
    }
    return NULL;
}

/* The last stands for any that follow it. */
static const char *placeholder_at(const char *operands, size_t index)
{
    for (const char *space; index > 0 && (space = strchr(operands, ' ')); index--)
        operands = space + 1;
    return operands;
}

/* `words` are those after the command's name, and end with NULL. */
static void offer_arguments(const char *typed, const struct syntax *syntax,
                            const char *const *words)
{
    auto_args struct args args = {0};
    (void)args_parse(syntax, words, &args, &(struct error){0}); /* the line is unfinished */
    if (syntax->verbatim_from && args.operand_count >= syntax->verbatim_from)
        return;

    const struct cli_option *awaiting = NULL;
    bool takes_options = true;
    for (; *words && takes_options; words++) {
        takes_options = awaiting || !text_equal(*words, "--");
        awaiting = awaiting ? NULL : awaiting_value(syntax, *words);
    }
    if (awaiting)
        offer_values(typed, awaiting->placeholder, &args);
    else if (takes_options && (typed[0] == '-' || args.operand_count >= syntax->max_operands))
        offer_options(typed, syntax);
    else if (args.operand_count < syntax->max_operands)
        offer_values(typed, placeholder_at(syntax->operands, args.operand_count), &args);
}

static int complete(const struct args *args, struct error *err)
{
    const char **words = args->operands, *typed = TAKE(words[args->operand_count - 1]);
    bool is_help = words[0] && text_equal(words[0], help_command.name);
    words += is_help;

    size_t used;
    const struct command *command;
    if (!words[0] || (!words[1] && command_is_group(words[0])))
        offer_commands(typed, words[0]);
    else if (!is_help && (command = command_find(words, &used, err)))
        offer_arguments(typed, &command->syntax, words + used);
    return 0;
}

const struct command complete_command = {
    .name = "complete",
    .summary = "List what the last word of a command line could be, for a shell",
    .details = "Each line has a word, a tab and a description, or is :files or :directories.",
    .syntax = {.operands = "-- WORD...", .min_operands = 1, .max_operands = ARGS_MANY},
    .run = complete,
};
