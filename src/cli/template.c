#include "base/clock.h"
#include "base/notice.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/each.h"
#include "cli/image_build.h"
#include "cli/listing.h"
#include "client/call.h"

#define BUILD_POLL_MS 500

static bool has_status(const json_t *template, const char *status)
{
    return text_equal(call_text(template, "status"), status);
}

static void show_progress(const json_t *template, size_t *shown)
{
    const json_t *log = json_object_get(template, "log");
    if (json_array_size(log) < *shown) /* it failed, and someone has started it again */
        *shown = 0;
    for (; *shown < json_array_size(log); ++*shown) {
        const char *line = json_string_value(json_array_get(log, *shown));
        notice("%s", line ? line : "");
    }
}

static int build_builtin(const struct args *args, struct error *err)
{
    const char *name = args->operands[0];
    const struct named_route start = {"POST", "/v1/templates/", name, "/build"};
    const struct named_route look = {"GET", "/v1/templates/", name, ""};
    json_auto_t *template = NULL;
    auto_client struct client *client = dial_when_ready(args, err);
    if (!client)
        return -1;
    if (call_named(client, start, &template, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? error_wrap(err, "with no SOURCE after the name") : -1;

    if (has_status(template, "building"))
        notice("building %s, which goes on even if this command is stopped", name);
    for (size_t shown = 0; has_status(template, "building"); show_progress(template, &shown)) {
        clock_sleep_ms(BUILD_POLL_MS);
        json_decref(TAKE(template));
        if (call_named(client, look, &template, err) < 0)
            return -1;
    }

    if (has_status(template, "failed"))
        return error_set(err, ERROR_INTERNAL, "the build failed: %s", call_text(template, "error"));
    if (!has_status(template, "ready"))
        return error_set(err, ERROR_INTERNAL,
                         "the server is no longer building %s, as after a restart: try again",
                         name);
    return 0;
}

static int build(const struct args *args, struct error *err)
{
    bool has_source = args->operand_count > 1 || json_object_get(args->values, "image") ||
                      json_object_get(args->values, "archive");
    if (!has_source && image_build_names_file(args->operands[0]))
        return error_set(err, ERROR_INVALID,
                         "the template needs a name: hutch template build NAME %s",
                         args->operands[0]);
    for (const struct cli_option *option = image_build_options; option->name; option++)
        if (!has_source && json_object_get(args->values, option->name))
            return error_set(err, ERROR_INVALID, "--%s needs --image or --archive", option->name);

    if ((has_source ? image_build(args, err) : build_builtin(args, err)) < 0)
        return -1;
    printf("%s is ready\n", args->operands[0]);
    return 0;
}

const struct command template_build_command = {
    .name = "template build",
    .summary = "Build a template from an image, or a built-in one",
    .details =
        "SOURCE is an archive if it is a file or ends as a tar does, or else an image. Without "
        "it,\n"
        "NAME is a built-in template such as code-interpreter-v1, which is built only once.\n"
        "It shows the progress and waits for the end.",
    .syntax = {.operands = "NAME[:TAG] [SOURCE]",
               .min_operands = 1,
               .max_operands = 2,
               .options = {image_build_options}},
    .run = build,
};

static void format_status(struct buf *cell, json_t *template)
{
    bool built_in = json_is_true(json_object_get(template, "builtIn"));
    buf_printf(cell, "%s%s", call_text(template, "buildStatus"), built_in ? " (built in)" : "");
}

static const struct column columns[] = {
    {"NAME", "names", listing_words},
    {"STATUS", NULL, format_status},
    {"TAGS", "tags", listing_words},
    {"CPUS", "cpuCount", listing_plain},
    {"MEMORY", "memoryMB", listing_mib},
    {"BUILT", "finishedAt", listing_time},
    {0},
};

/* In the shape of a tenant's own, so that one query suits both. */
static int add_builtin(struct client *client, const char *name, json_t *templates,
                       struct error *err)
{
    json_auto_t *found = NULL;
    if (call_named(client, (struct named_route){"GET", "/v1/templates/", name, ""}, &found, err) <
        0)
        return -1;
    const char *status = has_status(found, "failed") ? "error" : call_text(found, "status");
    json_t *item = call_pack(err, "{ss s[s] s[] ss sb}", "templateID", name, "names", name, "tags",
                             "buildStatus", status, "builtIn", true);
    return item && json_array_append_new(templates, item) == 0 ? 0 : error_no_memory(err);
}

static int ls(const struct args *args, struct error *err)
{
    auto_client struct client *client = dial(args, err);
    json_auto_t *templates = client ? call_list(client, "/v2/templates", err) : NULL;
    if (!templates || add_builtin(client, "base", templates, err) < 0 ||
        add_builtin(client, "code-interpreter-v1", templates, err) < 0)
        return -1;
    return listing_print(args, columns, templates, err);
}

const struct command template_ls_command = {
    .name = "template ls",
    .summary = "List the templates",
    .syntax = {.options = {listing_options}},
    .run = ls,
};

static int remove_template(struct client *client, const char *name, struct error *err)
{
    return call_named(client, (struct named_route){"DELETE", "/templates/", name, ""}, NULL, err);
}

static int rm(const struct args *args, struct error *err)
{
    return each_name(args, remove_template, err);
}

const struct command template_rm_command = {
    .name = "template rm",
    .summary = "Delete templates, with all their tags, or snapshots",
    .details = "A template cannot be deleted while a sandbox that was made from it exists.",
    .syntax = {.operands = "NAME...", .min_operands = 1, .max_operands = ARGS_MANY},
    .run = rm,
};
