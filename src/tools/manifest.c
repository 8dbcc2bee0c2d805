#include "tools/manifest.h"

#include "base/text.h"

#include <yaml.h>

#define HEADER_MAX (32 * KIB)
#define COMPATIBILITY_MAX 500
#define METADATA_PAIRS_MAX 20
#define METADATA_KEY_MAX 64
#define METADATA_VALUE_MAX 1024
#define SPACES " \t\r\n"

struct reading {
    yaml_document_t document;
    const char *folder;
    struct manifest *manifest;
    size_t line; /* of whatever is being read */
};

static const yaml_node_t *node_at(struct reading *reading, int index)
{
    return yaml_document_get_node(&reading->document, index);
}

/* NULL if it is a list or a mapping. */
static const char *scalar(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static size_t trimmed_len(const char *text)
{
    size_t len = strlen(text);
    while (len > 0 && strchr(SPACES, text[len - 1]))
        len--;
    return len;
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (size_t i = trimmed_len(text); i-- > 0;)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

static int check_text(const yaml_node_t *node, const char *what, size_t max, struct error *err)
{
    if (!scalar(node))
        return error_set(err, ERROR_INVALID, "%s must be text: put it in quotes", what);
    size_t count = count_characters(scalar(node));
    return count <= max ? 0
                        : error_set(err, ERROR_INVALID, "%s has %zu characters, and may have %zu",
                                    what, count, max);
}

static int read_name(struct reading *reading, const yaml_node_t *node, struct error *err)
{
    const char *name = scalar(node);
    if (!name || !text_made_of(name, TEXT_LOWER TEXT_DIGITS "-", SKILL_NAME_MAX) || *name == '-' ||
        name[strlen(name) - 1] == '-' || strstr(name, "--"))
        return error_set(err, ERROR_INVALID,
                         "the name must be 1 to %d lower-case letters and digits, with single "
                         "hyphens between them",
                         SKILL_NAME_MAX);
    if (!text_equal(name, reading->folder))
        return error_set(err, ERROR_INVALID,
                         "the name is %s, but the skill's folder is %s: make them the same", name,
                         reading->folder);
    text_format(reading->manifest->name, sizeof reading->manifest->name, "%s", name);
    return 0;
}

static int read_description(struct reading *reading, const yaml_node_t *node, struct error *err)
{
    if (check_text(node, "the description", SKILL_DESCRIPTION_MAX, err) < 0)
        return -1;
    const char *text = scalar(node) + strspn(scalar(node), SPACES);
    text_format(reading->manifest->description, sizeof reading->manifest->description, "%.*s",
                (int)trimmed_len(text), text);
    return *text ? 0 : error_set(err, ERROR_INVALID, "the description is empty");
}

static int check_license(struct reading *reading, const yaml_node_t *node, struct error *err)
{
    return check_text(node, "the license", HEADER_MAX, err);
}

static int check_text_or_list(struct reading *reading, const yaml_node_t *node, const char *what,
                              size_t max, struct error *err)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return check_text(node, what, max, err);
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++)
        if (check_text(node_at(reading, *item), what, max, err) < 0)
            return error_wrap(err, "in a list");
    return 0;
}

static int check_compatibility(struct reading *reading, const yaml_node_t *node, struct error *err)
{
    return check_text_or_list(reading, node, "compatibility", COMPATIBILITY_MAX, err);
}

static int check_tools(struct reading *reading, const yaml_node_t *node, struct error *err)
{
    return check_text_or_list(reading, node, "allowed-tools", HEADER_MAX, err);
}

static int check_metadata(struct reading *reading, const yaml_node_t *node, struct error *err)
{
    if (scalar(node) && !*scalar(node))
        return 0;
    if (node->type != YAML_MAPPING_NODE ||
        node->data.mapping.pairs.top - node->data.mapping.pairs.start > METADATA_PAIRS_MAX)
        return error_set(err, ERROR_INVALID,
                         "metadata must hold at most %d lines of the form \"key: value\"",
                         METADATA_PAIRS_MAX);
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(reading, pair->key),
                          *value = node_at(reading, pair->value);
        reading->line = key->start_mark.line + 1;
        if (check_text(key, "a key in metadata", METADATA_KEY_MAX, err) < 0 ||
            check_text(value, "a value in metadata", METADATA_VALUE_MAX, err) < 0)
            return -1;
    }
    return 0;
}

