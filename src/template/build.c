#include "template/build.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/ration.h"
#include "base/text.h"
#include "base/thread.h"
#include "http/json.h"
#include "store/snapshots.h"
#include "template/builtin.h"
#include "template/recipe.h"
#include "template/upload.h"

#define TAGS_MAX 50
#define TURN_POLL_MS 100
#define SWEEP_EVERY_MS 60000

struct job {
    struct builder builder;
    struct share place;
    LIST_ENTRY(job) link;
};

static struct build_caps caps;
static struct ration turns = {.none_left = "", .none_yours = ""};
static struct ration places = {
    .for_all = 512,
    .for_one = 64,
    .none_left = "the server has too many builds waiting: try again shortly",
    .none_yours = "this tenant has too many builds waiting: let some finish",
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, job) jobs = LIST_HEAD_INITIALIZER(jobs);

static void *sweep(void *unused)
{
    for (;; clock_sleep_ms(SWEEP_EVERY_MS)) {
        struct error err;
        if (images_sweep(0, false, &err) < 0)
            log_warning("removing old images: %s", err.message);
        uploads_sweep();
    }
    return NULL;
}

int builds_start(const struct build_caps *given, struct error *err)
{
    caps = *given;
    turns.for_one = caps.at_once;
    turns.for_all = 4 * caps.at_once;
    if (store_abandon_builds(err) < 0 || uploads_prepare(caps.uploads_mb, err) < 0)
        return -1;
    return thread_start(sweep, NULL, err);
}

json_t *build_read_tags(const json_t *tags, const char *name, struct error *err)
{
    json_auto_t *checked = json_array();
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i)), *rest = text_after(tag, name);
        tag = rest && *rest == ':' ? rest + 1 : tag;
        if (i == TAGS_MAX || !text_made_of(tag, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-.", 128)) {
            error_fill(err, ERROR_INVALID,
                       "there can be %d tags, each of up to 128 letters, digits and \"_-.\"",
                       TAGS_MAX);
            return NULL;
        }
        if (template_check_tag(tag, err) < 0)
            return NULL;
        json_array_append_new(checked, json_string(tag));
    }
    return TAKE(checked);
}

static int refuse_snapshot(const struct snapshot_row *row, void *context, struct error *err)
{
    return error_set(err, ERROR_EXISTS, "%s is the name of a snapshot: choose another", row->name);
}

static int check_name(int64_t tenant, const char *name, struct error *err)
{
    const char *slash = strchr(name, '/');
    if (!text_made_of(name, TEXT_LOWER TEXT_DIGITS "_-/", 100) ||
        (slash && (slash == name || !slash[1] || strchr(slash + 1, '/'))))
        return error_set(err, ERROR_INVALID,
                         "a template's name is up to 100 lower-case letters, digits, '_' and '-', "
                         "and may end with a tag, as in my-app:v1.2");
    if (builtin_named(name))
        return error_set(err, ERROR_INVALID,
                         "%s is the name of a built-in template: choose another", name);
    return store_each_snapshot(&(struct snapshot_query){.tenant = tenant, .name = name},
                               refuse_snapshot, NULL, err);
}

static json_t *gather_tags(const struct build_request *request, const char *name, struct error *err)
{
    const char *colon = strchr(request->name, ':');
    json_auto_t *tags = request->tags ? json_copy(request->tags) : json_array();
    if (colon || json_array_size(tags) == 0)
        json_array_insert_new(tags, 0, json_string(colon ? colon + 1 : DEFAULT_TAG));
    return build_read_tags(tags, name, err);
}

int build_request(const struct build_request *request, struct template_row *template,
                  struct build_record *record, struct error *err)
{
    *template = (struct template_row){.id = "t", .tenant = request->tenant};
    random_text(template->id + 1, 20, TEXT_LOWER TEXT_DIGITS);
    text_format(template->name, sizeof template->name, "%.*s", (int)strcspn(request->name, ":"),
                request->name);
    json_auto_t *tags = check_name(request->tenant, template->name, err) < 0
                            ? NULL
                            : gather_tags(request, template->name, err);
    if (!tags)
        return -1;

