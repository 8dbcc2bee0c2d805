#include "cli/command.h"
#include "cli/operator.h"

static const struct column columns[] = {
    {"NAME", "name", listing_plain},
    {"BLOCKED", "blocked", listing_plain},
    {"KEYS", "keys", listing_plain},
    {"SANDBOXES", "sandboxes", listing_plain},
    {"SNAPSHOTS", "snapshots", listing_plain},
    {"CREATED", "created_at", listing_time},
    {0},
};

static int list_tenants(const struct args *args, struct error *err)
{
    return operator_list(args, "/v1/tenants", columns, err);
}

static int block(const struct args *args, struct error *err)
{
    return operator_act(args, "POST", "/v1/tenants/", "/block", err);
}

static int unblock(const struct args *args, struct error *err)
{
    return operator_act(args, "POST", "/v1/tenants/", "/unblock", err);
}

static int erase(const struct args *args, struct error *err)
{
    return operator_act(args, "DELETE", "/v1/tenants/", "", err);
}

const struct command tenant_ls_command = {
    .name = "tenant ls",
    .summary = "List the tenants",
    .syntax = {.options = {listing_options}},
    .run = list_tenants,
};

const struct command tenant_block_command = {
    .name = "tenant block",
    .summary = "Refuse a tenant's keys and pause its sandboxes",
    .syntax = {.operands = "NAME", .min_operands = 1, .max_operands = 1},
    .run = block,
};

const struct command tenant_unblock_command = {
    .name = "tenant unblock",
    .summary = "Accept a tenant's keys again",
    .details = "Its sandboxes stay paused until it resumes them.",
    .syntax = {.operands = "NAME", .min_operands = 1, .max_operands = 1},
    .run = unblock,
};

const struct command tenant_erase_command = {
    .name = "tenant erase",
    .summary = "Delete a tenant with its keys, pairs, sandboxes and snapshots",
    .details = "This cannot be undone.",
    .syntax = {.operands = "NAME", .min_operands = 1, .max_operands = 1},
    .run = erase,
};
