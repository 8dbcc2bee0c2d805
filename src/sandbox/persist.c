#include "sandbox/persist.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/random.h"
#include "base/text.h"
#include "egress/policy.h"

#define ID_RANDOM_LEN 20
#define TOKEN_LEN 32

static const char *const state_names[] = {
    [SANDBOX_RUNNING] = "running",
    [SANDBOX_FROZEN] = "frozen",
    [SANDBOX_STOPPED] = "stopped",
    [SANDBOX_ENDED] = "ended",
};

static enum sandbox_state state_named(const char *name)
{
    enum sandbox_state state = SANDBOX_RUNNING;
    while (state < SANDBOX_ENDED && !text_equal(state_names[state], name))
        state++;
    return state;
}

void persist_make_id(char letter, char *out)
{
    out[0] = letter;
    random_text(out + 1, ID_RANDOM_LEN, TEXT_LOWER TEXT_DIGITS);
}

static json_t *copy_of(const json_t *object)
{
    return object ? json_deep_copy(object) : json_object();
}

static json_t *write_settings(const struct sandbox_spec *spec, const char *profile)
{
    const struct sandbox_limits *limits = &spec->limits;
    return json_pack(
        "{ss ss ss s{sI sI sI sI} so so sI ss sb sb ss* ss* ss* ss* ss* ss* ss* sI sI so* ss* ss*}",
        "profile", profile, "template", spec->template_name, "layer", spec->layer, "limits", "cpus",
        limits->cpus, "memory_mb", limits->memory_mb, "processes", limits->processes, "disk_mb",
        limits->disk_mb, "metadata", copy_of(spec->metadata), "mounts",
        spec->mounts ? json_deep_copy(spec->mounts) : json_array(), "lifetime_s", spec->lifetime_s,
        "at_deadline", state_names[spec->at_deadline], "wakes_on_traffic", spec->wakes_on_traffic,
        "private_traffic", spec->private_traffic, "host_mask", spec->host_mask, "image",
        spec->image, "user", spec->user, "workdir", spec->workdir, "start_command",
        spec->start_command, "ready_command", spec->ready_command, "alias", spec->alias, "uid",
        spec->uid, "gid", spec->gid, "workspace", json_deep_copy(spec->workspace), "root_template",
        spec->root_template, "maker", spec->maker);
}

int persist_read_settings(json_t *settings, struct sandbox_spec *spec, struct error *err)
{
    struct sandbox_limits *limits = &spec->limits;
    const char *at_deadline = state_names[SANDBOX_ENDED];
    int wakes = false, is_private = false;
    if (json_unpack(settings,
                    "{ss ss ss s{sI sI sI sI} so s?o s?I s?s s?b s?b s?s s?s s?s s?s s?s s?s s?s "
                    "s?I s?I s?o s?s s?s}",
                    "profile", &spec->profile, "template", &spec->template_name, "layer",
                    &spec->layer, "limits", "cpus", &limits->cpus, "memory_mb", &limits->memory_mb,
                    "processes", &limits->processes, "disk_mb", &limits->disk_mb, "metadata",
                    &spec->metadata, "mounts", &spec->mounts, "lifetime_s", &spec->lifetime_s,
                    "at_deadline", &at_deadline, "wakes_on_traffic", &wakes, "private_traffic",
                    &is_private, "host_mask", &spec->host_mask, "image", &spec->image, "user",
                    &spec->user, "workdir", &spec->workdir, "start_command", &spec->start_command,
                    "ready_command", &spec->ready_command, "alias", &spec->alias, "uid", &spec->uid,
                    "gid", &spec->gid, "workspace", &spec->workspace, "root_template",
                    &spec->root_template, "maker", &spec->maker) < 0)
        return error_set(err, ERROR_INTERNAL, "a sandbox's settings are damaged");

    spec->at_deadline = state_named(at_deadline);
    spec->wakes_on_traffic = wakes;
    spec->private_traffic = is_private;
    return 0;
}

static int read_secrets(json_t *secrets, struct sandbox_info *info, struct error *err)
{
    if (json_unpack(secrets, "{ss so s?s}", "token", &info->token, "env", &info->spec.env,
                    "traffic_token", &info->traffic_token) < 0)
        return error_set(err, ERROR_INTERNAL, "a sandbox's secrets are damaged");
    if (!info->traffic_token)
        info->traffic_token = info->token;
    return 0;
}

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
        .info.started_ms = clock_now_ms(),
        .settings = settings,
        .secrets = secrets,
        .references = 1,
        .volume_excess = -1,
        .changing = PTHREAD_MUTEX_INITIALIZER,
        .status = {.state = SANDBOX_STARTING, .deadline_ms = NEVER},
        .exit_fd = -1,
    };
    text_format(box->info.id, sizeof box->info.id, "%s", id);
    if (persist_read_settings(settings, &box->info.spec, err) < 0 ||
        read_secrets(secrets, &box->info, err) < 0 ||
        !(box->profile = profile_find(box->info.spec.profile, err)))
        return NULL;
    return TAKE(box);
}

