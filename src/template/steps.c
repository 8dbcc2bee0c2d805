#include "template/steps.h"

#include "base/embed.h"
#include "base/text.h"
#include "http/json.h"
#include "sandbox/files.h"
#include "template/upload.h"
#include "template/variables.h"

#include <strings.h>
#include <sys/stat.h>

EMBED(account_script, "account.sh");

/* An empty one counts as absent. */
static const char *argument(const json_t *step, size_t index)
{
    const char *text = json_string_value(json_array_get(json_object_get(step, "args"), index));
    return text && *text ? text : NULL;
}

static const char *setting(const json_t *config, const char *name)
{
    return json_string_value(json_object_get(config, name));
}

/* Appends an argument with its variables expanded, as a Dockerfile has them in all but RUN. */
static int expand(const json_t *step, size_t index, const json_t *config, struct buf *out,
                  struct error *err)
{
    variables_expand(argument(step, index) ? argument(step, index) : "", config, out);
    return buf_check(out, "an argument", err);
}

static int run(struct builder *builder, const void *step, json_t *config, struct error *err)
{
    int64_t pid;
    struct process_end end;
    json_auto_t *args = process_shell_args(argument(step, 0));
    auto_operation struct operation op = builder_operation(builder, argument(step, 1));

    /* Clients know these words. */
    if (process_start(&op, &(struct process_spec){.program = PROCESS_SHELL, .args = args}, &pid,
                      err) < 0)
        error_prefix(err, "command failed%s",
                     err->kind == ERROR_UNKNOWN_USER ? ": unauthenticated" : "");
    else if (process_finish(&op, &builder->output, &end, err) == 0 &&
             process_check_end(&end, err) == 0)
        return 0;
    return error_wrap(err, "failed to run command '%.300s'", argument(step, 0));
}

/* `out` takes PATH_MAX bytes. `otherwise` is what it is relative to with no working directory. */
static int place(const json_t *config, const char *path, const char *otherwise, char *out,
                 struct error *err)
{
    const char *workdir = setting(config, "workdir");
    bool is_whole = path[0] == '/' || path[0] == '~';
    if (text_format(out, PATH_MAX, "%s%s%s",
                    is_whole  ? ""
                    : workdir ? workdir
                              : otherwise,
                    is_whole ? "" : "/", path))
        return 0;
    return error_set(err, ERROR_INVALID, "the path is too long");
}

/* The client has put in the archive only what matches a pattern, so it remains to find the
 * directory in which that starts. */
static void cut_at_pattern(char *source)
{
    char *wildcard = strpbrk(source, "*?[{");
    while (wildcard && wildcard > source && wildcard[-1] != '/')
        wildcard--;
    if (wildcard)
        *wildcard = '\0';
}

static int copy(struct builder *builder, const void *step, json_t *config, struct error *err)
{
    char source[PATH_MAX], destination[PATH_MAX];
    text_format(source, sizeof source, "%s", argument(step, 0));
    cut_at_pattern(source);
    auto_buf struct buf path = BUF(PATH_MAX), owner = BUF(KIB);
    if (expand(step, 1, config, &path, err) < 0 || expand(step, 2, config, &owner, err) < 0)
        return -1;
    const char *mode = argument(step, 3);
    const struct file_copy wanted = {source, destination, owner.len > 0 ? owner.data : NULL,
                                     mode ? strtol(mode, NULL, 8) & ALLPERMS : -1};

    auto_file_source struct file_source archive = file_source_new(-1);
    auto_operation struct operation op = builder_operation(builder, NULL);
    if (place(config, buf_str(&path), "~", destination, err) < 0 ||
        (archive.fd =
             upload_open(&builder->template, setting(step, "filesHash"), &(int64_t){0}, err)) < 0 ||
        files_unpack_copy(&op, &wanted, &archive.source, err) < 0)
        return error_wrap(err, "failed to copy '%.200s'", argument(step, 0));
    return 0;
}

static int set_variables(struct builder *builder, const void *step, json_t *config,
                         struct error *err)
{
    const json_t *args = json_object_get(step, "args");
    json_auto_t *changes = json_object();
    for (size_t i = 0; i < json_array_size(args); i += 2) {
        auto_buf struct buf value = BUF(128 * KIB);
        if (expand(step, i + 1, config, &value, err) < 0)
            return -1;
        json_object_set_new(changes, json_string_value(json_array_get(args, i)),
                            json_text(buf_str(&value)));
    }
    return variables_set(config, changes, err);
}

int step_set_workdir(struct builder *builder, const char *path, json_t *config, struct error *err)
{
    char whole[PATH_MAX];
    struct file_entry entry;
    auto_operation struct operation op = builder_operation(builder, NULL);
    if (place(config, path, "", whole, err) < 0 ||
        (files_make_dir(&op, whole, &entry, err) < 0 &&
         (err->kind != ERROR_EXISTS || files_stat(&op, whole, &entry, err) < 0)))
        return error_wrap(err, "failed to set the working directory");
    return json_object_set_new(config, "workdir", json_text(entry.path)) < 0 ? error_no_memory(err)
                                                                             : 0;
}

