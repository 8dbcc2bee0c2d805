#include "sandbox/persist.h"

#include "base/random.h"
#include "base/text.h"

#define ID_RANDOM_LEN 20
#define TOKEN_LEN 32

static const char *const state_names[] = {[SANDBOX_RUNNING] = "running"};

/* Takes both objects. */
static struct sandbox *assemble(const char *id, int64_t tenant, json_t *settings, json_t *secrets,
                                struct error *err)
{
    auto_sandbox struct sandbox *box = malloc(sizeof *box);
    if (!box) {
        json_decref(settings);
        json_decref(secrets);
        (void)error_no_memory(err);
        return NULL;
    }
    *box = (struct sandbox){
        .info.spec.tenant = tenant,
        .settings = settings,
        .secrets = secrets,
        .references = 1,
        .changing = PTHREAD_MUTEX_INITIALIZER,
        .exit_fd = -1,
    };
    text_format(box->info.id, sizeof box->info.id, "%s", id);

    int internet_access;
    struct sandbox_spec *spec = &box->info.spec;
    if (json_unpack(settings, "{ss ss ss s{sI sI sI sI} so sb}", "profile", &spec->profile,
                    "template", &spec->template_name, "layer", &spec->layer, "limits", "cpus",
                    &spec->limits.cpus, "memory_mb", &spec->limits.memory_mb, "processes",
                    &spec->limits.processes, "disk_mb", &spec->limits.disk_mb, "metadata",
                    &spec->metadata, "internet_access", &internet_access) < 0 ||
        json_unpack(secrets, "{ss so}", "token", &box->info.token, "env", &spec->env) < 0) {
        error_fill(err, ERROR_INTERNAL, "the description of sandbox %s is damaged", id);
        return NULL;
    }
    spec->internet_access = internet_access;
    box->profile = profile_find(spec->profile, err);
    return box->profile ? TAKE(box) : NULL;
}

static json_t *copy_of(const json_t *object)
{
    return object ? json_deep_copy(object) : json_object();
}

struct sandbox *persist_compose(const struct sandbox_spec *spec, struct error *err)
{
    const struct profile *profile = profile_find(spec->profile, err);
    if (!profile)
        return NULL;

    char id[1 + ID_RANDOM_LEN + 1] = "i", token[TOKEN_LEN + 1];
    random_text(id + 1, ID_RANDOM_LEN, TEXT_LOWER TEXT_DIGITS);
    random_text(token, TOKEN_LEN, TEXT_LOWER TEXT_UPPER TEXT_DIGITS);

    const struct sandbox_limits *limits = &spec->limits;
    json_t *settings = json_pack("{ss ss ss s{sI sI sI sI} so sb}", "profile", profile->name,
                                 "template", spec->template_name, "layer", spec->layer, "limits",
                                 "cpus", limits->cpus, "memory_mb", limits->memory_mb, "processes",
                                 limits->processes, "disk_mb", limits->disk_mb, "metadata",
                                 copy_of(spec->metadata), "internet_access", spec->internet_access);
    json_t *secrets = json_pack("{ss so}", "token", token, "env", copy_of(spec->env));
    return assemble(id, spec->tenant, settings, secrets, err);
}

int persist_save(const struct sandbox *box, struct error *err)
{
    auto_free char *settings = json_dumps(box->settings, JSON_COMPACT);
    auto_free char *secrets = json_dumps(box->secrets, JSON_COMPACT);
    if (!settings || !secrets)
        return error_no_memory(err);

    const struct sandbox_row row = {
        .id = box->info.id,
        .tenant = box->info.spec.tenant,
        .state = state_names[SANDBOX_RUNNING],
        .started_ms = box->info.started_ms,
        .deadline_ms = box->status.deadline_ms,
        .settings = settings,
        .secrets = secrets,
    };
    return store_add_sandbox(&row, err);
}

struct sandbox *persist_load(const struct sandbox_row *row, struct error *err)
{
    struct sandbox *box = assemble(row->id, row->tenant, json_loads(row->settings, 0, NULL),
                                   json_loads(row->secrets, 0, NULL), err);
    if (box) {
        box->info.started_ms = row->started_ms;
        box->status = (struct sandbox_status){SANDBOX_RUNNING, row->deadline_ms};
    }
    return box;
}
