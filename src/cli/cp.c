#include <limits.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/ferry.h"
#include "client/rpc.h"

enum kind {
    KIND_MISSING,
    KIND_FILE,
    KIND_DIRECTORY,
    KIND_LINK,
};

/* The source or the destination. */
struct side {
    char sandbox[REMOTE_ID_MAX + 2]; /* "" for this machine */
    const char *typed;               /* the path as it was given */
    char path[PATH_MAX];             /* with no slash at its end */
    char name[NAME_MAX + 1]; /* its last part: a source's is as given, whatever a sandbox says */
    bool wants_directory;    /* it ends with a slash or a dot */
    enum kind kind;
};

static int parse_side(const char *operand, struct side *side, struct error *err)
{
    size_t id_len = strcspn(operand, ":/");
    bool remote = operand[id_len] == ':' && id_len > 0 && operand[0] != '.';
    *side = (struct side){.typed = remote ? operand + id_len + 1 : operand};
    text_format(side->sandbox, sizeof side->sandbox, "%.*s", remote ? (int)id_len : 0, operand);

    size_t len = strlen(side->typed);
    while (len > 1 && side->typed[len - 1] == '/')
        len--;
    if (text_equal(operand, "-"))
        return error_set(
            err, ERROR_INVALID,
            "cp cannot use a stream: pipe through `hutch exec`, or write ./- for a file");
    if (!*operand)
        return error_set(err, ERROR_INVALID, "a path is empty");
    bool fits = text_format(side->path, sizeof side->path, "%.*s", (int)len, side->typed);
    const char *slash = strrchr(side->path, '/');
    if (!fits || !text_format(side->name, sizeof side->name, "%s", slash ? slash + 1 : side->path))
        return error_set(err, ERROR_INVALID, "a path is too long");

    /* These name a directory without saying what it is called, so its contents are meant. */
    if (!*side->name || text_equal(side->name, "..") || (remote && text_equal(side->path, "~")))
        text_format(side->name, sizeof side->name, ".");
    side->wants_directory = side->typed[len] == '/' || text_equal(side->name, ".");
    return 0;
}

static int examine_here(struct side *side, bool follow, struct error *err)
{
    struct stat status;
    char resolved[PATH_MAX];
    if (follow && realpath(side->path, resolved))
        text_format(side->path, sizeof side->path, "%s", resolved);
    if ((follow ? stat(side->path, &status) : lstat(side->path, &status)) < 0)
        return errno == ENOENT ? 0 : error_path(err, "examining %s", side->typed);
    side->kind = S_ISDIR(status.st_mode)   ? KIND_DIRECTORY
                 : S_ISLNK(status.st_mode) ? KIND_LINK
                                           : KIND_FILE;
    return 0;
}