struct sandbox *persist_compose(const struct sandbox_spec *spec, struct error *err)
{
    const struct profile *profile = profile_find(spec->profile, err);
    if (!profile)
        return NULL;

    char id[SANDBOX_ID_SIZE], tokens[2][TOKEN_LEN + 1];
    persist_make_id(spec->role == ROLE_TENANT ? SANDBOX_LETTER : HELPER_LETTER, id);
    for (size_t i = 0; i < COUNT(tokens); i++)
        random_text(tokens[i], TOKEN_LEN, TEXT_LOWER TEXT_UPPER TEXT_DIGITS);
    json_t *secrets = json_pack("{ss ss so}", "token", tokens[0], "traffic_token", tokens[1], "env",
                                copy_of(spec->env));
    auto_sandbox struct sandbox *box =
        assemble(id, spec->tenant, write_settings(spec, profile->name), secrets, err);
    if (!box ||
        !(box->policy = spec->policy ? policy_retain(spec->policy) : policy_read(NULL, err)))
        return NULL;
    box->info.spec.role = spec->role;
    return TAKE(box);
}

int persist_take_defaults(struct sandbox *box, json_t *defaults, struct error *err)
{
    HOLD(&registry_lock); /* a search may be reading its spec */
    json_t *env = json_object_get(defaults, "env");
    if (env && json_object_update_missing(box->info.spec.env, env) < 0)
        return error_no_memory(err);
    json_object_del(defaults, "env");
    return json_object_update_recursive(box->settings, defaults) < 0
               ? error_no_memory(err)
               : persist_read_settings(box->settings, &box->info.spec, err);
}

static struct sandbox_row row_of(const struct sandbox *box, struct sandbox_status status)
{
    return (struct sandbox_row){
        .id = box->info.id,
        .tenant = box->info.spec.tenant,
        .started_ms = box->info.started_ms,
        .state = state_names[status.state],
        .deadline_ms = status.deadline_ms,
        .paused_ms = status.paused_ms,
        .retention_s = status.retention_s,
    };
}

/* A policy may hold credentials, so it is among the secrets. */
static char *write_secrets(const struct sandbox *box, const struct policy *policy)
{
    json_auto_t *secrets = json_deep_copy(box->secrets);
    return json_object_set_new(secrets, "network", policy_write(policy)) < 0
               ? NULL
               : json_dumps(secrets, JSON_COMPACT);
}

int persist_add(const struct sandbox *box, struct sandbox_status status, struct error *err)
{
    if (box->info.spec.role != ROLE_TENANT)
        return 0;
    auto_free char *settings = json_dumps(box->settings, JSON_COMPACT);
    auto_free char *secrets = write_secrets(box, box->policy);
    if (!settings || !secrets)
        return error_no_memory(err);

    struct sandbox_row row = row_of(box, status);
    row.settings = settings;
    row.secrets = secrets;
    return store_add_sandbox(&row, err);
}

int persist_update(const struct sandbox *box, struct sandbox_status status, bool durably,
                   struct error *err)
{
    const struct sandbox_row row = row_of(box, status);
    return box->info.spec.role == ROLE_TENANT ? store_update_sandbox(&row, durably, err) : 0;
}

int persist_policy(const struct sandbox *box, const struct policy *policy, struct error *err)
{
    auto_free char *secrets = write_secrets(box, policy);
    return secrets ? store_update_sandbox_secrets(box->info.id, secrets, err)
                   : error_no_memory(err);
}

struct sandbox *persist_load(const struct sandbox_row *row, struct error *err)
{
    auto_sandbox struct sandbox *box =
        assemble(row->id, row->tenant, json_loads(row->settings, 0, NULL),
                 json_loads(row->secrets, 0, NULL), err);
    if (!box || !(box->policy = policy_read(json_object_get(box->secrets, "network"), err)))
        return NULL;
    box->info.started_ms = row->started_ms;
    box->status = (struct sandbox_status){state_named(row->state), row->deadline_ms, row->paused_ms,
                                          row->retention_s};
    return TAKE(box);
}
