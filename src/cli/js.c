#include "base/text.h"
#include "cli/command.h"
#include "cli/script.h"
#include "client/call.h"

static int js(const struct args *args, struct error *err)
{
    const char *given = args_text(args, "eval"), *key = args_text(args, "key");
    if (!given == !args->operands[0])
        return error_set(err, ERROR_INVALID, "give a FILE, - for standard input, or --eval CODE");
    json_auto_t *code = given ? call_pack(err, "s", given) : script_read(args->operands[0], err);
    if (!code)
        return -1;

    auto_buf struct buf path = BUF(8 * KIB);
    buf_printf(&path, "/v1/js/execute%s", key ? "?key=" : "");
    text_percent_encode(&path, key ? key : "");
    int64_t timeout_ms = MIN(args_number(args, "timeout") * 1000, INT32_MAX);
    json_auto_t *body = json_pack("{sO so*}", "code", code, "timeout_ms",
                                  timeout_ms ? json_integer(timeout_ms) : NULL);
    json_auto_t *reply = buf_check(&path, "the key", err) < 0
                             ? NULL
                             : script_send(args, "POST", path.data, body, err);
    return reply ? script_show(args, reply, "result", err) : -1;
}

static const struct cli_option options[] = {
    {"eval", 'e', OPTION_TEXT, "CODE", "run this, in place of a file"},
    {"key", 0, OPTION_TEXT, "KEY", "which sandbox its tools use, as for hutch mcp"},
    {"timeout", 0, OPTION_DURATION, "DURATION", "stop it after this long with no tool call"},
    {"json", 0, OPTION_FLAG, NULL, "print the whole reply, as JSON"},
    {0},
};

const struct command js_command = {
    .name = "js",
    .summary = "Run JavaScript that calls tools, and print what it returns",
    .details = "The code is the body of an async function. If it throws, the exit status is 1.",
    .syntax = {.operands = "[FILE|-]", .max_operands = 1, .options = {options}},
    .run = js,
};
