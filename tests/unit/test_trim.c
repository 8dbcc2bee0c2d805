#include "agent/trim.h"
#include "base/text.h"
#include "http/json.h"
#include "unit.h"

static void add(json_t *messages, const char *role, size_t calls, size_t longest)
{
    auto_buf struct buf text = BUF(MIB);
    any_pieces(&text, longest, (const char *[]){"a", "é", "📄", "\"", "\n", NULL});
    json_array_append_new(messages, json_pack("{ss ss sI}", "role", role, "content", buf_str(&text),
                                              "calls", (json_int_t)calls));
}

/* Returns the last message of the user's. */
static json_t *add_any_turns(json_t *messages)
{
    json_t *task = NULL;
    for (size_t turns = 1 + any_below(3); turns > 0; turns--) {
        add(messages, "user", 0, 40);
        task = json_array_get(messages, json_array_size(messages) - 1);
        for (size_t steps = any_below(4); steps > 0; steps--) {
            size_t calls = any_below(3);
            add(messages, "assistant", calls, 60);
            while (calls-- > 0)
                add(messages, "tool", 0, 600);
            if (any_below(4) == 0)
                add(messages, "worker", 0, 600);
        }
    }
    return json_deep_copy(task);
}

TEST(what_is_trimmed_fits_and_keeps_the_task_and_each_calls_result)
{
    for (int round = 0; round < ROUNDS / 4; round++) {
        json_auto_t *messages = json_pack("[{ss ss}]", "role", "system", "content", "rules");
        json_auto_t *task = add_any_turns(messages), *before = json_deep_copy(messages);
        size_t room = any_below(6000),
               least = trim_size(task) + trim_size(json_array_get(messages, 0)) + strlen("[,]");

        assert_int_equal(trim_to_fit(messages, room), room >= least);
        assert_true(trim_size(messages) <= MAX(room, least));
        assert_int_equal(json_equal(messages, before), trim_size(before) <= MAX(room, least));
        assert_string_equal(member_text(json_array_get(messages, 1), "role"), "user");

        json_int_t owed = 0;
        const json_t *last_said = NULL;
        for (size_t i = 0; i < json_array_size(messages); i++) {
            const json_t *message = json_array_get(messages, i);
            assert_int_equal(text_equal(member_text(message, "role"), "tool"), owed > 0);
            owed = owed > 0 ? owed - 1 : json_integer_value(json_object_get(message, "calls"));
            last_said = text_equal(member_text(message, "role"), "user") ? message : last_said;
        }
        assert_int_equal(owed, 0);
        assert_true(json_equal(last_said, task));
    }
}
