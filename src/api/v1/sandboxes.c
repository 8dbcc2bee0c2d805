/* Every sandbox in one reply, for a table: of one tenant or, for the operator, of all. It asks
 * nothing of the sandboxes themselves, so it is cheap enough to poll. */
#include "api/services.h"
#include "base/text.h"
#include "sandbox/journal.h"
#include "sandbox/metrics.h"
#include "sandbox/permit.h"
#include "sandbox/profile.h"

#define METADATA_SHOWN 512 /* bytes of each, which could otherwise have 64 KiB */

struct listing {
    struct request *req;
    const char *id;     /* or NULL for all */
    struct buf tenants; /* a struct tenant for each that is listed, in the order of their ids */
};

static void add_tenant(const struct tenant *tenant, void *tenants)
{
    buf_add(tenants, tenant, sizeof *tenant);
}

static int compare_tenant(const void *id, const void *tenant)
{
    int64_t a = *(const int64_t *)id, b = ((const struct tenant *)tenant)->id;
    return (a > b) - (a < b);
}

/* NULL for one that has been made or erased during this request. */
static const struct tenant *find_tenant(const struct listing *listing, int64_t id)
{
    return bsearch(&id, buf_str(&listing->tenants), listing->tenants.len / sizeof(struct tenant),
                   sizeof(struct tenant), compare_tenant);
}

static json_t *excerpt_metadata(const struct listing *listing, json_t *metadata)
{
    json_t *shown = json_object(), *value;
    size_t room = listing->id ? SIZE_MAX : METADATA_SHOWN;
    const char *name;
    json_object_foreach (metadata, name, value) {
        size_t size = strlen(name) + json_string_length(value) + strlen("\"\":\"\",");
        if (size > room)
            continue;
        room -= size;
        json_object_set_new(shown, name, json_deep_copy(value));
    }
    return shown;
}

/* Takes `more`. */
static int add(const struct listing *listing, const char *id, const struct sandbox_spec *spec,
               const struct tenant *tenant, json_t *more, struct error *err)
{
    const struct api_settings *settings = listing->req->settings;
    json_auto_t *rest = more;
    json_auto_t *item = json_pack(
        "{ss ss ss ss ss? so sI sI sI sI}", "id", id, "tenant", tenant->name, "template",
        spec->alias ? spec->alias : spec->template_name, "profile", spec->profile, "workspace",
        json_string_value(json_object_get(spec->workspace, "key")), "metadata",
        excerpt_metadata(listing, spec->metadata), "cpus", spec->limits.cpus, "memory_mb",
        spec->limits.memory_mb, "disk_mb", spec->limits.disk_mb, "timeout_s",
        MIN(MAX(spec->lifetime_s, settings->default_lifetime_s), settings->max_lifetime_s));
    return json_object_update(item, rest) < 0 ? error_no_memory(err)
                                              : reply_add_item(listing->req, TAKE(item), err);
}

static int add_ended(const struct ending *ending, const struct sandbox_spec *spec, void *listing,
                     struct error *err)
{
    const struct tenant *tenant = find_tenant(listing, ending->tenant);
    if (!tenant)
        return 0;
    return add(listing, ending->id, spec, tenant,
               json_pack("{ss ss ss ss sn s[]}", "state", "ended", "started_at",
                         clock_format(ending->started_ms).text, "ends_at",
                         clock_format(ending->ended_ms).text, "reason", ending->reason, "usage",
                         "actions"),
               err);
}

/* What this key could do to it now. */
static json_t *describe_actions(const struct key *key, const struct sandbox *box,
                                const struct tenant *tenant, enum sandbox_state state)
{
    struct error ignored;
    const struct profile *profile = profile_find(sandbox_info(box)->spec.profile, &ignored);
    unsigned features = profile ? profile->features : 0;
    bool controls = permit_control(key, box, &ignored) == 0, uses = controls && !tenant->blocked;
    bool runs = uses && state == SANDBOX_RUNNING;
    return json_pack("[s* s* s* s* s* s*]", runs ? "attach" : NULL,
                     runs && features & FEATURE_PAUSE ? "pause" : NULL,
                     runs && features & FEATURE_STOP ? "stop" : NULL,
                     uses && !runs ? "resume" : NULL,
                     runs && features & FEATURE_COPY && key_holds(key, TO_FORK) ? "fork" : NULL,
                     controls ? "kill" : NULL);
}

