#include "template/template.h"

#include "base/text.h"
#include "sandbox/mount.h"
#include "sandbox/permit.h"
#include "sandbox/profile.h"
#include "template/build.h"
#include "template/builtin.h"

#define USUAL_ID 1000

void build_record_free(struct build_record *record)
{
    json_decref(TAKE(record->settings));
}

void origin_free(struct origin *origin)
{
    snapshot_free(&origin->snapshot);
    build_record_free(&origin->build);
    image_free(&origin->image);
}

int build_record_load(const struct build_row *row, void *context, struct error *err)
{
    struct build_record *record = context;
    build_record_free(record);
    *record = (struct build_record){.created_ms = row->created_ms,
                                    .updated_ms = row->updated_ms,
                                    .settings = json_loads(row->settings, 0, NULL)};
    text_format(record->id, sizeof record->id, "%s", row->id);
    text_format(record->status, sizeof record->status, "%s", row->status);
    text_format(record->image, sizeof record->image, "%s", row->image);
    return record->settings ? 0 : error_no_memory(err);
}

int template_find_build(const struct template_row *template, const char *which,
                        struct build_record *record, struct error *err)
{
    build_record_free(record);
    if (store_each_build(&(struct build_query){template->id, which, .limit = 1}, build_record_load,
                         record, err) < 0)
        return -1;
    return record->settings ? 0
                            : error_set(err, ERROR_NOT_FOUND, "template '%s' has no build '%s'",
                                        template->name, which ? which : "at all");
}

static int find_named(int64_t tenant, const char *reference, struct template_row *template,
                      struct error *err)
{
    char name[TEMPLATE_NAME_SIZE + 1];
    text_format(name, sizeof name, "%.*s", (int)strcspn(reference, ":"), reference);
    return store_find_template(tenant, name, template, err);
}

static int add_tag(const struct tag_row *row, void *context, struct error *err)
{
    struct buf *list = context;
    buf_printf(list, "%s%s", list->len ? ", " : "", row->tag);
    return 0;
}

static int refuse_tag(const struct template_row *template, const char *reference, const char *tag,
                      struct error *err)
{
    auto_buf struct buf tags = BUF(sizeof err->message);
    if (store_each_tag(template->id, add_tag, &tags, err) < 0)
        return -1;
    if (tags.len == 0)
        return error_set(err, ERROR_NOT_FOUND,
                         "template '%s' not found: no build of it has succeeded yet", reference);
    return error_set(err, ERROR_NOT_FOUND, "template '%s' not found: it has no tag '%s', only %s",
                     reference, tag, tags.data);
}

int template_resolve(int64_t tenant, const char *reference, struct origin *origin,
                     struct error *err)
{
    const char *colon = strchr(reference, ':'), *tag = colon ? colon + 1 : DEFAULT_TAG;
    if (find_named(tenant, reference, &origin->template, err) < 0)
        return -1;
    int found = template_find_build(&origin->template, tag, &origin->build, err);
    if (found == 0 && text_equal(origin->build.status, "ready"))
        found = image_find(tenant, origin->build.image, NULL, &origin->image, err);
    if (found > 0 || (found < 0 && err->kind != ERROR_NOT_FOUND))
        return MIN(found, 0);
    return refuse_tag(&origin->template, reference, tag, err);
}

static int64_t number_or(const json_t *object, const char *name, int64_t absent)
{
    const json_t *value = json_object_get(object, name);
    return value ? json_integer_value(value) : absent;
}

void template_apply_config(const json_t *config, struct sandbox_spec *spec)
{
    spec->layer = json_string_value(json_object_get(config, "layer"));
    spec->env = json_object_get(config, "env");
    spec->user = json_string_value(json_object_get(config, "user"));
    spec->uid = number_or(config, "uid", USUAL_ID);
    spec->gid = number_or(config, "gid", USUAL_ID);
    spec->workdir = json_string_value(json_object_get(config, "workdir"));
}

static void apply_build(const struct origin *origin, struct sandbox_spec *spec)
{
    const json_t *settings = origin->build.settings;
    template_apply_config(origin->image.config, spec);
    spec->template_name = origin->template.id;
    spec->alias = origin->template.name;
    spec->image = origin->image.id;
    spec->limits.cpus = number_or(settings, "cpus", spec->limits.cpus);
    spec->limits.memory_mb = number_or(settings, "memory_mb", spec->limits.memory_mb);
    spec->limits.disk_mb = number_or(settings, "disk_mb", spec->limits.disk_mb);
    spec->start_command = json_string_value(json_object_get(settings, "start_command"));
    spec->ready_command = json_string_value(json_object_get(settings, "ready_command"));
}

