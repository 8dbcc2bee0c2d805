#include "agent/pipeline.h"

#include "base/text.h"

#define NAME_LEN_MAX 52 /* so that call_NAME_agent is a tool's name */
#define NAME_LETTERS TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-"

struct reading {
    struct pipeline *pipeline;
    const char *skill_prefix;
    size_t line; /* of whatever is being read */
};

/* A key of a mapping. A table of these ends with an empty one. */
struct field {
    const char *key;
    int (*read)(struct reading *reading, const yaml_node_t *node, void *place, struct error *err);
    void *place;
    bool is_required;
    const yaml_node_t *value;
};

void pipeline_free(struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->role_count; i++)
        json_decref(pipeline->roles[i].tools);
    json_decref(pipeline->tools);
    yaml_document_delete(&pipeline->document);
}

const struct role *pipeline_role(const struct pipeline *pipeline, const char *name)
{
    for (size_t i = 0; i < pipeline->role_count; i++)
        if (pipeline->roles[i].name && text_equal(pipeline->roles[i].name, name))
            return &pipeline->roles[i];
    return NULL;
}

static const yaml_node_t *go_to(struct reading *reading, int index)
{
    const yaml_node_t *node = yaml_document_get_node(&reading->pipeline->document, index);
    reading->line = node->start_mark.line + 1;
    return node;
}

/* Or "", if it is not a scalar. */
static const char *scalar_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

static int read_text(struct reading *reading, const yaml_node_t *node, void *place,
                     struct error *err)
{
    if (node->type != YAML_SCALAR_NODE || strlen(scalar_of(node)) != node->data.scalar.length)
        return error_set(err, ERROR_INVALID,
                         "it must be text; put it in quotes if it has a colon or brackets");
    *(const char **)place = scalar_of(node);
    return 0;
}

static int read_name(struct reading *reading, const yaml_node_t *node, void *place,
                     struct error *err)
{
    if (!text_made_of(scalar_of(node), NAME_LETTERS, NAME_LEN_MAX))
        return error_set(err, ERROR_INVALID, "it must be 1 to %d letters, digits, \"_\" and \"-\"",
                         NAME_LEN_MAX);
    return read_text(reading, node, place, err);
}

static int read_truth(struct reading *reading, const yaml_node_t *node, void *place,
                      struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes"};
    for (size_t i = 0; i < COUNT(words); i++) {
        if (strcasecmp(scalar_of(node), words[i]) == 0) {
            *(bool *)place = i % 2;
            return 0;
        }
    }
    return error_set(err, ERROR_INVALID, "it must be true or false");
}

static int read_tools(struct reading *reading, const yaml_node_t *node, void *place,
                      struct error *err)
{
    json_t **names = place;
    json_decref(TAKE(*names));
    if (strcasecmp(scalar_of(node), "all") == 0)
        return 0;
    if (node->type != YAML_SEQUENCE_NODE)
        return error_set(err, ERROR_INVALID,
                         "it must be all, or a list such as [sandbox_run] or []");
    *names = json_array();
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        const char *name;
        if (read_text(reading, go_to(reading, *item), (void *)&name, err) < 0)
            return -1;
        if (json_array_append_new(*names, json_string(name)) < 0)
            return error_no_memory(err);
    }
    return 0;
}

static int note_value(struct field *fields, const char *key, const yaml_node_t *value,
                      struct error *err)
{
    auto_buf struct buf known = BUF(KIB);
    for (struct field *field = fields; field->key; field++) {
        buf_printf(&known, "%s%s", field > fields ? ", " : "", field->key);
        if (!text_equal(key, field->key))
            continue;
        if (field->value)
            return error_set(err, ERROR_INVALID, "%s is set twice", key);
        field->value = value;
        return 0;
    }
    return error_set(err, ERROR_INVALID, "there is no key \"%.100s\" here, only %s", key,
                     buf_str(&known));
}

/* In the table's order, and not the file's. */
static int read_fields(struct reading *reading, const yaml_node_t *node, struct field *fields,
                       struct error *err)
{
    if (node->type != YAML_MAPPING_NODE)
        return error_set(err, ERROR_INVALID, "expected lines of the form \"%s: ...\"", fields->key);
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *value = go_to(reading, pair->value);
        if (note_value(fields, scalar_of(go_to(reading, pair->key)), value, err) < 0)
            return -1;
    }
    for (const struct field *field = fields; field->key; field++) {
        reading->line = (field->value ? field->value : node)->start_mark.line + 1;
        if (!field->value && field->is_required)
            return error_set(err, ERROR_INVALID, "%s is missing", field->key);
        if (field->value && field->read(reading, field->value, field->place, err) < 0)
            return error_wrap(err, "in %s", field->key);
    }
    return 0;
}

typedef int item_reader(struct reading *reading, const yaml_node_t *node, struct error *err);
static int read_each(struct reading *reading, const yaml_node_t *node, item_reader *read,
                     struct error *err)
{
    if (node->type != YAML_SEQUENCE_NODE ||
        node->data.sequence.items.start == node->data.sequence.items.top)
        return error_set(err, ERROR_INVALID, "it must be a list of at least one");
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        if (reading->pipeline->role_count == PIPELINE_ROLES_MAX)
            return error_set(err, ERROR_INVALID, "a pipeline has at most %d roles",
                             PIPELINE_ROLES_MAX);
        if (read(reading, go_to(reading, *item), err) < 0)
            return -1;
    }
    return 0;
}

