#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "cli/pack.h"
#include "client/call.h"

#include <sys/mman.h>

#define SENT_MAX (40 * MIB) /* the server has the real limit */

static int read_capsule(int fd, const char *path, struct buf *capsule, struct error *err)
{
    char bytes[64 * KIB];
    for (ssize_t len; !capsule->failed && (len = read(fd, bytes, sizeof bytes));) {
        if (len < 0)
            return error_path(err, "reading %s", path);
        buf_add(capsule, bytes, (size_t)len);
    }
    return buf_check(capsule, path, err);
}

/* The look for SKILL.md saves packing a whole home folder that was named by mistake. */
static int pack_folder(int folder, const char *path, struct buf *capsule, struct error *err)
{
    if (faccessat(folder, "SKILL.md", F_OK, 0) < 0)
        return error_set(err, ERROR_INVALID, "%s is not a skill: it has no SKILL.md", path);
    auto_free char *real = realpath(path, NULL);
    auto_fd int tar = real ? memfd_create("capsule", MFD_CLOEXEC) : -1;
    if (tar < 0)
        return error_path(err, "packing %s", path);
    if (pack_write(&(struct pack){real, .name = strrchr(real, '/') + 1}, tar, err) < 0)
        return -1;
    lseek(tar, 0, SEEK_SET);
    return read_capsule(tar, path, capsule, err);
}

static int add(const struct args *args, struct error *err)
{
    const char *path = args->operands[0];
    struct stat status;
    auto_buf struct buf capsule = BUF(SENT_MAX);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_path(err, "reading %s", path);
    if ((S_ISDIR(status.st_mode) ? pack_folder : read_capsule)(fd, path, &capsule, err) < 0)
        return -1;

    const struct client_request request = {
        "POST", "/v1/skills", .content_type = "application/octet-stream", .body = &capsule};
    json_auto_t *skill = NULL;
    auto_client struct client *client = dial(args, err);
    if (!client || call_send(client, request, NULL, &skill, err) < 0)
        return -1;
    if (!text_made_of(call_text(skill, "cid"), TEXT_LOWER TEXT_DIGITS, 128))
        return error_set(err, ERROR_INTERNAL, "the server's reply holds no cid");
    puts(call_text(skill, "cid"));
    return 0;
}

static const struct column columns[] = {
    {"CID", "cid", listing_plain},
    {"NAME", "name", listing_plain},
    {"ADDED", "created_at", listing_time},
    {"DESCRIPTION", "description", listing_summary},
    {0},
};

static int list(const struct args *args, struct error *err)
{
    return listing_fetch(args, "/v1/skills", columns, err);
}

static int remove_skill(const struct args *args, struct error *err)
{
    const struct named_route route = {"DELETE", "/v1/skills/", args->operands[0], ""};
    auto_client struct client *client = dial(args, err);
    return client ? call_named(client, route, NULL, err) : -1;
}

const struct command skill_add_command = {
    .name = "skill add",
    .summary = "Add a skill for agents to load, and print its cid",
    .details =
        "PATH is a folder that has a SKILL.md, or a .tar.gz of one. It replaces any skill of "
        "the same name.",
    .syntax = {.operands = "PATH", .min_operands = 1, .max_operands = 1},
    .run = add,
};

const struct command skill_ls_command = {
    .name = "skill ls",
    .summary = "List the skills that have been added",
    .syntax = {.options = {listing_options}},
    .run = list,
};

const struct command skill_rm_command = {
    .name = "skill rm",
    .summary = "Remove a skill",
    .syntax = {.operands = "NAME|CID", .min_operands = 1, .max_operands = 1},
    .run = remove_skill,
};
