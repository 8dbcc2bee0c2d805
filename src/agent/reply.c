#include "agent/reply.h"

#include "base/random.h"
#include "base/text.h"
#include "http/json.h"

#define ID_LEN 9 /* all that some servers accept */

void reply_free(struct reply *reply)
{
    buf_free(&reply->text);
    buf_free(&reply->reasoning);
    for (size_t i = 0; i < reply->call_count; i++) {
        json_decref(reply->calls[i].members);
        buf_free(&reply->calls[i].arguments);
    }
    *reply = REPLY;
}

/* A NUL is left out, so that the rest can be handled as a string. */
static void add_string(struct buf *out, const json_t *string)
{
    const char *text = json_string_value(string);
    for (size_t at = 0; at < json_string_length(string); at += strlen(text + at) + 1)
        buf_add_str(out, text + at);
}

static void add_content(struct buf *out, const json_t *content)
{
    add_string(out, content);
    for (size_t i = 0; i < json_array_size(content); i++)
        add_string(out, json_object_get(json_array_get(content, i), "text"));
}

/* Some servers give no index, or the same one to every call. A new id then tells a new call. */
static struct reply_call *call_for(struct reply *reply, const json_t *piece)
{
    const json_t *number = json_object_get(piece, "index");
    const char *id = member_text(piece, "id");
    json_int_t index = json_is_integer(number) ? json_integer_value(number) : -1;
    bool has_name = *member_text(json_object_get(piece, "function"), "name");

    for (size_t i = reply->call_count; i-- > 0;) {
        struct reply_call *call = &reply->calls[i];
        const char *known = member_text(call->members, "id");
        if (call->index != index)
            continue;
        bool is_another = has_name && (*id && *known ? !text_equal(id, known) : index < 0);
        if (!is_another)
            return call;
        break;
    }
    if (reply->call_count == REPLY_CALLS_MAX)
        return NULL;
    reply->calls[reply->call_count] = (struct reply_call){index, json_object(), BUF(REPLY_MAX)};
    return &reply->calls[reply->call_count++];
}

static void keep_first(json_t *members, const json_t *from, const char *name)
{
    if (*member_text(from, name) && !json_object_get(members, name))
        json_object_set(members, name, json_object_get(from, name));
}

static int add_to_call(struct reply *reply, const json_t *piece, struct error *err)
{
    struct reply_call *call = call_for(reply, piece);
    if (!call)
        return error_set(err, ERROR_INVALID, "the model made more than %d calls at once",
                         REPLY_CALLS_MAX);
    const json_t *function = json_object_get(piece, "function");
    json_t *arguments = json_object_get(function, "arguments");
    keep_first(call->members, piece, "id");
    keep_first(call->members, function, "name");
    if (json_is_object(arguments))
        json_append(&call->arguments, json_incref(arguments));
    else
        add_string(&call->arguments, arguments);

    json_t *signature = json_object_get(piece, "extra_content");
    if (signature)
        json_object_set(call->members, "extra_content", signature);
    return 0;
}

int reply_add(struct reply *reply, const json_t *chunk, struct error *err)
{
    const json_t *choice = json_array_get(json_object_get(chunk, "choices"), 0);
    const json_t *whole = json_object_get(choice, "message");
    const json_t *delta = json_object_get(choice, "delta");
    if (!delta)
        delta = whole;
    if ((reply->size += json_dumpb(delta, NULL, 0, JSON_COMPACT)) > REPLY_MAX)
        return error_set(err, ERROR_INVALID, "the model's reply is larger than 16 MiB");

    add_content(&reply->text, json_object_get(delta, "content"));
    add_string(&reply->text, json_object_get(delta, "refusal"));
    add_string(&reply->reasoning, json_object_get(delta, "reasoning_content"));
    const json_t *pieces = json_object_get(delta, "tool_calls");
    for (size_t i = 0; i < json_array_size(pieces); i++)
        if (add_to_call(reply, json_array_get(pieces, i), err) < 0)
            return -1;

    const char *reason = member_text(choice, "finish_reason");
    if (text_equal(reason, "error"))
        return error_set(err, ERROR_UNAVAILABLE, "the model failed as it answered");
    if (text_equal(reason, "content_filter"))
        return error_set(err, ERROR_FORBIDDEN, "the endpoint's content filter stopped the reply");
    reply->is_finished |= *reason || (whole && delta == whole);
    reply->is_cut |= text_equal(reason, "length");
    if (reply->is_cut && reply->text.len == 0 && reply->call_count == 0)
        return error_set(err, ERROR_LIMIT,
                         "the model reached its limit on output before it said anything");
    return 0;
}

static bool is_taken(const json_t *calls, const char *id)
{
    for (size_t i = 0; i < json_array_size(calls); i++)
        if (text_equal(member_text(json_array_get(calls, i), "id"), id))
            return true;
    return false;
}

static json_t *describe(const struct reply_call *call, const json_t *earlier)
{
    char made[ID_LEN + 1];
    random_text(made, ID_LEN, TEXT_LOWER TEXT_UPPER TEXT_DIGITS);
    const char *id = member_text(call->members, "id"), *name = member_text(call->members, "name");
    return json_pack("{ss ss s{ss ss} sO*}", "id", *id && !is_taken(earlier, id) ? id : made,
                     "type", "function", "function", "name", *name ? name : "unnamed", "arguments",
                     buf_str(&call->arguments), "extra_content",
                     json_object_get(call->members, "extra_content"));
}

/* Servers that send reasoning want it back with the calls that it led to. */
json_t *reply_message(const struct reply *reply)
{
    json_auto_t *calls = reply->call_count > 0 ? json_array() : NULL;
    for (size_t i = 0; i < reply->call_count; i++)
        if (json_array_append_new(calls, describe(&reply->calls[i], calls)) < 0)
            return NULL;
    /* Some servers refuse a message that has nothing in it. */
    const char *text = reply->text.len > 0 ? reply->text.data : calls ? NULL : "(no words)";
    return json_pack("{ss ss? ss* sO*}", "role", "assistant", "content", text, "reasoning_content",
                     calls && reply->reasoning.len ? reply->reasoning.data : NULL, "tool_calls",
                     calls);
}
