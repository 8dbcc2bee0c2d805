#include "server/yaml.h"

#include <inttypes.h>
#include <yaml.h>

#include "base/text.h"

struct reading {
    const struct setting *table;
    size_t count;
    yaml_document_t document;
    size_t line;     /* of whatever is being read */
    struct buf seen; /* each name so far, between newlines */
};

/* NULL if the node is not a scalar, or holds a NUL. */
static const char *text_of(const yaml_node_t *node)
{
    const char *text =
        node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
    return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = text_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0);
}

static int read_choice(const struct setting *setting, const char *text, struct error *err)
{
    auto_buf struct buf list = BUF(KIB);
    for (int64_t i = 0; setting->choices[i]; i++) {
        if (text_equal(text, setting->choices[i])) {
            *(int64_t *)setting->value = i;
            return 0;
        }
        buf_printf(&list, "%s%s", i ? ", " : "", setting->choices[i]);
    }
    return error_set(err, ERROR_INVALID, "%s must be one of %s", setting->name, buf_str(&list));
}

static int read_value(const struct setting *setting, const yaml_node_t *node, struct error *err)
{
    const char *text = text_of(node);
    if (!text)
        return error_set(err, ERROR_INVALID, "%s must be a single value", setting->name);
    if (setting->type == SETTING_CHOICE)
        return read_choice(setting, text, err);
    if (setting->type == SETTING_NUMBER &&
        !text_to_int(text, setting->min, setting->max, setting->value))
        return error_set(err, ERROR_INVALID,
                         "%s must be a whole number from %" PRId64 " to %" PRId64, setting->name,
                         setting->min, setting->max);
    if (setting->type == SETTING_TEXT &&
        !text_format(setting->value, (size_t)setting->max, "%s", text))
        return error_set(err, ERROR_INVALID, "%s is too long", setting->name);
    return 0;
}

/* NULL if it is nested more deeply than that, or is not text. */
static json_t *convert(yaml_document_t *document, int index, int depth)
{
    const yaml_node_t *node = yaml_document_get_node(document, index);
    if (node->type == YAML_SCALAR_NODE || depth == 0)
        return json_string(text_of(node));

    bool is_list = node->type == YAML_SEQUENCE_NODE;
    json_auto_t *made = is_list ? json_array() : json_object();
    if (is_list) {
        for (const int *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            if (json_array_append_new(made, convert(document, *item, depth - 1)) < 0)
                return NULL;
        return TAKE(made);
    }
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const char *key = text_of(yaml_document_get_node(document, pair->key));
        if (json_object_get(made, key) ||
            json_object_set_new(made, key, convert(document, pair->value, depth - 1)) < 0)
            return NULL;
    }
    return TAKE(made);
}

static int read_list(struct reading *reading, const struct setting *setting,
                     const yaml_node_t *node, struct error *err)
{
    /* With its entries commented out, a list of what is allowed must not come to allow all. */
    json_t *list = *(json_t **)setting->value = json_array();
    if (is_null(node))
        return 0;
    if (node->type != YAML_SEQUENCE_NODE)
        return error_set(err, ERROR_INVALID, "%s must be a list, as in [a, b]", setting->name);
    for (const int *index = node->data.sequence.items.start; index < node->data.sequence.items.top;
         index++) {
        reading->line = yaml_document_get_node(&reading->document, *index)->start_mark.line + 1;
        json_t *item = convert(&reading->document, *index, 2);
        if (json_array_append_new(list, item) < 0)
            return error_set(err, ERROR_INVALID,
                             "an entry of %s is nested too deeply, or sets a key twice",
                             setting->name);
        if (setting->take(item, err) < 0)
            return error_wrap(err, "in %s", setting->name);
    }
    return 0;
}

/* A mistyped section is nearest to a section, and a key in the wrong place to its own last part. A
 * key in a section that exists is matched only with those there. */
