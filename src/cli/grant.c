#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "client/call.h"
#include "client/remote.h"

#define USUAL_TTL_S 3600

struct path {
    char text[REMOTE_ID_MAX + 32];
};

/* Finds the sandbox that the first operand names, and the path of its grants. */
static struct client *dial_for_grants(const struct args *args, const char *rest, struct path *path,
                                      struct error *err)
{
    struct remote box;
    auto_client struct client *client = dial(args, err);
    if (!client || remote_find(client, args->operands[0], &box, err) < 0)
        return NULL;
    text_format(path->text, sizeof path->text, "/v1/sandboxes/%s/grants%s", box.id, rest);
    return TAKE(client);
}

static int create(const struct args *args, struct error *err)
{
    const char *key = args_text(args, "key"), *kind = args_text(args, "kind");
    if (!key == !kind)
        return error_set(err, ERROR_INVALID, "give either --key or --kind");

    struct path path;
    json_int_t ttl_s = args_number(args, "expires");
    json_auto_t *reply = NULL;
    json_auto_t *body = call_pack(err, "{ss* ss* sI}", "key", key, "kind", kind, "ttl_seconds",
                                  ttl_s ? ttl_s : USUAL_TTL_S);
    auto_client struct client *client = body ? dial_for_grants(args, "", &path, err) : NULL;
    if (!client || call_json(client, "POST", path.text, body, &reply, err) < 0)
        return -1;
    if (!text_made_of(call_text(reply, "id"), TEXT_LOWER TEXT_DIGITS, REMOTE_ID_MAX))
        return error_set(err, ERROR_INTERNAL, "the server's reply does not describe a grant");
    puts(call_text(reply, "id"));
    return 0;
}

static const struct cli_option options[] = {
    {"key", 0, OPTION_TEXT, "ID|NAME", "for this key. Only an id names another tenant's"},
    {"kind", 0, OPTION_TEXT, "KIND", "for this tenant's user, agent or service keys"},
    {"expires", 0, OPTION_DURATION, "DURATION", "end after this (default 1h)"},
    {0},
};

const struct command grant_create_command = {
    .name = "grant create",
    .summary = "Let another key attach to a sandbox for a time",
    .details = "That key can then run commands and use files in it, and no more.",
    .syntax = {.operands = "ID", .min_operands = 1, .max_operands = 1, .options = {options}},
    .run = create,
};

static const struct column columns[] = {
    {"ID", "id", listing_plain},
    {"KEY", "key", listing_plain},
    {"KIND", "kind", listing_plain},
    {"BY", "granted_by", listing_plain},
    {"EXPIRES", "expires_at", listing_time},
    {0},
};

static int ls(const struct args *args, struct error *err)
{
    struct path path;
    auto_client struct client *client = dial_for_grants(args, "", &path, err);
    json_auto_t *grants = client ? call_list(client, path.text, err) : NULL;
    return grants ? listing_print(args, columns, grants, err) : -1;
}

const struct command grant_ls_command = {
    .name = "grant ls",
    .summary = "List a sandbox's grants",
    .syntax = {.operands = "ID",
               .min_operands = 1,
               .max_operands = 1,
               .options = {listing_options}},
    .run = ls,
};

static int rm(const struct args *args, struct error *err)
{
    struct path path;
    auto_client struct client *client = dial_for_grants(args, "/", &path, err);
    if (!client)
        return -1;
    return call_named(client, (struct named_route){"DELETE", path.text, args->operands[1], ""},
                      NULL, err);
}

const struct command grant_rm_command = {
    .name = "grant rm",
    .summary = "Revoke a grant",
    .syntax = {.operands = "ID GRANT", .min_operands = 2, .max_operands = 2},
    .run = rm,
};