static int examine_there(const struct ferry *ferry, struct side *side, bool follow,
                         struct error *err)
{
    const struct rpc rpc = {
        .box = ferry->box, .path = "/filesystem.Filesystem/Stat", .user = ferry->user};
    json_auto_t *reply = NULL;
    json_auto_t *request = call_pack(err, "{s:s}", "path", side->path);
    if (!request || rpc_call(ferry->client, &rpc, request, &reply, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;

    const json_t *entry = json_object_get(reply, "entry");
    bool is_link = json_is_true(json_object_get(entry, "isSymlink"));
    const char *path = call_text(entry, is_link && follow ? "symlinkTarget" : "path");
    if (path[0] != '/' || !text_format(side->path, sizeof side->path, "%s", path))
        return error_set(err, ERROR_INVALID, "%s leads nowhere in the sandbox", side->typed);
    bool is_directory = text_equal(call_text(entry, "type"), "FILE_TYPE_DIRECTORY");
    side->kind = is_link && !follow ? KIND_LINK : is_directory ? KIND_DIRECTORY : KIND_FILE;
    return 0;
}

static int examine(const struct ferry *ferry, struct side *side, bool follow, struct error *err)
{
    side->kind = KIND_MISSING;
    return *side->sandbox ? examine_there(ferry, side, follow, err)
                          : examine_here(side, follow, err);
}

static int find_source(const struct ferry *ferry, struct side *from, bool follow, struct error *err)
{
    if (examine(ferry, from, follow || from->wants_directory, err) < 0)
        return -1;
    if (from->kind == KIND_MISSING)
        return error_set(err, ERROR_NOT_FOUND, "%s does not exist%s", from->typed,
                         *from->sandbox ? " in the sandbox" : "");
    if (from->wants_directory && from->kind != KIND_DIRECTORY)
        return error_set(err, ERROR_INVALID, "%s is not a directory", from->typed);
    return 0;
}

static void step_up(struct side *side)
{
    char *slash = strrchr(side->path, '/');
    text_format(side->name, sizeof side->name, "%s", slash ? slash + 1 : side->path);
    if (slash)
        slash[slash == side->path] = '\0';
    else
        text_format(side->path, sizeof side->path, ".");
}

/* Leaves `to` with the directory that the copy goes in and its name there, as docker cp would. */
static int aim(const struct ferry *ferry, const struct side *from, struct side *to,
               struct error *err)
{
    if (examine(ferry, to, *to->sandbox, err) < 0)
        return -1;
    if (to->kind == KIND_DIRECTORY) {
        memcpy(to->name, from->name, sizeof to->name);
        return 0;
    }

    /* An earlier copy from a sandbox may have put it there, pointing anywhere. */
    if (to->kind == KIND_LINK)
        return error_set(err, ERROR_FORBIDDEN, "%s is a link: name the place that it leads to",
                         to->path);
    if (to->kind == KIND_FILE && from->kind == KIND_DIRECTORY)
        return error_set(err, ERROR_EXISTS, "cannot copy a directory onto the file %s", to->typed);
    if (to->wants_directory && from->kind != KIND_DIRECTORY)
        return error_set(err, ERROR_NOT_FOUND, "there is no directory %s", to->typed);

    step_up(to);
    if (examine(ferry, to, true, err) < 0)
        return -1;
    if (to->kind != KIND_DIRECTORY)
        return error_set(err, ERROR_NOT_FOUND, "there is no directory %s%s", to->path,
                         *to->sandbox ? " in the sandbox" : "");
    return 0;
}

static int cp(const struct args *args, struct error *err)
{
    struct side from, to;
    if (parse_side(args->operands[0], &from, err) < 0 ||
        parse_side(args->operands[1], &to, err) < 0)
        return -1;
    bool inward = *to.sandbox;
    if (inward == (*from.sandbox != '\0'))
        return error_set(err, ERROR_INVALID,
                         "exactly one of the paths must be in a sandbox, as ID:PATH. Write a local "
                         "name that has a colon as ./NAME");

    struct remote box;
    auto_client struct client *client = dial(args, err);
    if (!client || remote_find_to_use(client, inward ? to.sandbox : from.sandbox, &box, err) < 0)
        return -1;

    const struct ferry ferry = {
        .client = client,
        .box = &box,
        .user = args_text(args, "user"),
        .source = from.path,
        .directory = to.path,
        .name = to.name,
    };
    if (find_source(&ferry, &from, args_flag(args, "follow-link"), err) < 0 ||
        aim(&ferry, &from, &to, err) < 0)
        return -1;
    return inward ? ferry_in(&ferry, err) : ferry_out(&ferry, err);
}

static const struct cli_option options[] = {
    {"follow-link", 'L', OPTION_FLAG, NULL, "if SOURCE is a link, copy what it leads to"},
    {"user", 'u', OPTION_TEXT, "NAME", "who owns the copy, and whose home a relative path is in"},
    {0},
};

const struct command cp_command = {
    .name = "cp",
    .summary = "Copy a file or a directory into or out of a sandbox",
    .details = "Write the path in the sandbox as ID:PATH. If DESTINATION is a directory the copy\n"
               "goes inside it. DIR/. means the contents of DIR.",
    .syntax = {.operands = "SOURCE DESTINATION",
               .min_operands = 2,
               .max_operands = 2,
               .options = {options}},
    .run = cp,
};
