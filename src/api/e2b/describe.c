#include "api/e2b/describe.h"

#include "api/e2b/mounts.h"
#include "sandbox/network.h"
#include "sandbox/profile.h"

#include "base/clock.h"

static json_t *identify(const char *id, const struct sandbox_spec *spec)
{
    return json_pack("{ss ss ss ss ss}", "sandboxID", id, "templateID", spec->template_name,
                     "alias", spec->alias ? spec->alias : spec->template_name, "clientID", "hutch",
                     "envdVersion", ENVD_VERSION);
}

/* Takes both. */
static json_t *merge(json_t *object, json_t *more)
{
    json_auto_t *merged = object;
    return json_object_update_new(merged, more) < 0 ? NULL : TAKE(merged);
}

static json_t *summarise(const char *id, const struct sandbox_spec *spec, const char *state,
                         int64_t started_ms, int64_t end_ms)
{
    const struct sandbox_limits *limits = &spec->limits;
    return merge(merge(identify(id, spec), mounts_describe(spec->mounts)),
                 json_pack("{ss ss sI sI sI ss so ss sb}", "startedAt",
                           clock_format(started_ms).text, "endAt", clock_format(end_ms).text,
                           "cpuCount", limits->cpus, "memoryMB", limits->memory_mb, "diskSizeMB",
                           limits->disk_mb, "state", state, "metadata",
                           json_deep_copy(spec->metadata), "profile", spec->profile, "isolated",
                           !profile_lacks_isolation(spec->profile)));
}

json_t *describe_for_connecting(const struct sandbox *box)
{
    const struct sandbox_info *info = sandbox_info(box);
    return merge(identify(info->id, &info->spec),
                 json_pack("{ss ss}", "envdAccessToken", info->token, "trafficAccessToken",
                           info->traffic_token));
}

json_t *describe_for_listing(const struct sandbox *box)
{
    const struct sandbox_info *info = sandbox_info(box);
    const struct sandbox_status status = sandbox_status(box);
    bool paused = state_is_paused(status.state);
    int64_t end_ms = paused                            ? status.paused_ms
                     : status.state == SANDBOX_RUNNING ? status.deadline_ms
                                                       : clock_now_ms();
    return merge(
        summarise(info->id, &info->spec, paused ? "paused" : "running", info->started_ms, end_ms),
        json_pack("{so? ss? ss*}", "pausedRetentionSeconds",
                  status.retention_s ? json_integer(status.retention_s) : NULL, "expiresAt",
                  paused && status.retention_s ? clock_format(status.deadline_ms).text : NULL,
                  "pauseMode",
                  !paused                          ? NULL
                  : status.state == SANDBOX_FROZEN ? "full"
                                                   : "filesystem"));
}

json_t *describe_in_detail(const struct sandbox *box, bool for_controller)
{
    const struct sandbox_info *info = sandbox_info(box);
    const struct sandbox_spec *spec = &info->spec;
    auto_policy struct policy *policy = sandbox_policy(box);
    json_t *network = merge(policy_describe(policy),
                            json_pack("{sb ss*}", "allowPublicTraffic", !spec->private_traffic,
                                      "maskRequestHost", spec->host_mask));
    const struct profile *profile = profile_find(spec->profile, &(struct error){0});
    bool has_access = !json_is_false(json_object_get(network, "allow_internet_access"));
    json_object_del(network, "allow_internet_access");
    if (!for_controller) {
        json_object_del(network, "rules");
        json_object_del(network, "egressProxy");
    }
    return merge(describe_for_listing(box),
                 json_pack("{ss* sb s{ss sb} so sb}", "envdAccessToken",
                           for_controller ? info->token : NULL, "allowInternetAccess", has_access,
                           "lifecycle", "onTimeout",
                           spec->at_deadline == SANDBOX_ENDED ? "kill" : "pause", "autoResume",
                           spec->wakes_on_traffic, "network", network, "canChangeUser",
                           profile && profile->features & FEATURE_USERS));
}

json_t *describe_for_grantee(const struct sandbox *box, const struct pass *pass)
{
    return merge(describe_for_listing(box),
                 json_pack("{ss ss s[]}", "envdAccessToken", pass->token, "trafficAccessToken",
                           pass->traffic_token, "volumeMounts"));
}

json_t *describe_ended(const struct ending *ending, const struct sandbox_spec *spec)
{
    return merge(summarise(ending->id, spec, "ended", ending->started_ms, ending->ended_ms),
                 json_pack("{ss}", "reason", ending->reason));
}
