#include "cli/args.h"

#include <ctype.h>

#include "base/home.h"
#include "base/text.h"
#include "cli/quantity.h"

static const struct cli_option common_options[] = {
    {"state", 0, OPTION_TEXT, "DIR", "state directory (" HOME_DESCRIPTION ")"},
    {"help", 'h', OPTION_FLAG, NULL, "show this help"},
    {0},
};

static const struct quantity *const quantities[] = {
    [OPTION_COUNT] = &quantity_count,
    [OPTION_SIZE] = &quantity_size,
    [OPTION_DURATION] = &quantity_duration,
};

const struct cli_option *args_option_at(const struct syntax *syntax, size_t index)
{
    for (size_t i = 0; i <= COUNT(syntax->options); i++) {
        const struct cli_option *option =
            i < COUNT(syntax->options) ? syntax->options[i] : common_options;
        for (; option && option->name; option++)
            if (index-- == 0)
                return option;
    }
    return NULL;
}

static int store_pair(struct args *args, const struct cli_option *option, const char *text,
                      struct error *err)
{
    size_t name_len = strcspn(text, "=");
    if (name_len == 0 || (!text[name_len] && option->kind == OPTION_PAIR))
        return error_set(err, ERROR_INVALID, "--%s takes %s, not '%s'", option->name,
                         option->placeholder, text);
    const char *value = text[name_len] ? text + name_len + 1 : getenv(text);
    if (!value)
        return 0;

    if (!args_pairs(args, option->name))
        json_object_set_new(args->values, option->name, json_object());
    if (json_object_setn_new(args_pairs(args, option->name), text, name_len, json_string(value)))
        return error_set(err, ERROR_INVALID, "--%s takes only UTF-8", option->name);
    return 0;
}

static int store_item(struct args *args, const struct cli_option *option, const char *text,
                      struct error *err)
{
    if (!json_object_get(args->values, option->name))
        json_object_set_new(args->values, option->name, json_array());
    json_t *items = json_object_get(args->values, option->name);
    return json_array_append_new(items, json_string_nocheck(text)) < 0 ? error_no_memory(err) : 0;
}

static int store(struct args *args, const struct cli_option *option, const char *text,
                 struct error *err)
{
    json_t *value;
    int64_t number;
    switch (option->kind) {
    case OPTION_PAIR:
    case OPTION_VARIABLE:
        return store_pair(args, option, text, err);
    case OPTION_LIST:
        return store_item(args, option, text, err);
    case OPTION_FLAG:
        value = json_true();
        break;
    case OPTION_TEXT:
        value = json_string_nocheck(text); /* a local path may be any bytes */
        break;
    default:
        if (!quantity_parse(quantities[option->kind], text, &number))
            return error_set(err, ERROR_INVALID, "--%s takes %s, not '%s'", option->name,
                             quantities[option->kind]->description, text);
        value = json_integer(number);
    }
    return json_object_set_new(args->values, option->name, value) < 0 ? error_no_memory(err) : 0;
}

/* The value is `attached` to the option if that is not NULL, and else is the next word. */
static int take_option(struct args *args, const struct cli_option *option, const char *attached,
                       const char *const **rest, struct error *err)
{
    if (option->kind == OPTION_FLAG)
        return attached ? error_set(err, ERROR_INVALID, "--%s takes no value", option->name)
                        : store(args, option, "", err);
    const char *text = attached || !**rest ? attached : *(*rest)++;
    if (!text || !*text)
        return error_set(err, ERROR_INVALID, "--%s needs a value: %s", option->name,
                         option->placeholder);
    return store(args, option, text, err);
}

static int take_long(struct args *args, const char *word, const char *const **rest,
                     struct error *err)
{
    char name[64];
    const char *equals = strchr(word, '=');
    text_format(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);

    const struct cli_option *option, *nearest = common_options;
    for (size_t i = 0; (option = args_option_at(args->syntax, i)); i++)
        if (text_distance(name, option->name) < text_distance(name, nearest->name))
            nearest = option;
    if (text_equal(name, nearest->name))
        return take_option(args, nearest, equals ? equals + 1 : NULL, rest, err);
    if (text_distance(name, nearest->name) <= ARGS_TYPO_DISTANCE)
        return error_set(err, ERROR_INVALID, "unknown option --%s: did you mean --%s?", name,
                         nearest->name);
    return error_set(err, ERROR_INVALID, "unknown option --%s", name);
}

static int take_letters(struct args *args, const char *letters, const char *const **rest,
                        struct error *err)
{
    for (; *letters; letters++) {
        const struct cli_option *option;
        for (size_t i = 0; (option = args_option_at(args->syntax, i)); i++)
            if (option->letter == *letters)
                break;
        if (!option)
            return error_set(err, ERROR_INVALID, "unknown option -%c",
                             isgraph((unsigned char)*letters) ? *letters : '?');
        if (option->kind != OPTION_FLAG)
            return take_option(args, option, letters[1] ? letters + 1 : NULL, rest, err);
        if (take_option(args, option, NULL, rest, err) < 0)
            return -1;
    }
    return 0;
}

static int check_operands(const struct args *args, struct error *err)
{
    const struct syntax *syntax = args->syntax;
    if (args->operand_count < syntax->min_operands)
        return error_set(err, ERROR_INVALID, "expected %s", syntax->operands);
    if (args->operand_count > syntax->max_operands)
        return error_set(err, ERROR_INVALID, "unexpected argument '%s'",
                         args->operands[syntax->max_operands]);
    return 0;
}

int args_parse(const struct syntax *syntax, const char *const *words, struct args *args,
               struct error *err)
{
    size_t count = 0;
    while (words[count])
        count++;
    *args = (struct args){syntax, calloc(count + 1, sizeof *args->operands), 0, json_object()};
    if (!args->operands || !args->values)
        return error_no_memory(err);

    for (bool verbatim = false; *words;) {
        const char *word = *words++;
        if (verbatim || word[0] != '-' || !word[1]) {
            args->operands[args->operand_count++] = word;
            verbatim |= args->operand_count == syntax->verbatim_from;
        } else if (text_equal(word, "--")) {
            verbatim = true;
        } else if ((word[1] == '-' ? take_long(args, word + 2, &words, err)
                                   : take_letters(args, word + 1, &words, err)) < 0) {
            return -1;
        } else if (args_flag(args, "help")) {
            return 0;
        }
    }
    return check_operands(args, err);
}

void args_free(struct args *args)
{
    free(args->operands);
    json_decref(args->values);
}

bool args_flag(const struct args *args, const char *name)
{
    return json_is_true(json_object_get(args->values, name));
}

const char *args_text(const struct args *args, const char *name)
{
    return json_string_value(json_object_get(args->values, name));
}

const char *args_item(const struct args *args, const char *name, size_t index)
{
    return json_string_value(json_array_get(json_object_get(args->values, name), index));
}

int64_t args_number(const struct args *args, const char *name)
{
    return json_integer_value(json_object_get(args->values, name));
}

json_t *args_pairs(const struct args *args, const char *name)
{
    return json_object_get(args->values, name);
}
