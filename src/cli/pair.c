#include "cli/command.h"
#include "cli/operator.h"
#include "client/call.h"

static const struct column columns[] = {
    {"ACCESS KEY", "access_key", listing_plain},
    {"NAME", "name", listing_plain},
    {"TENANT", "tenant", listing_plain},
    {"CREATED", "created_at", listing_time},
    {0},
};

static int create_pair(const struct args *args, struct error *err)
{
    json_auto_t *reply = NULL;
    json_auto_t *body = call_pack(err, "{s:s, s:s*}", "name", args->operands[0], "tenant",
                                  args_text(args, "tenant"));
    if (!body || operator_create(args, "/v1/pairs", body, &reply, err) < 0)
        return -1;
    const char *access_key = call_text(reply, "access_key");
    const char *secret_key = call_text(reply, "secret_key");
    if (!credentials_could_be_key(access_key) || !credentials_could_be_key(secret_key))
        return error_set(err, ERROR_INTERNAL, "the server's reply holds no pair");
    printf("%s %s\n", access_key, secret_key);
    return 0;
}

static int list_pairs(const struct args *args, struct error *err)
{
    return operator_list(args, "/v1/pairs", columns, err);
}

static int remove_pair(const struct args *args, struct error *err)
{
    return operator_act(args, "DELETE", "/v1/pairs/", "", err);
}

static const struct cli_option options[] = {
    {"tenant", 0, OPTION_TEXT, "NAME", "its API keys join this tenant (default: a new tenant)"},
    {0},
};

const struct command pair_create_command = {
    .name = "pair create",
    .summary = "Make an access key and a secret key, with which a service mints API keys",
    .details = "It prints the two on one line, and the secret key cannot be shown again. In bash:\n"
               "read -r access secret < <(sudo hutch pair create NAME)",
    .syntax = {.operands = "NAME", .min_operands = 1, .max_operands = 1, .options = {options}},
    .run = create_pair,
};

const struct command pair_ls_command = {
    .name = "pair ls",
    .summary = "List the pairs",
    .syntax = {.options = {listing_options}},
    .run = list_pairs,
};

const struct command pair_rm_command = {
    .name = "pair rm",
    .summary = "Revoke a pair, and the API keys that it minted",
    .syntax = {.operands = "ACCESS_KEY|NAME", .min_operands = 1, .max_operands = 1},
    .run = remove_pair,
};
