#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "cli/script.h"
#include "client/call.h"
#include "http/json.h"

static json_t *send_about(const struct args *args, const char *method, const char *after,
                          const json_t *body, struct error *err)
{
    auto_buf struct buf path = BUF(4 * KIB);
    buf_add_str(&path, "/v1/apps/");
    text_percent_encode(&path, args->operands[0]);
    buf_add_str(&path, after);
    if (*args->operands[0] && !path.failed)
        return script_send(args, method, path.data, body, err);
    error_fill(err, ERROR_INVALID, "the name is empty, or too long");
    return NULL;
}

/* ROLE=SERVER,... */
static json_t *read_bindings(const struct args *args)
{
    const char *role;
    json_t *bindings = json_object(), *value;
    json_object_foreach (args_pairs(args, "bind"), role, value) {
        json_t *servers = json_array();
        for (const char *at = json_string_value(value); *at;
             at += strcspn(at, ","), at += *at == ',')
            json_array_append_new(servers, json_stringn(at, strcspn(at, ",")));
        json_object_set_new(bindings, role, servers);
    }
    return bindings;
}

static int publish(const struct args *args, struct error *err)
{
    json_auto_t *bundle = script_read(args->operands[1], err);
    json_auto_t *body =
        bundle ? call_pack(err, "{sO so}", "bundle", bundle, "connections", read_bindings(args))
               : NULL;
    json_auto_t *reply = body ? send_about(args, "PUT", "", body, err) : NULL;
    return reply ? script_show(args, reply, "name", err) : -1;
}

static int run(const struct args *args, struct error *err)
{
    const char *given = args->operands[1] ? args->operands[1] : "{}";
    json_auto_t *text =
        text_equal(given, "-") ? script_read(given, err) : call_pack(err, "s", given);
    json_auto_t *input =
        text ? json_read_object(json_string_value(text), json_string_length(text), err) : NULL;
    if (!input)
        return error_wrap(err, "reading the input");
    json_auto_t *body = json_pack("{sO}", "input", input);
    json_auto_t *reply = send_about(args, "POST", "/run", body, err);
    return reply ? script_show(args, reply, "output", err) : -1;
}

static void show_kind(struct buf *cell, json_t *descriptor)
{
    buf_add_str(cell, call_text(descriptor, "kind"));
}

static void show_description(struct buf *cell, json_t *descriptor)
{
    listing_summary(cell, json_object_get(descriptor, "description"));
}

static void show_bindings(struct buf *cell, json_t *bindings)
{
    const char *role;
    json_t *bound;
    json_object_foreach (bindings, role, bound) {
        buf_printf(cell, "%s%s=%s", cell->len ? " " : "", role, call_text(bindings, role));
        listing_words(cell, bound);
    }
}

static const struct column columns[] = {
    {"NAME", "name", listing_plain},
    {"KIND", "descriptor", show_kind},
    {"CONNECTIONS", "connections", show_bindings},
    {"PUBLISHED", "published_at", listing_time},
    {"DESCRIPTION", "descriptor", show_description},
    {0},
};

static int list(const struct args *args, struct error *err)
{
    return listing_fetch(args, "/v1/apps", columns, err);
}

static int remove_app(const struct args *args, struct error *err)
{
    const struct named_route route = {"DELETE", "/v1/apps/", args->operands[0], ""};
    auto_client struct client *client = dial(args, err);
    return client ? call_named(client, route, NULL, err) : -1;
}

static const struct cli_option publish_options[] = {
    {"bind", 0, OPTION_PAIR, "ROLE=SERVER,...", "a connection's server (default: its integration)"},
    {0},
};

static const struct cli_option reply_options[] = {
    {"json", 0, OPTION_FLAG, NULL, "print the whole reply, as JSON"},
    {0},
};

const struct command app_publish_command = {
    .name = "app publish",
    .summary = "Publish a JavaScript bundle as a tool",
    .details = "It replaces any app of the same name, and is app__NAME to MCP clients.",
    .syntax = {.operands = "NAME BUNDLE",
               .min_operands = 2,
               .max_operands = 2,
               .options = {publish_options, reply_options}},
    .run = publish,
};

const struct command app_ls_command = {
    .name = "app ls",
    .summary = "List the published apps",
    .syntax = {.options = {listing_options}},
    .run = list,
};

const struct command app_run_command = {
    .name = "app run",
    .summary = "Run an app, and print its output",
    .details = "INPUT is a JSON object, or - to read one. If the app fails, the exit status is 1.",
    .syntax = {.operands = "NAME [INPUT]",
               .min_operands = 1,
               .max_operands = 2,
               .options = {reply_options}},
    .run = run,
};

const struct command app_rm_command = {
    .name = "app rm",
    .summary = "Remove an app",
    .syntax = {.operands = "NAME", .min_operands = 1, .max_operands = 1},
    .run = remove_app,
};
