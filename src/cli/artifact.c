#include <limits.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "cli/signals.h"
#include "client/call.h"

#define TARGET_MAX (32 * KIB)
#define PIECE_SIZE ((int64_t)(256 * KIB))

/* The route, with a query from the path and from those of the options that were given. */
static int make_target(const struct args *args, const char *route, const char *path,
                       struct buf *target, struct error *err)
{
    buf_printf(target, "%s?path=", route);
    text_percent_encode(target, path);
    for (const struct cli_option *option = args->syntax->options[0]; option->name; option++) {
        const char *value = option->kind == OPTION_TEXT     ? args_text(args, option->name)
                            : args_flag(args, option->name) ? "true"
                                                            : NULL;
        if (value) {
            buf_printf(target, "&%s=", option->name);
            text_percent_encode(target, value);
        }
    }
    return buf_check(target, "the path", err);
}

static int list(const struct args *args, struct error *err)
{
    struct column columns[] = {
        {"PATH", "path", listing_plain},      {"BYTES", "size", listing_plain},
        {"STORED", "storedAt", listing_time}, {"ENDED", "endedAt", listing_time},
        {"CID", "cid", listing_plain},        {0},
    };
    if (!args_flag(args, "history"))
        columns[3].title = NULL;

    auto_buf struct buf target = BUF(TARGET_MAX);
    auto_client struct client *client = dial(args, err);
    const char *path = args->operands[0] ? args->operands[0] : "/";
    if (!client || make_target(args, "/v1/artifacts", path, &target, err) < 0)
        return -1;
    json_auto_t *items = call_list(client, target.data, err);
    return items ? listing_print(args, columns, items, err) : -1;
}

/* Returns the length of the contents, which are then to be taken from the client. */
static int64_t ask_for_contents(struct client *client, const struct args *args, struct error *err)
{
    auto_buf struct buf target = BUF(TARGET_MAX);
    if (make_target(args, "/v1/artifacts/content", args->operands[0], &target, err) < 0)
        return -1;
    const struct client_request request = {"GET", target.data, .timeout_ms = NEVER};
    int status = client_begin(client, &request, err);
    if (status != 200)
        return status < 0 ? -1 : call_refused(client, status, err);

    int64_t size;
    const char *length = client_header(client, "Content-Length");
    return length && text_to_int(length, 0, INT64_MAX, &size)
               ? size
               : error_set(err, ERROR_INTERNAL, "the server's reply has no length: is it hutch?");
}

static int download(struct client *client, const struct args *args, int fd, struct error *err)
{
    int64_t left = ask_for_contents(client, args, err);
    for (int64_t len; left > 0; left -= len) {
        len = MIN(left, PIECE_SIZE);
        const char *piece = client_take(client, (size_t)len, err);
        if (!piece)
            return -1;
        if (file_write_all(fd, piece, (size_t)len) < 0)
            return errno == EPIPE ? 128 + SIGPIPE : error_system(err, "writing the contents");
    }
    return left < 0 ? -1 : 0;
}

/* The contents go to a draft beside the file, and replace it only once they are all there. */
static int replace_file(struct client *client, const struct args *args, const char *path,
                        mode_t mode, struct error *err)
{
    char draft[PATH_MAX + 16];
    const char *slash = strrchr(path, '/');
    text_format(draft, sizeof draft, "%.*s.hutch-XXXXXX", slash ? (int)(slash + 1 - path) : 0,
                path);
    auto_fd int signals = signals_hold_fatal(client, err);
    auto_fd int fd = signals < 0 ? -1 : mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return signals < 0 ? -1 : error_path(err, "writing %s", path);

    int result = download(client, args, fd, err);
    int signal_number = signals_take(signals);
    if (signal_number)
        result = 128 + signal_number;
    if (result == 0 && (fchmod(fd, mode) < 0 || fsync(fd) < 0 || rename(draft, path) < 0))
        result = error_path(err, "writing %s", path);
    if (result != 0)
        unlink(draft);
    return result;
}

