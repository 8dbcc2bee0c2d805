#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "cli/notice.h"
#include "client/call.h"

static const struct column columns[] = {
    {"ID", "id", listing_plain},
    {"NAME", "name", listing_plain},
    {"TENANT", "tenant", listing_plain},
    {"OPERATOR", "operator", listing_plain},
    {"CREATED", "created_at", listing_time},
    {"EXPIRES", "expires_at", listing_time},
    {0},
};

static int call_as_operator(const struct args *args, const char *method, const char *path,
                            const json_t *body, json_t **reply, struct error *err)
{
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;
    if (call_json(client, method, path, body, reply, err) == 0)
        return 0;
    if (err->kind != ERROR_FORBIDDEN)
        return -1;
    return error_set(err, ERROR_FORBIDDEN,
                     "only the operator's key manages keys, and HUTCH_API_KEY holds another: run "
                     "this with sudo, or after "
                     "eval \"$(sudo hutch env --operator)\"");
}

static int create_key(const struct args *args, struct error *err)
{
    int64_t ttl_s = args_number(args, "expires");
    json_auto_t *reply = NULL;
    json_auto_t *body =
        call_pack(err, "{s:s, s:s*, s:o*}", "name", args->operands[0], "tenant",
                  args_text(args, "tenant"), "ttl_seconds", ttl_s ? json_integer(ttl_s) : NULL);
    if (!body || call_as_operator(args, "POST", "/v1/keys", body, &reply, err) < 0)
        return -1;
    if (!credentials_could_be_key(call_text(reply, "key")))
        return error_set(err, ERROR_INTERNAL, "the server's reply holds no key");
    if (!args_text(args, "tenant") && !text_equal(call_text(reply, "tenant"), args->operands[0]))
        notice("there is a tenant called %s already, so this key has a new one, %s. To share the "
               "first, give --tenant",
               args->operands[0], call_text(reply, "tenant"));
    puts(call_text(reply, "key"));
    return 0;
}

static int list_keys(const struct args *args, struct error *err)
{
    json_auto_t *keys = NULL;
    if (call_as_operator(args, "GET", "/v1/keys", NULL, &keys, err) < 0)
        return -1;
    return listing_print(args, columns, keys, err);
}

static int remove_key(const struct args *args, struct error *err)
{
    auto_buf struct buf path = BUF(4 * KIB);
    buf_add_str(&path, "/v1/keys/");
    address_escape(&path, args->operands[0]);
    if (buf_check(&path, "the key's name", err) < 0)
        return -1;
    return call_as_operator(args, "DELETE", path.data, NULL, NULL, err);
}

static const struct cli_option options[] = {
    {"tenant", 0, OPTION_TEXT, "NAME", "share this tenant's sandboxes (default: a new tenant)"},
    {"expires", 0, OPTION_DURATION, "DURATION", "stop working after this, such as 12h or 30d"},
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