/* Skills add others of their own, which are let be. */
static const struct {
    const char *key;
    int (*read)(struct reading *reading, const yaml_node_t *node, struct error *err);
    bool required;
} fields[] = {
    {"name", read_name, true},
    {"description", read_description, true},
    {"license", check_license, false},
    {"compatibility", check_compatibility, false},
    {"allowed-tools", check_tools, false},
    {"metadata", check_metadata, false},
};

static int read_fields(struct reading *reading, struct error *err)
{
    bool seen[COUNT(fields)] = {0};
    const yaml_node_t *root = yaml_document_get_root_node(&reading->document);
    if (!root || root->type != YAML_MAPPING_NODE)
        return error_set(err, ERROR_INVALID, "the header needs a \"name:\" and a \"description:\"");

    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(reading, pair->key);
        reading->line = key->start_mark.line + 1;
        for (size_t i = 0; scalar(key) && i < COUNT(fields); i++) {
            if (!text_equal(scalar(key), fields[i].key))
                continue;
            if (seen[i])
                return error_set(err, ERROR_INVALID, "%s is set twice", fields[i].key);
            if (fields[i].read(reading, node_at(reading, pair->value), err) < 0)
                return -1;
            seen[i] = true;
        }
    }
    reading->line = 1;
    for (size_t i = 0; i < COUNT(fields); i++)
        if (fields[i].required && !seen[i])
            return error_set(err, ERROR_INVALID, "the header has no \"%s:\"", fields[i].key);
    return 0;
}

static int explain_bad_yaml(struct reading *reading, const yaml_parser_t *parser,
                            struct span header, struct error *err)
{
    if (parser->error == YAML_MEMORY_ERROR)
        return error_no_memory(err);
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, header.len); i++)
            reading->line += header.bytes[i] == '\n';
        return error_set(err, ERROR_INVALID, "%s: save the file as UTF-8 text", parser->problem);
    }
    reading->line = parser->problem_mark.line + 1;
    return error_set(
        err, ERROR_INVALID, "this is not YAML: %s%s", parser->problem,
        strstr(parser->problem, "mapping values") ? " (text with \": \" in it needs quotes)" : "");
}

/* Takes a line off the front of `text`, and tells whether it was three hyphens. */
static bool take_fence(struct span *text)
{
    const char *newline = memchr(text->bytes, '\n', text->len), *line = text->bytes;
    size_t len = newline ? (size_t)(newline - line) + 1 : text->len;
    *text = (struct span){line + len, text->len - len};
    while (len > 0 && strchr(SPACES, line[len - 1]))
        len--;
    return len == 3 && memcmp(line, "---", 3) == 0;
}

/* The header keeps its first line, which YAML understands, so that lines keep their numbers. */
static int find_header(struct span text, struct span *header, struct error *err)
{
    if (text.len >= 3 && memcmp(text.bytes, "\ufeff", 3) == 0)
        text = (struct span){text.bytes + 3, text.len - 3};
    if (memchr(text.bytes, '\0', MIN(text.len, 4)))
        return error_set(err, ERROR_INVALID, "this is not UTF-8: save the file as UTF-8 text");
    header->bytes = text.bytes;
    if (!take_fence(&text))
        return error_set(err, ERROR_INVALID,
                         "the file must open with a line of \"---\", and a header in YAML");
    while (text.len > 0 && (header->len = (size_t)(text.bytes - header->bytes)) <= HEADER_MAX)
        if (take_fence(&text))
            return 0;
    return error_set(err, ERROR_INVALID, "no line of \"---\" ends the header within %zu KiB",
                     HEADER_MAX / KIB);
}

static int read_header(struct reading *reading, struct span text, struct error *err)
{
    struct span header;
    AUTO(yaml_parser_delete) yaml_parser_t parser = {0};
    if (find_header(text, &header, err) < 0)
        return -1;
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)header.bytes, header.len);
    if (!yaml_parser_load(&parser, &reading->document))
        return explain_bad_yaml(reading, &parser, header, err);
    int result = read_fields(reading, err);
    yaml_document_delete(&reading->document);
    return result;
}

int manifest_read(struct span text, const char *folder, struct manifest *manifest,
                  struct error *err)
{
    struct reading reading = {.folder = folder, .manifest = manifest, .line = 1};
    return read_header(&reading, text, err) < 0
               ? error_wrap(err, "SKILL.md, line %zu", reading.line)
               : 0;
}