static int refuse_unknown(const struct reading *reading, const char *name, const char *key,
                          struct error *err)
{
    char nearest[128] = "";
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < reading->count; i++) {
        const char *known = reading->table[i].name, *dot = strchr(known, '.');
        if (strncmp(known, name, strlen(name) - MIN(strlen(key), strlen(name))) != 0)
            continue;
        char section[64];
        text_format(section, sizeof section, "%.*s", (int)strcspn(known, "."), known);
        size_t to_setting = MIN(text_distance(name, known),
                                dot ? text_distance(key, dot + 1) + 1 : text_distance(key, known));
        size_t to_section = text_distance(name, section);
        if (MIN(to_setting, to_section) < least) {
            least = MIN(to_setting, to_section);
            text_format(nearest, sizeof nearest, "%s", to_section < to_setting ? section : known);
        }
    }
    return error_set(err, ERROR_INVALID, "there is no setting \"%s\": the nearest is \"%s\"", name,
                     nearest);
}

static int read_mapping(struct reading *reading, const yaml_node_t *node, const char *section,
                        struct error *err);

static int read_pair(struct reading *reading, const char *section, const char *key,
                     const yaml_node_t *value, struct error *err)
{
    char name[128], line[sizeof name + 2];
    text_format(name, sizeof name, "%s%s%s", section, *section ? "." : "", key);
    text_format(line, sizeof line, "\n%s\n", name);
    if (strstr(buf_str(&reading->seen), line))
        return error_set(err, ERROR_INVALID, "%s is set twice", name);
    buf_add_str(&reading->seen, line);

    for (size_t i = 0; i < reading->count; i++) {
        const char *rest = text_after(reading->table[i].name, name);
        if (rest && *rest == '.')
            return read_mapping(reading, value, name, err);
        if (rest && !*rest && reading->table[i].type == SETTING_LIST)
            return read_list(reading, &reading->table[i], value, err);
        if (rest && !*rest)
            return is_null(value) ? 0 : read_value(&reading->table[i], value, err);
    }
    return refuse_unknown(reading, name, key, err);
}

static int read_mapping(struct reading *reading, const yaml_node_t *node, const char *section,
                        struct error *err)
{
    if (!node || is_null(node))
        return 0;
    if (node->type != YAML_MAPPING_NODE)
        return error_set(err, ERROR_INVALID, "%s must hold lines of the form \"key: value\"",
                         *section ? section : "the file");

    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reading->document, pair->key);
        reading->line = key->start_mark.line + 1;
        if (!text_of(key))
            return error_set(err, ERROR_INVALID, "a key must be a plain word");
        if (read_pair(reading, section, text_of(key),
                      yaml_document_get_node(&reading->document, pair->value), err) < 0)
            return -1;
    }
    return 0;
}

/* Returns 1 after a document, and 0 at the end of the file. */
static int read_document(struct reading *reading, yaml_parser_t *parser, struct error *err)
{
    if (!yaml_parser_load(parser, &reading->document)) {
        reading->line =
            (parser->error == YAML_READER_ERROR ? parser->mark.line : parser->problem_mark.line) +
            1;
        return error_set(err, ERROR_INVALID, "this is not YAML: %s",
                         parser->problem ? parser->problem : "out of memory");
    }
    const yaml_node_t *root = yaml_document_get_root_node(&reading->document);
    reading->line = root ? root->start_mark.line + 1 : 1;
    int result = read_mapping(reading, root, "", err) < 0 ? -1 : root != NULL;
    yaml_document_delete(&reading->document);
    return result;
}

int yaml_read_settings(const char *path, const struct setting *table, size_t count,
                       struct error *err)
{
    auto_file FILE *file = fopen(path, "re");
    if (!file || (ungetc(getc(file), file) == EOF && ferror(file)))
        return error_path(err, "reading %s", path);

    AUTO(yaml_parser_delete) yaml_parser_t parser = {0};
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(err);
    yaml_parser_set_input_file(&parser, file);

    struct reading reading = {.table = table, .count = count, .seen = BUF(MIB)};
    int result;
    while ((result = read_document(&reading, &parser, err)) > 0)
        continue;
    buf_free(&reading.seen);
    return result < 0 ? error_wrap(err, "%s, line %zu", path, reading.line) : 0;
}
