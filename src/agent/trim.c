#include "agent/trim.h"

#include "base/text.h"
#include "http/json.h"

/* Prose has about four, but code and JSON have fewer. */
#define BYTES_PER_TOKEN 3
#define ANSWER_TOKENS_MAX 16000
#define LEAST_KEPT 400
#define DROPPED "[This output was dropped to save room.]"
#define CUT " [The middle was cut to save room.] "

struct trimming {
    json_t *messages;
    size_t size;
};

size_t trim_budget(int64_t window)
{
    return (size_t)(window - MIN(window / 4, ANSWER_TOKENS_MAX)) * BYTES_PER_TOKEN;
}

size_t trim_size(const json_t *value)
{
    return json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
}

static bool is_from(const struct trimming *trimming, size_t at, const char *role)
{
    return text_equal(member_text(json_array_get(trimming->messages, at), "role"), role);
}

static bool is_output(const struct trimming *trimming, size_t at)
{
    return is_from(trimming, at, "tool") || is_from(trimming, at, "worker");
}

/* Or 0 if there is none. */
static size_t last_from(const struct trimming *trimming, const char *role)
{
    size_t at = json_array_size(trimming->messages) - 1;
    while (at > 0 && !is_from(trimming, at, role))
        at--;
    return at;
}

/* Takes `content`, and uses it only if it is shorter. */
static void replace_content(struct trimming *trimming, size_t at, json_t *content)
{
    json_t *message = json_array_get(trimming->messages, at);
    size_t before = trim_size(json_object_get(message, "content")), after = trim_size(content);
    if (content && after < before && json_object_set(message, "content", content) == 0)
        trimming->size -= before - after;
    json_decref(content);
}

static void drop_old_output(struct trimming *trimming, size_t goal)
{
    size_t newest = last_from(trimming, "assistant");
    for (size_t at = 1; at < newest && trimming->size > goal; at++)
        if (is_output(trimming, at))
            replace_content(trimming, at, json_string(DROPPED));
}

/* Drops the oldest messages of a role, each with the results of its calls, but for the last. */
static void drop_oldest(struct trimming *trimming, const char *role, bool last_too, size_t goal)
{
    for (size_t at = 1; at < last_from(trimming, role) + last_too && trimming->size > goal;) {
        if (!is_from(trimming, at, role)) {
            at++;
            continue;
        }
        do {
            trimming->size -= trim_size(json_array_get(trimming->messages, at)) + strlen(",");
            json_array_remove(trimming->messages, at);
        } while (is_output(trimming, at));
    }
}

static size_t start_of_character(const char *text, size_t at)
{
    while (at > 0 && (text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

static void cut_new_output(struct trimming *trimming, size_t least_kept, size_t goal)
{
    size_t newest = last_from(trimming, "assistant"), count = json_array_size(trimming->messages);
    for (size_t kept = goal; kept >= MAX(least_kept, LEAST_KEPT) && trimming->size > goal;
         kept -= kept / 4) {
        for (size_t at = newest; at < count; at++) {
            const char *text = member_text(json_array_get(trimming->messages, at), "content");
            size_t len = strlen(text);
            if (is_output(trimming, at) && len > kept)
                replace_content(trimming, at,
                                json_sprintf("%.*s" CUT "%s",
                                             (int)start_of_character(text, kept / 2), text,
                                             text + start_of_character(text, len - kept / 2)));
        }
    }
}

bool trim_to_fit(json_t *messages, size_t room)
{
    /* Each change to what is old empties the server's cache of the prompt, hence the slack. */
    size_t slack = room / 4;
    struct trimming trimming = {messages, trim_size(messages)};
    if (trimming.size > room)
        drop_old_output(&trimming, room - slack);
    cut_new_output(&trimming, room / 4, room);

    if (trimming.size > room)
        drop_oldest(&trimming, "assistant", false, room - slack);
    cut_new_output(&trimming, 0, room);
    drop_oldest(&trimming, "user", false, room);
    bool opens_without_user = is_from(&trimming, 1, "assistant");
    drop_oldest(&trimming, "assistant", true, opens_without_user ? 0 : room);
    return trimming.size <= room;
}