static int set_workdir(struct builder *builder, const void *step, json_t *config, struct error *err)
{
    auto_buf struct buf path = BUF(PATH_MAX);
    return expand(step, 0, config, &path, err) < 0
               ? -1
               : step_set_workdir(builder, buf_str(&path), config, err);
}

int step_set_user(struct builder *builder, const char *name, json_t *config, struct error *err)
{
    auto_buf struct buf said = BUF(KIB);
    if (builder_run_script(builder, account_script, name, &said, err) < 0)
        return error_wrap(err, "failed to make the user %s", name);

    int64_t uid, gid;
    char *rest = said.data;
    const char *found = strsep(&rest, ":"), *user = strsep(&rest, ":"),
               *group = strsep(&rest, "\n");
    if (!group || !text_to_int(user, 0, UINT16_MAX, &uid) ||
        !text_to_int(group, 0, UINT16_MAX, &gid))
        return error_set(err, ERROR_INVALID, "the ids of the user %s are not from 0 to 65535",
                         name);
    return json_object_update_new(config, json_pack("{so sI sI}", "user", json_text(found), "uid",
                                                    uid, "gid", gid)) < 0
               ? error_no_memory(err)
               : 0;
}

/* The group of USER:GROUP is left to the account. */
static int set_user(struct builder *builder, const void *step, json_t *config, struct error *err)
{
    char name[34];
    auto_buf struct buf given = BUF(KIB);
    if (expand(step, 0, config, &given, err) < 0)
        return -1;
    text_format(name, sizeof name, "%.*s", (int)strcspn(buf_str(&given), ":"), buf_str(&given));
    if (!text_made_of(name, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-.", 32) || strchr("-.", name[0]))
        return error_set(err, ERROR_INVALID, "\"%s\" cannot be the name of a user", name);
    return step_set_user(builder, name, config, err);
}

static const struct kind {
    const char *type;
    size_t required; /* arguments */
    step_work *work;
} kinds[] = {
    {"RUN", 1, run},           {"COPY", 2, copy},
    {"ENV", 1, set_variables}, {"WORKDIR", 1, set_workdir},
    {"USER", 1, set_user},
};

static const struct kind *kind_of(const json_t *step)
{
    for (size_t i = 0; setting(step, "type") && i < COUNT(kinds); i++)
        if (strcasecmp(setting(step, "type"), kinds[i].type) == 0)
            return &kinds[i];
    return NULL;
}

int step_check(const json_t *step, struct error *err)
{
    json_t *args = NULL;
    const struct kind *kind = kind_of(step);
    if (!kind)
        return error_set(err, ERROR_INVALID,
                         "its \"type\" must be RUN, COPY, ENV, WORKDIR or USER");
    if (member_strings(step, "args", JSON_ARRAY, &args, err) < 0 ||
        member_bool(step, "force", &(bool){false}, err) < 0)
        return -1;
    for (size_t i = 0; i < kind->required; i++)
        if (!argument(step, i))
            return error_set(err, ERROR_INVALID, "%s lacks its argument number %zu", kind->type,
                             i + 1);

    if (kind->work == set_variables && json_array_size(args) % 2)
        return error_set(err, ERROR_INVALID, "ENV takes names and values, in pairs");
    if (kind->work == copy && argument(step, 3) && !text_made_of(argument(step, 3), "01234567", 5))
        return error_set(err, ERROR_INVALID, "COPY's mode must be in octal, as 0755 is");
    return kind->work == copy ? upload_check_hash(setting(step, "filesHash"), err) : 0;
}

int step_take(struct builder *builder, const json_t *step, size_t step_count, struct error *err)
{
    const struct kind *kind = kind_of(step);
    const json_t *args = json_object_get(step, "args");
    auto_buf struct buf title = BUF(2 * KIB);
    buf_printf(&title, "[%s/%zu] %s", builder->step, step_count, kind->type);
    for (size_t i = 0; i < json_array_size(args); i += kind->work == set_variables ? 2 : 1)
        if (argument(step, i) && i < kind->required + (kind->work == set_variables ? 20 : 0))
            buf_printf(&title, " %.500s", argument(step, i));

    /* A hash names files only within its template, in the cache as among the uploads. */
    json_auto_t *identity = json_pack("[soo*s*]", kind->type, json_deep_copy(args),
                                      json_deep_copy(json_object_get(step, "filesHash")),
                                      kind->work == copy ? builder->template.id : NULL);
    return builder_take_step(builder,
                             &(struct step){buf_str(&title), identity,
                                            json_is_true(json_object_get(step, "force")),
                                            kind->work, step},
                             err);
}
