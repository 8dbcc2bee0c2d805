#include "cli/image_build.h"

#include "base/clock.h"
#include "base/notice.h"
#include "base/text.h"
#include "cli/dial.h"
#include "cli/image_archive.h"
#include "client/call.h"

#include <fnmatch.h>
#include <sys/stat.h>

#define POLL_MS 100
#define PASSWORD_MAX (12 * KIB) /* a cloud's key or token can be long */

const struct cli_option image_build_options[] = {
    {"image", 0, OPTION_TEXT, "REF", "pull this from a registry, such as python:3.12"},
    {"username", 0, OPTION_TEXT, "NAME", "log in to the registry, with --password-stdin"},
    {"password-stdin", 0, OPTION_FLAG, NULL, "read the password from standard input"},
    {"archive", 0, OPTION_TEXT, "FILE", "upload this tar, from `docker save` or of an OCI layout"},
    {"cpus", 0, OPTION_COUNT, "N", "how many CPUs its sandboxes may use"},
    {"memory", 'm', OPTION_SIZE, "SIZE", "how much memory, such as 512m or 2g"},
    {"start-cmd", 0, OPTION_TEXT, "COMMAND", "run this in each new sandbox"},
    {"ready-cmd", 0, OPTION_TEXT, "COMMAND", "a new sandbox is ready once this succeeds"},
    {"no-cache", 0, OPTION_FLAG, NULL, "unpack the image again, though it has not changed"},
    {0},
};

struct build {
    struct client *client;
    const char *template_id;
    const char *id;
};

static bool is_dockerfile(const char *word)
{
    return strstr(basename(word), "Dockerfile") || strstr(basename(word), "Containerfile");
}

bool image_build_names_file(const char *word)
{
    /* An image's tag may be anything, but its name has no capitals and starts as no path does. */
    return strchr("./", word[0]) ||
           (!strchr(word, ':') && (is_dockerfile(word) || fnmatch("*.@(tar|tgz|tar.+([a-z0-9]))",
                                                                  word, FNM_EXTMATCH) == 0));
}

/* Sets exactly one of the two. */
static int choose_source(const struct args *args, const char **image, const char **archive,
                         struct error *err)
{
    const char *operand = args->operands[1];
    *image = args_text(args, "image");
    *archive = args_text(args, "archive");
    if (!!operand + !!*image + !!*archive > 1)
        return error_set(err, ERROR_INVALID, "give only one of SOURCE, --image and --archive");

    /* A project's folder may well share an image's name. */
    struct stat status;
    if (operand)
        *(image_build_names_file(operand) ||
                  (stat(operand, &status) == 0 && !S_ISDIR(status.st_mode))
              ? archive
              : image) = operand;

    if (*archive &&
        (is_dockerfile(*archive) || (stat(*archive, &status) == 0 && S_ISDIR(status.st_mode))))
        return error_set(err, ERROR_INVALID,
                         "%s is not an image's archive. To build a Dockerfile, use an E2B SDK's "
                         "from_dockerfile, or `docker build` and then `docker save`",
                         *archive);

    if (!!args_text(args, "username") != args_flag(args, "password-stdin"))
        return error_set(err, ERROR_INVALID, "--username and --password-stdin go together");
    if (*archive && args_text(args, "username"))
        return error_set(err, ERROR_INVALID, "--username is for a registry, not an archive");
    return 0;
}

static int add_login(const char *username, json_t *recipe, struct error *err)
{
    char password[PASSWORD_MAX];
    size_t len = fread(password, 1, sizeof password, stdin);
    if (ferror(stdin))
        return error_system(err, "reading the password");
    if (len == sizeof password)
        return error_set(err, ERROR_INVALID, "the password is too long");
    while (len > 0 && (password[len - 1] == '\n' || password[len - 1] == '\r'))
        len--;
    if (len == 0)
        return error_set(err, ERROR_INVALID, "there is no password on standard input");

    json_t *login = call_pack(err, "{ss ss ss%}", "type", "registry", "username", username,
                              "password", password, len);
    return login ? json_object_set_new(recipe, "fromImageRegistry", login) : -1;
}

