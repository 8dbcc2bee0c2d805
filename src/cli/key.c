#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/operator.h"
#include "client/call.h"

static void show_names(struct buf *cell, json_t *names)
{
    listing_words(cell, names);
    buf_add_str(cell, json_array_size(names) ? "" : "none");
}

static const struct column columns[] = {
    {"ID", "id", listing_plain},
    {"NAME", "name", listing_plain},
    {"TENANT", "tenant", listing_plain},
    {"OPERATOR", "operator", listing_plain},
    {"KIND", "kind", listing_plain},
    {"HOLDS", "holds", show_names},
    {"PROFILES", "profiles", show_names},
    {"TEMPLATES", "templates", show_names},
    {"CREATED", "created_at", listing_time},
    {"EXPIRES", "expires_at", listing_time},
    {0},
};

/* An option that may be repeated, and may have commas. With `none`, that word alone means empty. */
static int add_names(const struct args *args, const char *option, const char *none, json_t *body,
                     const char *member, struct error *err)
{
    json_auto_t *names = json_array();
    const char *text = args_item(args, option, 0);
    if (!text)
        return 0;
    bool is_none = none && text_equal(text, none) && !args_item(args, option, 1);
    for (size_t i = 0; !is_none && (text = args_item(args, option, i)); i++) {
        do {
            size_t len = strcspn(text, ",");
            if (json_array_append_new(names, json_stringn(text, len)) < 0)
                return error_set(err, ERROR_INVALID, "--%s is not UTF-8", option);
            text += len;
        } while (*text++);
    }
    return json_object_set(body, member, names) < 0 ? error_no_memory(err) : 0;
}

static int create_key(const struct args *args, struct error *err)
{
    int64_t ttl_s = args_number(args, "expires");
    json_auto_t *reply = NULL;
    json_auto_t *body = call_pack(err, "{s:s, s:s*, s:s*, s:o*}", "name", args->operands[0], "kind",
                                  args_text(args, "kind"), "tenant", args_text(args, "tenant"),
                                  "ttl_seconds", ttl_s ? json_integer(ttl_s) : NULL);
    if (!body || add_names(args, "holds", "none", body, "holds", err) < 0 ||
        add_names(args, "profile", NULL, body, "profiles", err) < 0 ||
        add_names(args, "template", NULL, body, "templates", err) < 0 ||
        operator_create(args, "/v1/keys", body, &reply, err) < 0)
        return -1;
    if (!credentials_could_be_key(call_text(reply, "key")))
        return error_set(err, ERROR_INTERNAL, "the server's reply holds no key");
    puts(call_text(reply, "key"));
    return 0;
}

static int list_keys(const struct args *args, struct error *err)
{
    return operator_list(args, "/v1/keys", columns, err);
}

static int remove_key(const struct args *args, struct error *err)
{
    return operator_act(args, "DELETE", "/v1/keys/", "", err);
}

static int whoami(const struct args *args, struct error *err)
{
    json_auto_t *key = NULL;
    auto_client struct client *client = dial(args, err);
    if (!client || call_json(client, "GET", "/v1/whoami", NULL, &key, err) < 0)
        return -1;
    json_auto_t *keys = call_pack(err, "[O]", key);
    return keys ? listing_print(args, columns, keys, err) : -1;
}

const struct command whoami_command = {
    .name = "whoami",
    .summary = "Show the key in use, and what it holds",
    .syntax = {.options = {listing_options}},
    .run = whoami,
};

static const struct cli_option options[] = {
    {"tenant", 0, OPTION_TEXT, "NAME", "share this tenant's sandboxes (default: a new tenant)"},
    {"expires", 0, OPTION_DURATION, "DURATION", "stop working after this, such as 12h or 30d"},
    {"kind", 0, OPTION_TEXT, "KIND", "user (the default), agent or service"},
    {"holds", 0, OPTION_LIST, "RIGHT,...", "spawn, manage, or none to only read (default both)"},
    {"profile", 0, OPTION_LIST, "NAME,...", "only on these profiles (default all)"},
    {"template", 0, OPTION_LIST, "NAME,...", "only on these templates (default all)"},
    {0},
};

const struct command key_create_command = {
    .name = "key create",
    .summary = "Make an API key and print it",
    .details = "The server keeps only its hash, so it cannot be shown again.",
    .syntax = {.operands = "NAME", .min_operands = 1, .max_operands = 1, .options = {options}},
    .run = create_key,
};

const struct command key_ls_command = {
    .name = "key ls",
    .summary = "List the API keys",
    .syntax = {.options = {listing_options}},
    .run = list_keys,
};

const struct command key_rm_command = {
    .name = "key rm",
    .summary = "Revoke an API key",
    .syntax = {.operands = "ID|NAME", .min_operands = 1, .max_operands = 1},
    .run = remove_key,
};