/* Mounts are not part of a snapshot, and so neither is a working directory in one. */
static void apply_snapshot(const struct snapshot *snapshot, struct sandbox_spec *spec)
{
    const struct sandbox_spec *taken = &snapshot->spec;
    spec->template_name = spec->source_disk = snapshot->id;
    spec->root_template = spec_root_template(taken);
    spec->profile = taken->profile;
    spec->layer = taken->layer;
    spec->image = taken->image;
    spec->limits = taken->limits;
    spec->env = taken->env;
    spec->user = taken->user;
    spec->uid = taken->uid;
    spec->gid = taken->gid;
    spec->workdir = mounts_have_folder(taken->mounts) ? NULL : taken->workdir;
    spec->start_command = taken->start_command;
    spec->ready_command = taken->ready_command;
}

int template_apply(const char *reference, struct sandbox_spec *spec, struct origin *origin,
                   struct error *err)
{
    spec->uid = spec->gid = USUAL_ID;
    const struct profile *profile = profile_find(spec->profile, err);
    if (!profile)
        return -1;
    if (profile->apply_template) {
        /* It would take the name for that of something else, and fail for the wrong reason. */
        bool is_ours = !builtin_named(reference) &&
                       template_resolve(spec->tenant, reference, origin, err) == 0;
        return profile_require(profile, is_ours ? FEATURE_TEMPLATES : 0, err) < 0
                   ? -1
                   : profile->apply_template(reference, spec, err);
    }

    struct builtin *builtin = builtin_named(reference);
    if (builtin)
        return builtin_apply(builtin, spec, err);

    if (template_resolve(spec->tenant, reference, origin, err) == 0) {
        apply_build(origin, spec);
        return 0;
    }
    if (origin->template.id[0] || err->kind != ERROR_NOT_FOUND)
        return -1;
    if (snapshot_find(spec->tenant, reference, &origin->snapshot, err) == 0) {
        apply_snapshot(&origin->snapshot, spec);
        return 0;
    }
    if (err->kind == ERROR_NOT_FOUND)
        error_fill(err, ERROR_NOT_FOUND,
                   "template '%s' not found: there are '" BASE_TEMPLATE "', '" INTERPRETER_TEMPLATE
                   "', and your own templates and snapshots",
                   reference);
    return -1;
}

int template_check_tag(const char *tag, struct error *err)
{
    if (strlen(tag) != 36 || !text_made_of(tag, TEXT_DIGITS "abcdef-", 36) || tag[8] != '-')
        return 0;
    return error_set(err, ERROR_INVALID, "the tag %s has the form of a build's id: choose another",
                     tag);
}

int template_check_snapshot_name(int64_t tenant, const char *name, struct error *err)
{
    struct template_row template;
    const char *colon = strchr(name, ':');
    if (colon && template_check_tag(colon + 1, err) < 0)
        return -1;
    if (builtin_named(name))
        return error_set(err, ERROR_INVALID,
                         "%s is the name of a built-in template: choose another", name);
    if (find_named(tenant, name, &template, err) == 0)
        return error_set(err, ERROR_EXISTS, "%s is the name of a template: choose another",
                         template.name);
    return err->kind == ERROR_NOT_FOUND ? 0 : -1;
}

static bool is_made_from(const struct sandbox_info *info, struct sandbox_status status,
                         const void *template_id)
{
    return text_equal(info->spec.template_name, template_id);
}

/* A sandbox that slips in meanwhile is not harmed: it keeps its image, as a snapshot does. */
int template_delete(const struct template_row *template, struct error *err)
{
    auto_sandbox_list struct sandbox_list users = {0};
    const struct sandbox_search search = {
        .tenant = template->tenant, .limit = 1, .wants = is_made_from, .context = template->id};
    if (sandbox_search(&search, &users, err) < 0)
        return -1;
    if (users.count > 0 && spec_is_hidden(&sandbox_info(users.items[0])->spec))
        return error_set(err, ERROR_INVALID,
                         "a sandbox of the operator's uses the template %s: kill it first",
                         template->name);
    if (users.count > 0)
        return error_set(err, ERROR_INVALID, "the sandbox %s uses the template %s: kill it first",
                         sandbox_info(users.items[0])->id, template->name);

    if (store_delete_template(template->id, err) < 0)
        return -1;
    builds_cancel(template->id);
    return images_sweep(template->tenant, false, err);
}
