#include "agent/reply.h"
#include "base/text.h"
#include "http/json.h"
#include "unit.h"

/* Each delta has single quotes for double ones. */
static json_t *assemble(const char *const *deltas)
{
    auto_reply struct reply reply = REPLY;
    for (; *deltas; deltas++) {
        char text[KIB];
        text_format(text, sizeof text, "{'choices': [{'delta': %s}]}", *deltas);
        for (char *at = text; (at = strchr(at, '\''));)
            *at = '"';
        json_auto_t *chunk = json_loads(text, JSON_ALLOW_NUL, NULL);
        assert_non_null(chunk);
        assert_int_equal(reply_add(&reply, chunk, &(struct error){0}), 0);
    }
    return reply_message(&reply);
}

#define CALL(members) "{'tool_calls': [{" members "}]}"

TEST(calls_are_told_apart_however_a_server_numbers_them)
{
    static const char *const streams[][5] = {
        {CALL("'index': 0, 'id': 'a', 'function': {'name': 'f'}"),
         CALL("'index': 1, 'id': 'b', 'function': {'name': 'g', 'arguments': '2'}"),
         CALL("'index': 0, 'function': {'arguments': '{}'}")},
        {CALL("'index': 0, 'id': 'a', 'function': {'name': 'f', 'arguments': '{'}"),
         CALL("'index': 0, 'id': 'a', 'function': {'name': 'f', 'arguments': '}'}"),
         CALL("'index': 0, 'id': 'b', 'function': {'name': 'g', 'arguments': '2'}")},
        {CALL("'function': {'name': 'f', 'arguments': '{'}"),
         CALL("'function': {'arguments': '}'}"),
         CALL("'function': {'name': 'g', 'arguments': '2'}")},
        {CALL("'index': 7, 'id': 'same', 'function': {'name': 'f', 'arguments': {}}"),
         CALL("'index': 3, 'id': 'same', 'function': {'name': 'g', 'arguments': '2'}")},
    };
    foreach_case (stream, streams) {
        json_auto_t *message = assemble(*stream);
        const char *ids[2], *names[2], *arguments[2];
        assert_int_equal(json_unpack(message, "{sn s[{ss s{ss ss}} {ss s{ss ss}}!]}", "content",
                                     "tool_calls", "id", &ids[0], "function", "name", &names[0],
                                     "arguments", &arguments[0], "id", &ids[1], "function", "name",
                                     &names[1], "arguments", &arguments[1]),
                         0);
        assert_string_not_equal(ids[0], ids[1]);
        assert_string_equal(names[0], "f");
        assert_string_equal(arguments[0], "{}");
        assert_string_equal(names[1], "g");
        assert_string_equal(arguments[1], "2");
    }
}

TEST(reasoning_and_signatures_go_back_only_with_calls)
{
    json_auto_t *calling =
        assemble((const char *[]){"{'reasoning_content': 'hm'}",
                                  CALL("'function': {'name': 'f'}, 'extra_content': 'sig'"), NULL});
    assert_string_equal(member_text(calling, "reasoning_content"), "hm");
    assert_string_equal(
        member_text(json_array_get(json_object_get(calling, "tool_calls"), 0), "extra_content"),
        "sig");

    json_auto_t *answering =
        assemble((const char *[]){"{'reasoning_content': 'hm'}", "{'content': 'a\\u0000b'}", NULL});
    assert_int_equal(json_object_size(answering), 2);
    assert_string_equal(member_text(answering, "content"), "ab");
}
