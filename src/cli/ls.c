#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "client/remote.h"

static const struct column columns[] = {
    {"ID", "sandboxID", listing_plain},
    {"TEMPLATE", "templateID", listing_plain},
    {"STATE", "state", listing_plain},
    {"CPUS", "cpuCount", listing_plain},
    {"MEMORY", "memoryMB", listing_mib},
    {"STARTED", "startedAt", listing_time},
    {"ENDS", "endAt", listing_time},
    {"METADATA", "metadata", listing_pairs},
    {0},
};

static int ls(const struct args *args, struct error *err)
{
    auto_client struct client *client = dial(args, err);
    json_auto_t *boxes = client ? remote_list(client, args_pairs(args, "metadata"), err) : NULL;
    return boxes ? listing_print(args, columns, boxes, err) : -1;
}

static const struct cli_option options[] = {
    {"metadata", 'l', OPTION_PAIR, "KEY=VALUE", "list only those with this label"},
    {0},
};

const struct command ls_command = {
    .name = "ls",
    .summary = "List the sandboxes",
    .syntax = {.options = {listing_options, options}},
    .run = ls,
};
