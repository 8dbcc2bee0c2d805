#include "sandbox/profiles/docker/daemon.h"

#include <grp.h>
#include <sys/sysinfo.h>

#include "base/text.h"
#include "http/json.h"
#include "sandbox/profiles/docker/engine.h"

#define USUAL_RUNTIME "runc"
#define USUAL_GROUP "docker"
#define OLDEST_VERSION "20.10"
#define TIMEOUT_S 10

const char *daemon_runtime(const struct docker_settings *settings)
{
    return settings->runtime[0] ? settings->runtime : USUAL_RUNTIME;
}

size_t daemon_groups(const struct docker_settings *settings, gid_t groups[1])
{
    const struct group *group = getgrnam(settings->group[0] ? settings->group : USUAL_GROUP);
    if (group)
        groups[0] = group->gr_gid;
    return group != NULL;
}

static bool filters_calls(const json_t *info)
{
    size_t i;
    json_t *option;
    json_array_foreach (json_object_get(info, "SecurityOptions"), i, option)
        if (json_is_string(option) && text_after(json_string_value(option), "name=seccomp"))
            return !strstr(json_string_value(option), "profile=unconfined");
    return false;
}

static const char *missing_limit(const json_t *info)
{
    static const struct {
        const char *member, *subject;
    } limits[] = {{"MemoryLimit", "memory"}, {"CpuCfsQuota", "CPUs"}, {"PidsLimit", "processes"}};
    for (size_t i = 0; i < COUNT(limits); i++)
        if (!json_is_true(json_object_get(info, limits[i].member)))
            return limits[i].subject;
    struct sysinfo host;
    bool has_swap = sysinfo(&host) < 0 || host.totalswap > 0;
    return has_swap && !json_is_true(json_object_get(info, "SwapLimit")) ? "swap" : NULL;
}

static int judge(const json_t *info, const char *runtime, struct error *err)
{
    const char *version = member_text(info, "ServerVersion"), *missing = missing_limit(info);
    if (!version[0])
        return error_set(err, ERROR_UNAVAILABLE, "what answers is not Docker");
    if (strverscmp(version, OLDEST_VERSION) < 0)
        return error_set(err, ERROR_UNSUPPORTED,
                         "Docker is version %.32s, and must be " OLDEST_VERSION " or later",
                         version);
    if (!engine_member(info, "Runtimes", runtime))
        return error_set(err, ERROR_UNSUPPORTED,
                         "Docker has no runtime %s: register it, or change docker.runtime",
                         runtime);
    if (missing)
        return error_set(err, ERROR_UNSUPPORTED,
                         "Docker cannot limit a container's %s: give it that cgroup controller",
                         missing);
    if (!filters_calls(info))
        return error_set(err, ERROR_UNSUPPORTED,
                         "Docker gives containers no seccomp filter: turn its default one on");
    return 0;
}

json_t *daemon_examine(const struct docker_settings *settings, struct error *err)
{
    auto_buf struct buf answer = BUF(MIB);
    if (engine_exchange(&(struct engine_request){.method = "GET", .timeout_s = TIMEOUT_S}, "/info",
                        &answer, err) < 0)
        return NULL;
    json_auto_t *info = json_loadb(buf_str(&answer), answer.len, 0, NULL);
    return judge(info, daemon_runtime(settings), err) < 0 ? NULL : TAKE(info);
}
