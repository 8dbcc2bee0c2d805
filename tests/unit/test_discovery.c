/* How tools are ranked for a search, and described as TypeScript. */
#include "tools/script/rank.h"
#include "tools/script/typescript.h"
#include "unit.h"

TEST(scores_follow_the_weights)
{
    json_auto_t *entry =
        json_pack("{ss ss ss ss}", "path", "github.listIssues", "name", "listIssues", "integration",
                  "github", "description", "Shows open tickets");
    const struct {
        const char *query;
        int score;
    } cases[] = {
        {"list_issues", 12 * (6 + 4 + 4) + 10 * (14 + 4 + 4) + 25 + 8 + 20},
        {"github", 12 * (9 + 4) + 8 * (14 + 4) + 25 + 8},
        {"ticket", 5 * (6 + 2) + 25},
        {"icke", 5 * (6 + 1) + 25},
        {"tickets zebra", 0},
        {"tickets shows zebra", 5 * (4 + 4) + 7},
        {"tickets zebra yak", 0},
        {" ./ ", 0},
    };
    foreach_case (row, cases)
        assert_int_equal(rank_tool(entry, row->query), row->score);
}

TEST(schemas_become_types)
{
    const struct {
        const char *schema, *type;
    } cases[] = {
        {"true", "unknown"},
        {"{\"type\": [\"integer\", \"null\"]}", "number | null"},
        {"{\"type\": \"array\", \"items\": {\"enum\": [1, \"a\"]}}", "Array<1 | \"a\">"},
        {"{\"type\": \"array\", \"prefixItems\": [{\"const\": true}, {}]}", "[true, unknown]"},
        {"{\"type\": \"object\", \"additionalProperties\": {\"type\": \"string\"}}",
         "Record<string, string>"},
        {"{\"properties\": {\"a\": {}, \"b-c\": {\"description\": \"*/\"}}, \"required\": [\"a\", "
         "1]}",
         "{ a: unknown; \"b-c\"?: unknown }"},
        {"{\"allOf\": [{\"anyOf\": [{\"type\": \"string\"}, {}]}, {\"$ref\": \"elsewhere\"}]}",
         "(string | unknown) & (unknown)"},
    };
    foreach_case (row, cases) {
        json_auto_t *schema = json_loads(row->schema, JSON_DECODE_ANY, NULL),
                    *definitions = json_object();
        json_auto_t *type = typescript_of(schema, definitions);
        assert_string_equal(json_string_value(type), row->type);
    }
}

TEST(a_type_may_refer_to_itself)
{
    json_auto_t *schema = json_pack("{ss s{s{ss s{ss}}}}", "$ref", "#/$defs/Tree", "$defs", "Tree",
                                    "type", "array", "items", "$ref", "#/$defs/Tree");
    json_auto_t *definitions = json_object(), *type = typescript_of(schema, definitions);
    assert_string_equal(json_string_value(type), "Tree");
    assert_string_equal(json_string_value(json_object_get(definitions, "Tree")), "Array<Tree>");
}
