#include "api/e2b/describe.h"

#include "base/clock.h"

/* SDKs decide from this which features they may use. */
#define ENVD_VERSION "0.6.13"

static json_t *identify(const struct sandbox_info *info)
{
    return json_pack("{ss ss ss ss ss}", "sandboxID", info->id, "templateID",
                     info->spec.template_name, "alias", info->spec.template_name, "clientID",
                     "hutch", "envdVersion", ENVD_VERSION);
}

/* Takes both. */
static json_t *merge(json_t *object, json_t *more)
{
    json_auto_t *merged = object;
    return json_object_update_new(merged, more) < 0 ? NULL : TAKE(merged);
}

json_t *describe_for_connecting(const struct sandbox *box)
{
    const struct sandbox_info *info = sandbox_info(box);
    return merge(identify(info), json_pack("{ss}", "envdAccessToken", info->token));
}

json_t *describe_for_listing(const struct sandbox *box)
{
    const struct sandbox_info *info = sandbox_info(box);
    const struct sandbox_limits *limits = &info->spec.limits;
    return merge(identify(info), json_pack("{ss ss sI sI sI ss so s[] sn sn}", "startedAt",
                                           clock_format(info->started_ms).text, "endAt",
                                           clock_format(sandbox_status(box).deadline_ms).text,
                                           "cpuCount", limits->cpus, "memoryMB", limits->memory_mb,
                                           "diskSizeMB", limits->disk_mb, "state", "running",
                                           "metadata", json_deep_copy(info->spec.metadata),
                                           "volumeMounts", "pausedRetentionSeconds", "expiresAt"));
}

json_t *describe_in_detail(const struct sandbox *box)
{
    const struct sandbox_info *info = sandbox_info(box);
    return merge(describe_for_listing(box),
                 json_pack("{ss sb s{ss sb}}", "envdAccessToken", info->token,
                           "allowInternetAccess", info->spec.internet_access, "lifecycle",
                           "onTimeout", "kill", "autoResume", false));
}