static json_t *request_build(struct client *client, const struct args *args, struct error *err)
{
    json_int_t cpus = args_number(args, "cpus"), memory_mb = args_number(args, "memory");
    json_auto_t *body = call_pack(err, "{ss so* so*}", "name", args->operands[0], "cpuCount",
                                  cpus ? json_integer(cpus) : NULL, "memoryMB",
                                  memory_mb ? json_integer(memory_mb) : NULL);
    json_t *reply = NULL;
    if (!body || call_json(client, "POST", "/v3/templates", body, &reply, err) < 0)
        return NULL;
    if (!reply)
        error_fill(err, ERROR_INTERNAL, "the server's reply is empty: is it hutch?");
    return reply;
}

/* Only the link's path is used: the server may be known here by another address than its own. */
static int upload_layer(const struct image_layer *layer, void *context, struct error *err)
{
    const struct build *build = context;
    char path[256];
    json_auto_t *offer = NULL;
    text_format(path, sizeof path, "/templates/%s/files/%s", build->template_id, layer->hash);
    if (call_json(build->client, "GET", path, NULL, &offer, err) < 0)
        return -1;
    if (json_is_true(json_object_get(offer, "present")))
        return 0;

    const char *host = strstr(call_text(offer, "url"), "://");
    const struct client_request request = {.method = "PUT",
                                           .path = host ? strchr(host + 3, '/') : NULL,
                                           .content_type = "application/octet-stream",
                                           .stream = layer->contents,
                                           .stream_len = layer->size,
                                           .timeout_ms = NEVER,
                                           .keyless = true};
    if (!request.path)
        return error_set(err, ERROR_INTERNAL, "the server gave no link to upload to");
    notice("uploading the layer %.12s, %.1f MiB", layer->hash, (double)layer->size / (double)MIB);
    return call_send(build->client, request, NULL, NULL, err) < 0
               ? error_wrap(err, "uploading the layer %.12s", layer->hash)
               : 0;
}

/* A line at the level "error" is the reason, which is reported once, at the end. */
static int follow(const struct build *build, struct error *err)
{
    for (size_t offset = 0;;) {
        char path[256];
        json_auto_t *reply = NULL;
        text_format(path, sizeof path, "/templates/%s/builds/%s/status?logsOffset=%zu",
                    build->template_id, build->id, offset);
        if (call_json(build->client, "GET", path, NULL, &reply, err) < 0)
            return error_wrap(err, "following the build");

        const json_t *lines = json_object_get(reply, "logEntries");
        for (size_t i = 0; i < json_array_size(lines); i++, offset++)
            if (!text_equal(call_text(json_array_get(lines, i), "level"), "error"))
                notice("%s", call_text(json_array_get(lines, i), "message"));
        if (json_array_size(lines) > 0)
            continue;

        const char *status = call_text(reply, "status");
        if (text_equal(status, "ready"))
            return 0;
        if (!text_equal(status, "building"))
            return error_set(err, ERROR_INTERNAL, "the build failed: %s",
                             call_text(json_object_get(reply, "reason"), "message"));
        clock_sleep_ms(POLL_MS);
    }
}

int image_build(const struct args *args, struct error *err)
{
    const char *image, *file, *username = args_text(args, "username");
    auto_image_archive struct image_archive *archive = NULL;
    if (choose_source(args, &image, &file, err) < 0 ||
        (file && !(archive = image_archive_open(file, err))))
        return -1;
    json_auto_t *recipe = call_pack(
        err, "{ss* sO* ss* ss* sb}", "fromImage", image, "fromArchive",
        archive ? image_archive_describe(archive) : NULL, "startCmd", args_text(args, "start-cmd"),
        "readyCmd", args_text(args, "ready-cmd"), "force", args_flag(args, "no-cache"));
    if (!recipe || (username && add_login(username, recipe, err) < 0))
        return -1;

    auto_client struct client *client = dial_when_ready(args, err);
    json_auto_t *made = client ? request_build(client, args, err) : NULL;
    struct build build = {client, call_text(made, "templateID"), call_text(made, "buildID")};
    if (!made || (archive && image_archive_each_layer(archive, upload_layer, &build, err) < 0))
        return -1;

    char path[256];
    text_format(path, sizeof path, "/v2/templates/%s/builds/%s", build.template_id, build.id);
    if (call_json(client, "POST", path, recipe, NULL, err) < 0)
        return -1;
    notice("building %s, which goes on even if this command is stopped", args->operands[0]);
    return follow(&build, err);
}
