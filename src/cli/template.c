#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/notice.h"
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

static int build(const struct args *args, struct error *err)
{
    const char *name = args->operands[0];
    const struct named_route start = {"POST", "/v1/templates/", name, "/build"};
    const struct named_route look = {"GET", "/v1/templates/", name, ""};
    json_auto_t *template = NULL;
    auto_client struct client *client = dial_when_ready(args, err);
    if (!client || call_named(client, start, &template, err) < 0)
        return -1;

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
    printf("%s is ready\n", name);
    return 0;
}

const struct command template_build_command = {
    .name = "template build",
    .summary = "Build a built-in template, such as code-interpreter-v1",
    .details = "It shows the progress and waits for the end. A template is built only once.",
    .syntax = {.operands = "NAME", .min_operands = 1, .max_operands = 1},
    .run = build,
};
