#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/each.h"
#include "cli/listing.h"
#include "client/call.h"

static int create(const struct args *args, struct error *err)
{
    json_int_t size_mb = args_number(args, "size");
    json_auto_t *body = call_pack(err, "{ss so*}", "name", args->operands[0], "sizeMB",
                                  size_mb ? json_integer(size_mb) : NULL);
    auto_client struct client *client = body ? dial(args, err) : NULL;
    if (!client || call_json(client, "POST", "/volumes", body, NULL, err) < 0)
        return -1;
    puts(args->operands[0]);
    return 0;
}

static const struct cli_option options[] = {
    {"size", 0, OPTION_SIZE, "SIZE", "its quota, such as 512m or 2g"},
    {0},
};

const struct command volume_create_command = {
    .name = "volume create",
    .summary = "Make a volume, for --volume to mount",
    .syntax = {.operands = "NAME", .min_operands = 1, .max_operands = 1, .options = {options}},
    .run = create,
};

static const struct column columns[] = {
    {"NAME", "name", listing_plain},
    {"ID", "volumeID", listing_plain},
    {"SIZE", "sizeMB", listing_mib},
    {0},
};

static int ls(const struct args *args, struct error *err)
{
    return listing_fetch(args, "/volumes", columns, err);
}

const struct command volume_ls_command = {
    .name = "volume ls",
    .summary = "List the volumes",
    .syntax = {.options = {listing_options}},
    .run = ls,
};

/* The route takes only an id. */
static int remove_volume(struct client *client, const char *name, struct error *err)
{
    json_auto_t *volumes = call_list(client, "/volumes", err);
    if (!volumes)
        return -1;
    for (size_t i = 0; i < json_array_size(volumes); i++)
        if (text_equal(call_text(json_array_get(volumes, i), "name"), name)) {
            name = call_text(json_array_get(volumes, i), "volumeID");
            break;
        }
    return call_named(client, (struct named_route){"DELETE", "/volumes/", name, ""}, NULL, err);
}

static int rm(const struct args *args, struct error *err)
{
    return each_name(args, remove_volume, err);
}

const struct command volume_rm_command = {
    .name = "volume rm",
    .summary = "Delete volumes, with their files",
    .details = "A volume cannot be deleted while a sandbox has it, even a paused one.",
    .syntax = {.operands = "NAME|ID...", .min_operands = 1, .max_operands = ARGS_MANY},
    .run = rm,
};
