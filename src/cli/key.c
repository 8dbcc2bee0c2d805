#include "cli/command.h"
#include "cli/operator.h"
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

static int create_key(const struct args *args, struct error *err)
{
    int64_t ttl_s = args_number(args, "expires");
    json_auto_t *reply = NULL;
    json_auto_t *body =
        call_pack(err, "{s:s, s:s*, s:o*}", "name", args->operands[0], "tenant",
                  args_text(args, "tenant"), "ttl_seconds", ttl_s ? json_integer(ttl_s) : NULL);
    if (!body || operator_create(args, "/v1/keys", body, &reply, err) < 0)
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
