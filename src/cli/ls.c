#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "client/remote.h"

static void format_state(struct buf *cell, json_t *box)
{
    bool files_only = text_equal(call_text(box, "pauseMode"), "filesystem");
    const char *detail = files_only ? "files only" : call_text(box, "reason");
    buf_add_str(cell, call_text(box, "state"));
    if (*detail)
        buf_printf(cell, " (%s)", detail);
}

/* For a paused one, endAt is when it was paused. It ends only if its retention is limited. */
static void format_end(struct buf *cell, json_t *box)
{
    bool paused = text_equal(call_text(box, "state"), "paused");
    json_t *end = json_object_get(box, paused ? "expiresAt" : "endAt");
    if (json_is_string(end))
        listing_time(cell, end);
}

static bool lacks_isolation(const json_t *box)
{
    return json_is_false(json_object_get(box, "isolated"));
}

static void format_template(struct buf *cell, json_t *box)
{
    if (lacks_isolation(box))
        buf_printf(cell, "%s (no isolation)", call_text(box, "profile"));
    else
        buf_add_str(cell, call_text(box, "alias"));
}

/* Nothing holds it to the limits that E2B's API must report. */
static void format_cpus(struct buf *cell, json_t *box)
{
    json_t *count = json_object_get(box, "cpuCount");
    if (count && !lacks_isolation(box))
        listing_plain(cell, count);
}

static void format_memory(struct buf *cell, json_t *box)
{
    json_t *size = json_object_get(box, "memoryMB");
    if (size && !lacks_isolation(box))
        listing_mib(cell, size);
}

static const struct column columns[] = {
    {"ID", "sandboxID", listing_plain},
    {"TEMPLATE", NULL, format_template},
    {"STATE", NULL, format_state},
    {"CPUS", NULL, format_cpus},
    {"MEMORY", NULL, format_memory},
    {"STARTED", "startedAt", listing_time},
    {"ENDS", NULL, format_end},
    {"METADATA", "metadata", listing_pairs},
    {0},
};

static int ls(const struct args *args, struct error *err)
{
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;
    json_t *labels = args_pairs(args, "metadata");
    json_auto_t *boxes = args_flag(args, "all") ? remote_list_ever(client, labels, err)
                                                : remote_list(client, labels, err);
    return boxes ? listing_print(args, columns, boxes, err) : -1;
}

static const struct cli_option options[] = {
    {"all", 'a', OPTION_FLAG, NULL, "also list those that have ended, and why"},
    {"metadata", 'l', OPTION_PAIR, "KEY=VALUE", "list only those with this label"},
    {0},
};

const struct command ls_command = {
    .name = "ls",
    .summary = "List the sandboxes",
    .syntax = {.options = {listing_options, options}},
    .run = ls,
};