static json_t *describe_usage(const struct sandbox *box, enum sandbox_state state)
{
    struct sample last;
    if (!metrics_latest(box, &last))
        return json_null();
    return json_pack("{sf sI sI}", "cpu_percent", state == SANDBOX_RUNNING ? last.cpu_percent : 0,
                     "memory_bytes", state == SANDBOX_STOPPED ? 0 : last.memory_bytes, "disk_bytes",
                     last.disk_bytes);
}

static int add_live(const struct listing *listing, const struct sandbox *box, struct error *err)
{
    const struct sandbox_info *info = sandbox_info(box);
    const struct sandbox_status status = sandbox_status(box);
    const struct tenant *tenant = find_tenant(listing, info->spec.tenant);
    if (!tenant || status.state == SANDBOX_ENDED)
        return 0;
    const char *state = status.state == SANDBOX_FROZEN    ? "paused"
                        : status.state == SANDBOX_STOPPED ? "stopped"
                                                          : "running";
    return add(listing, info->id, &info->spec, tenant,
               json_pack("{ss ss ss? sn so so}", "state", state, "started_at",
                         clock_format(info->started_ms).text, "ends_at",
                         status.deadline_ms == NEVER ? NULL : clock_format(status.deadline_ms).text,
                         "reason", "usage", describe_usage(box, status.state), "actions",
                         describe_actions(&listing->req->key, box, tenant, status.state)),
               err);
}

static bool wants(const struct sandbox_info *info, struct sandbox_status status,
                  const void *context)
{
    const struct listing *listing = context;
    return (!listing->id || text_equal(listing->id, info->id)) &&
           permit_sight(&listing->req->key, &info->spec);
}

static int add_all_live(struct listing *listing, int64_t tenant, struct error *err)
{
    const struct sandbox_search search = {tenant, .limit = SIZE_MAX, .wants = wants,
                                          .context = listing};
    auto_sandbox_list struct sandbox_list found = {0};
    int result = sandbox_search(&search, &found, err);
    for (size_t i = 0; i < found.count && result == 0; i++)
        result = add_live(listing, found.items[i], err);
    return result;
}

static int read_flag(const struct request *req, const char *name, bool *flag, struct error *err)
{
    const char *text = request_query(req, name);
    *flag = text && text_equal(text, "true");
    return !text || *flag || text_equal(text, "false")
               ? 0
               : error_set(err, ERROR_INVALID, "%s must be true or false", name);
}

static int add_all(struct listing *listing, struct error *err)
{
    struct request *req = listing->req;
    bool of_all, ended;
    if (read_flag(req, "all_tenants", &of_all, err) < 0 || read_flag(req, "ended", &ended, err) < 0)
        return -1;
    if (of_all && !req->key.is_operator)
        return error_set(err, ERROR_FORBIDDEN,
                         "all_tenants takes the operator's key (`hutch env --operator` prints it), "
                         "with no Hutch-Tenant");
    if (store_each_tenant(of_all ? NULL : req->key.tenant_name, add_tenant, &listing->tenants,
                          err) < 0 ||
        buf_check(&listing->tenants, "the list of tenants", err) < 0)
        return -1;

    int64_t tenant = of_all ? ANY_TENANT : req->tenant;
    return ended ? journal_each_ended(&req->key, tenant, listing->id, add_ended, listing, err)
                 : add_all_live(listing, tenant, err);
}

static int list(struct request *req, struct error *err)
{
    struct listing listing = {req, request_query(req, "id"), BUF(64 * MIB)};
    reply_begin_array(req, NULL);
    int result = add_all(&listing, err);
    buf_free(&listing.tenants);
    return result < 0 ? -1 : reply_end_array(req, 200);
}

static const struct route routes[] = {
    {"GET", "/v1/sandboxes", NEEDS_KEY, TO_READ, list},
    {0},
};

const struct service v1_sandboxes_service = {routes, refuse_plainly};