static int save(struct client *client, const struct args *args, const char *given,
                struct error *err)
{
    char path[PATH_MAX], resolved[PATH_MAX];
    struct stat status;
    const char *slash = strrchr(args->operands[0], '/');
    const char *name = slash ? slash + 1 : args->operands[0];
    bool is_directory = stat(given, &status) == 0 && S_ISDIR(status.st_mode);
    if (!text_format(path, sizeof path, "%s%s%s", given, is_directory ? "/" : "",
                     is_directory ? name : ""))
        return error_set(err, ERROR_INVALID, "the destination's path is too long");

    if (lstat(path, &status) < 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_file(client, args, path, DEFFILEMODE & ~mask, err);
    }
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        /* A device or a pipe is written to, since replacing it would break it. */
        auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return fd < 0 ? error_path(err, "writing %s", path) : download(client, args, fd, err);
    }
    if (!realpath(path, resolved))
        return error_path(err, "writing %s", path);
    return replace_file(client, args, resolved, status.st_mode & ACCESSPERMS, err);
}

static int get(const struct args *args, struct error *err)
{
    const char *destination = args->operands[1];
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;
    return destination && !text_equal(destination, "-")
               ? save(client, args, destination, err)
               : download(client, args, STDOUT_FILENO, err);
}

static int remove_each(const struct args *args, struct error *err)
{
    auto_client struct client *client = dial(args, err);
    if (!client)
        return -1;

    int status = 0;
    for (const char **path = args->operands; *path; path++) {
        auto_buf struct buf target = BUF(TARGET_MAX);
        /* A purge waits for the contents to be removed, one object at a time. */
        if (make_target(args, "/v1/artifacts", *path, &target, err) < 0 ||
            call_send(client, (struct client_request){"DELETE", target.data, .timeout_ms = NEVER},
                      NULL, NULL, err) < 0) {
            notice("%s", err->message);
            status = EXIT_HUTCH;
        }
    }
    return status;
}

#define KEY_OPTION                                                                                 \
    {                                                                                              \
        "key", 0, OPTION_TEXT, "KEY", "the workspace's key, as in the MCP URL (default: default)"  \
    }

static const struct cli_option ls_options[] = {
    KEY_OPTION,
    {"history", 0, OPTION_FLAG, NULL, "also list deleted and overwritten versions"},
    {0},
};

static const struct cli_option get_options[] = {
    KEY_OPTION,
    {"cid", 0, OPTION_TEXT, "CID", "this version, from `hutch artifact ls --history`"},
    {0},
};

static const struct cli_option rm_options[] = {
    KEY_OPTION,
    {"purge", 0, OPTION_FLAG, NULL, "remove every version for good, and free the space"},
    {0},
};

const struct command artifact_ls_command = {
    .name = "artifact ls",
    .summary = "List the files that are kept from an agent's workspace",
    .syntax = {.operands = "[PATH]", .max_operands = 1, .options = {ls_options, listing_options}},
    .run = list,
};

const struct command artifact_get_command = {
    .name = "artifact get",
    .summary = "Print or save a file that is kept from an agent's workspace",
    .details = "With no DESTINATION, or with -, it goes to standard output. A file is replaced\n"
               "only once the whole has arrived. If DESTINATION is a directory it goes inside.",
    .syntax = {.operands = "PATH [DESTINATION]",
               .min_operands = 1,
               .max_operands = 2,
               .options = {get_options}},
    .run = get,
};

const struct command artifact_rm_command = {
    .name = "artifact rm",
    .summary = "Delete files that are kept from an agent's workspace",
    .details = "A directory's path means all that is beneath it, and / means all. Without --purge\n"
               "they can be recovered for a time. A sandbox's own copies are left alone.",
    .syntax = {.operands = "PATH...",
               .min_operands = 1,
               .max_operands = ARGS_MANY,
               .options = {rm_options}},
    .run = remove_each,
};
