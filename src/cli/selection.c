#include "cli/selection.h"

#include "base/text.h"
#include "cli/reach.h"
#include "client/call.h"

#define TRUTHS "true|false"
#define MODES "auto|explicit|never"

const struct cli_option selection_options[] = {
    {"key", 0, OPTION_TEXT, "KEY", "which sandbox: equal keys mean the same one"},
    {"template", 0, OPTION_TEXT, "NAME", "what the sandbox starts from (default base)"},
    {"profile", 0, OPTION_TEXT, "NAME", "how it is isolated"},
    {"persistent", 0, OPTION_TEXT, TRUTHS, "whether it is kept once idle (default true)"},
    {"no-persistent", 0, OPTION_FLAG, NULL, "the same as --persistent false"},
    {"create", 0, OPTION_TEXT, MODES, "made on first use (default), by a tool, or not"},
    {"mount", 0, OPTION_LIST, "DIR[:PATH][:ro]", "work in a local folder (default PATH: /work)"},
    {"net", 0, OPTION_TEXT, "none|all|HOST,...", "where it may connect (default all)"},
    {0},
};

static void add_pair(struct buf *path, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(path, "%c%s=", strchr(buf_str(path), '?') ? '&' : '?', name);
    text_percent_encode(path, value);
}

/* A client seldom shows why a handshake failed, so a mistake is better caught at the start. */
static int check_choice(const struct args *args, const char *name, const char *choices,
                        struct error *err)
{
    const char *value = args_text(args, name);
    for (const char *at = choices; value && *at; at += strcspn(at, "|"), at += *at == '|')
        if (strlen(value) == strcspn(at, "|") && text_after(at, value))
            return 0;
    return value ? error_set(err, ERROR_INVALID, "--%s takes %s, not '%s'", name, choices, value)
                 : 0;
}

int selection_path(const struct args *args, struct buf *path, struct error *err)
{
    static const char *const passed_on[] = {"key",        "template", "profile",
                                            "persistent", "create",   "net"};
    if (args_flag(args, "no-persistent") && args_text(args, "persistent"))
        return error_set(err, ERROR_INVALID, "give --persistent or --no-persistent, not both");
    if (check_choice(args, "persistent", TRUTHS, err) < 0 ||
        check_choice(args, "create", MODES, err) < 0)
        return -1;
    json_auto_t *reach = reach_read(args, err);
    if (!reach)
        return -1;

    buf_add_str(path, "/mcp");
    for (size_t i = 0; i < COUNT(passed_on); i++)
        add_pair(path, passed_on[i], args_text(args, passed_on[i]));
    add_pair(path, "persistent", args_flag(args, "no-persistent") ? "false" : NULL);

    /* The mode is always given, so that a folder whose name ends in ":ro" is not misread. */
    const json_t *folders = json_object_get(reach, "hostMounts");
    for (size_t i = 0; i < json_array_size(folders); i++) {
        const json_t *folder = json_array_get(folders, i);
        const char *inside = call_text(folder, "path");
        add_pair(path, "mount", call_text(folder, "source"));
        buf_add_str(path, *inside ? ":" : "");
        text_percent_encode(path, inside);
        buf_add_str(path, json_is_true(json_object_get(folder, "readOnly")) ? ":ro" : ":rw");
    }
    return buf_check(path, "the options", err);
}