static int derive_names(const struct reading *reading, struct role *role, const char *skill,
                        struct error *err)
{
    const char *suffix = strrchr(role->name, '_');
    text_format(role->tool, sizeof role->tool, "call_%s%s", role->name,
                suffix && text_equal(suffix, "_agent") ? "" : "_agent");
    for (const struct role *other = reading->pipeline->roles; other < role; other++)
        if (text_equal(other->tool, role->tool))
            return error_set(err, ERROR_INVALID, "%s would have the same tool as the role %s",
                             role->name, other->name);

    role->names_skill = skill;
    if (!skill && !reading->skill_prefix)
        return 0;
    if (!text_format(role->skill, sizeof role->skill, "%s%s", skill ? "" : reading->skill_prefix,
                     skill ? skill : role->name))
        return error_set(err, ERROR_INVALID, "the name of the skill of %s is too long", role->name);
    for (char *at = role->skill; !skill && (at = strchr(at, '_'));)
        *at = '-';
    return 0;
}

static int read_role(struct reading *reading, const yaml_node_t *node, struct error *err)
{
    struct pipeline *pipeline = reading->pipeline;
    struct role *role = &pipeline->roles[pipeline->role_count++];
    *role = (struct role){.name = "",
                          .description = "",
                          .prompt = "",
                          .stage = &pipeline->stages[pipeline->stage_count - 1],
                          .tools = json_array()};
    const char *skill = NULL;
    struct field fields[] = {
        {"name", read_name, .place = (void *)&role->name, .is_required = true},
        {"description", read_text, .place = (void *)&role->description},
        {"prompt", read_text, .place = (void *)&role->prompt},
        {"skill", read_text, .place = (void *)&skill},
        {"tools", read_tools, .place = (void *)&role->tools},
        {0},
    };
    int result = node->type == YAML_SCALAR_NODE ? read_name(reading, node, (void *)&role->name, err)
                                                : read_fields(reading, node, fields, err);
    return result < 0 ? -1 : derive_names(reading, role, skill, err);
}

static int read_roles(struct reading *reading, const yaml_node_t *node, void *unused,
                      struct error *err)
{
    return read_each(reading, node, read_role, err);
}

static int read_stage(struct reading *reading, const yaml_node_t *node, struct error *err)
{
    struct pipeline *pipeline = reading->pipeline;
    struct stage *stage = &pipeline->stages[pipeline->stage_count++];
    struct field fields[] = {
        {"name", read_name, .place = (void *)&stage->name, .is_required = true},
        {"gating", read_truth, .place = &stage->is_gating},
        {"roles", read_roles, .is_required = true},
        {0},
    };
    if (read_fields(reading, node, fields, err) < 0)
        return -1;
    reading->line = node->start_mark.line + 1;
    for (const struct stage *other = pipeline->stages; other < stage; other++)
        if (text_equal(other->name, stage->name))
            return error_set(err, ERROR_INVALID, "there is a stage %s already", other->name);
    return 0;
}

static int read_stages(struct reading *reading, const yaml_node_t *node, void *unused,
                       struct error *err)
{
    return read_each(reading, node, read_stage, err);
}

static int read_conductor(struct reading *reading, const yaml_node_t *node, void *unused,
                          struct error *err)
{
    struct field fields[] = {
        {"prompt", read_text, .place = (void *)&reading->pipeline->prompt},
        {"tools", read_tools, .place = (void *)&reading->pipeline->tools},
        {0},
    };
    return read_fields(reading, node, fields, err);
}

/* It must not be mistaken for another of the conductor's tools. */
static int read_start_tool(struct reading *reading, const yaml_node_t *node, void *place,
                           struct error *err)
{
    return text_after(scalar_of(node), "start_")
               ? read_name(reading, node, place, err)
               : error_set(err, ERROR_INVALID, "it must begin with start_");
}

static int load(struct reading *reading, yaml_parser_t *parser, yaml_document_t *document,
                struct error *err)
{
    if (yaml_parser_load(parser, document))
        return 0;
    reading->line =
        (parser->error == YAML_READER_ERROR ? parser->mark : parser->problem_mark).line + 1;
    return error_set(err, ERROR_INVALID, "this is not YAML: %s",
                     parser->problem ? parser->problem : "out of memory");
}

static int read_file(struct reading *reading, yaml_parser_t *parser, struct error *err)
{
    struct pipeline *pipeline = reading->pipeline;
    AUTO(yaml_document_delete) yaml_document_t next = {0};
    if (load(reading, parser, &pipeline->document, err) < 0 ||
        load(reading, parser, &next, err) < 0)
        return -1;
    const yaml_node_t *root = yaml_document_get_root_node(&pipeline->document),
                      *more = yaml_document_get_root_node(&next);
    if (!root)
        return error_set(err, ERROR_INVALID, "it is empty");
    if (more && (more->type != YAML_SCALAR_NODE || *scalar_of(more))) {
        reading->line = more->start_mark.line + 1;
        return error_set(err, ERROR_INVALID, "a file holds one pipeline");
    }
    struct field fields[] = {
        {"name", read_text, .place = (void *)&pipeline->name},
        {"start_tool", read_start_tool, .place = (void *)&pipeline->start_tool},
        {"skill_prefix", read_text, .place = (void *)&reading->skill_prefix},
        {"conductor", .read = read_conductor},
        {"stages", read_stages, .is_required = true},
        {0},
    };
    return read_fields(reading, root, fields, err);
}

int pipeline_read(const struct buf *text, struct pipeline *pipeline, struct error *err)
{
    pipeline->name = pipeline->prompt = "";
    pipeline->start_tool = "start_blueprint";
    AUTO(yaml_parser_delete) yaml_parser_t parser = {0};
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)buf_str(text), text->len);
    struct reading reading = {pipeline, .line = 1};
    return read_file(&reading, &parser, err) < 0 ? error_wrap(err, "line %zu", reading.line) : 0;
}