    random_uuid(record->id);
    const struct sandbox_limits *limits = &request->limits;
    record->settings =
        json_pack("{sI sI sI sI sO}", "cpus", limits->cpus, "memory_mb", limits->memory_mb,
                  "processes", limits->processes, "disk_mb", limits->disk_mb, "tags", tags);
    auto_free char *settings = json_dumps(record->settings, JSON_COMPACT);
    if (!settings)
        return error_no_memory(err);
    return store_ensure_template(template, err) < 0
               ? -1
               : store_add_build(template->id, record->id, settings, err);
}

/* `failure` is NULL after a success. */
static int record_end(struct builder *builder, const struct error *failure, struct error *err)
{
    build_log_finish(&builder->log);
    builder_log(builder, failure ? "error" : "info", "%s",
                failure ? failure->message : "the template is ready");
    if (failure)
        json_object_set_new(
            builder->settings, "reason",
            json_pack("{so ss}", "message", json_text(failure->message), "step", builder->step));
    auto_free char *settings = json_dumps(builder->settings, JSON_COMPACT);
    auto_free char *tags = json_dumps(json_object_get(builder->settings, "tags"), JSON_COMPACT);
    if (!settings || !tags)
        return error_no_memory(err);
    return store_end_build(builder->id, settings, failure ? NULL : tags, err);
}

static int build_in_turn(struct builder *builder, struct error *err)
{
    auto_share struct share turn = {.ration = &turns, .owner = builder->template.tenant};
    for (bool said = false; share_resize(&turn, 1, err) < 0 && !builder->is_canceled; said = true) {
        if (!said)
            builder_log(builder, "info", "waiting for other builds to finish");
        clock_sleep_ms(TURN_POLL_MS);
    }
    builder->deadline = clock_steady_ms() + caps.timeout_s * 1000;
    if (recipe_follow(builder, err) == 0)
        return 0;
    if (clock_steady_ms() >= builder->deadline)
        return error_set(err, ERROR_TIMEOUT, "the build took longer than %jd s (builds.timeout_s)",
                         (intmax_t)caps.timeout_s);
    return -1;
}

static void dismiss(struct job *job)
{
    {
        HOLD(&lock);
        LIST_REMOVE(job, link);
    }
    share_return(&job->place);
    builder_free(&job->builder);
    free(job);
}

static void *run(void *argument)
{
    struct job *job = argument;
    struct builder *builder = &job->builder;
    struct error failure, err;
    int result = build_in_turn(builder, &failure);
    builder_end_sandbox(builder);
    if ((result < 0 || record_end(builder, NULL, &failure) < 0) &&
        record_end(builder, &failure, &err) < 0)
        log_warning("noting that a build has failed: %s", err.message);
    (void)images_sweep(builder->template.tenant, false, &err);
    dismiss(job);
    return NULL;
}

int build_start(const struct template_row *template, const struct build_record *record,
                json_t *recipe, struct error *err)
{
    if (recipe_check(recipe, err) < 0)
        return -1;
    struct job *job = malloc(sizeof *job);
    if (!job)
        return error_no_memory(err);
    *job = (struct job){.builder = {.template = *template,
                                    .settings = json_deep_copy(record->settings),
                                    .recipe = json_deep_copy(recipe),
                                    .step = "base",
                                    .lock = PTHREAD_MUTEX_INITIALIZER},
                        .place = {.ration = &places, .owner = template->tenant}};
    memcpy(job->builder.id, record->id, sizeof record->id);
    job->builder.log = BUILD_LOG(job->builder.id, job->builder.step);
    {
        HOLD(&lock);
        LIST_INSERT_HEAD(&jobs, job, link);
    }

    if (!job->builder.settings || !job->builder.recipe) {
        (void)error_no_memory(err);
    } else if (share_resize(&job->place, 1, err) == 0 && store_begin_build(record->id, err) >= 0) {
        if (thread_start(run, job, err) == 0)
            return 0;
        (void)record_end(&job->builder, err, &(struct error){0});
    }
    dismiss(job);
    return -1;
}

void builds_cancel(const char *template_id)
{
    HOLD(&lock);
    struct job *job;
    LIST_FOREACH (job, &jobs, link)
        if (text_equal(job->builder.template.id, template_id))
            builder_cancel(&job->builder);
}
