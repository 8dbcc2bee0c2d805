#include "sandbox/profiles/docker/container.h"

#include "http/json.h"
#include "sandbox/profiles/docker/engine.h"
#include "sandbox/profiles/docker/home.h"
#include "wire/capture.h"
#include "wire/porch.h"

#define INSTANCE_LABEL "hutch.instance"
#define ID_LABEL "hutch.sandbox"
#define LENDING_LABEL "hutch.folders"
#define CPU_PERIOD_US 100000
#define HOSTNAME "sandbox"

/* What every container has. Nothing that the image names is run: neither its entry point nor its
 * health check. */
static json_t *describe(const char *id, const char *image, const char *runtime, bool plain_modes)
{
    json_t *mounts = json_pack("[oo]",
                               docker_bind(json_sprintf("%s/guest", docker_home()),
                                           json_string(CONTAINER_OWN "/guest"), true),
                               docker_bind(json_sprintf("%s/porches/%s", docker_home(), id),
                                           json_string(PORCH_PATH), false));
    json_t *host = json_pack("{so ss s[s] s[s] ss sb s{ss}}", "Mounts", mounts, "Runtime", runtime,
                             "CapDrop", "ALL", "SecurityOpt", "no-new-privileges", "IpcMode",
                             "none", "Init", false, "LogConfig", "Type", "none");
    return json_pack("{ss s[s] s[sss] ss ss s{s[s]} s{ss ss} so}", "Image", image, "Entrypoint",
                     CONTAINER_OWN "/guest", "Cmd", "--plain", "--porch",
                     plain_modes ? "--plain-modes=1" : "--plain-modes=0", "WorkingDir", "/",
                     "StopSignal", "SIGKILL", "Healthcheck", "Test", "NONE", "Labels",
                     INSTANCE_LABEL, docker_instance(), ID_LABEL, id, "HostConfig", host);
}

/* Takes ownership of both. */
static int create(const char *id, json_t *common, json_t *particular, struct error *err)
{
    json_auto_t *body = common, *more = particular;
    if (json_object_update_recursive(body, more) < 0)
        return error_no_memory(err);
    return engine_call("POST", body, err, "/containers/create?name=%s", docker_name(id).text);
}

static json_t *summarize(const struct lending *lending)
{
    auto_free char *mounts = json_dumps(lending->mounts, JSON_COMPACT);
    return mounts ? json_sprintf("%jd %s", (intmax_t)lending->uid, mounts) : NULL;
}

/* There is no limit on nproc, which counts a user's processes over the whole host: one sandbox
 * could use up every other's. A limit of exactly 1 on core dumps also keeps them from the host's
 * collector. */
static json_t *describe_limits(const struct sandbox_limits *limits)
{
    const json_int_t memory = limits->memory_mb * (json_int_t)MIB;
    return json_pack("{sI sI si sI sI s[{ss si si}{ss si si}] s{ss}}", "Memory", memory,
                     "MemorySwap", memory, "CpuPeriod", CPU_PERIOD_US, "CpuQuota",
                     limits->cpus * CPU_PERIOD_US, "PidsLimit", limits->processes, "Ulimits",
                     "Name", "nofile", "Soft", 1024, "Hard", 2048, "Name", "core", "Soft", 1,
                     "Hard", 1, "Tmpfs", "/tmp", "rw,exec,nosuid,nodev,size=64m,mode=1777");
}

int container_create(const struct sandbox_info *info, const struct lending *lending,
                     const char *runtime, struct error *err)
{
    json_auto_t *common = describe(info->id, info->spec.layer, runtime, lending->writes_to_host);
    json_auto_t *host =
        json_pack("{ss s[s] s[s] s[s] s[s]}", "NetworkMode", "none", "Dns", CAPTURE_RESOLVER_TEXT,
                  "DnsSearch", ".", "DnsOptions", "ndots:1", "ExtraHosts", HOSTNAME ":127.0.1.1");
    if (json_object_update_new(host, describe_limits(&info->spec.limits)) < 0 ||
        json_array_extend(engine_member(common, "HostConfig", "Mounts"), lending->mounts) < 0)
        return error_no_memory(err);

    json_t *user = json_sprintf("%jd:%jd", (intmax_t)lending->uid, (intmax_t)lending->gid);
    return create(info->id, TAKE(common),
                  json_pack("{so ss s[s] s{so} sO}", "User", user, "Hostname", HOSTNAME, "Env",
                            "HOME=" CONTAINER_HOME, "Labels", LENDING_LABEL, summarize(lending),
                            "HostConfig", host),
                  err);
}

int container_check_lending(const char *id, const struct lending *lending, struct error *err)
{
    json_auto_t *container = engine_get(err, "/containers/%s/json", docker_name(id).text);
    json_auto_t *wanted = summarize(lending);
    if (!container)
        return -1;
    if (json_equal(wanted,
                   json_object_get(engine_member(container, "Config", "Labels"), LENDING_LABEL)))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "one of its folders has a new owner, or a repository that is not as it was, "
                     "and Docker cannot change a container's mounts: kill it and create another");
}

int container_check_runtime(const char *id, const char *runtime, struct error *err)
{
    json_auto_t *container = engine_get(err, "/containers/%s/json", docker_name(id).text);
    if (!container)
        return -1;
    const char *own = member_text(json_object_get(container, "HostConfig"), "Runtime");
    if (text_equal(own, runtime))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "its container is run by %s, docker.runtime is now %s, and Docker cannot "
                     "change that: kill it and create another",
                     own, runtime);
}

int container_create_captor(const char *id, const char *captor_id, struct error *err)
{
    json_auto_t *sandbox = engine_get(err, "/containers/%s/json", docker_name(id).text);
    if (!sandbox)
        return -1;
    const char *runtime = member_text(json_object_get(sandbox, "HostConfig"), "Runtime");
    return create(captor_id, describe(captor_id, member_text(sandbox, "Image"), runtime, false),
                  json_pack("{ss s{so s[ss] sb sb}}", "User", "0:0", "HostConfig", "NetworkMode",
                            json_sprintf("container:%s", member_text(sandbox, "Id")), "CapAdd",
                            "NET_ADMIN", "NET_RAW", "ReadonlyRootfs", true, "AutoRemove", true),
                  err);
}

int container_remove(const char *id, struct error *err)
{
    const struct container_name name = docker_name(id);
    int result = engine_call("DELETE", NULL, err, "/containers/%s?force=1&v=1", name.text);
    if (result < 0 && err->kind == ERROR_EXISTS) /* Docker is at it already */
        result = engine_call("POST", NULL, err, "/containers/%s/wait?condition=removed", name.text);
    if (result < 0 && err->kind != ERROR_NOT_FOUND)
        return -1;
    docker_porch_forget(id);
    return 0;
}

/* A label is not enough: `docker commit` puts it on an image, and so on a stranger's containers. */
static bool is_ours(const json_t *container, const char *id)
{
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(container, "Names"), i, name)
        if (json_string_length(name) > 0 && text_made_of(id, TEXT_LOWER TEXT_DIGITS "-", 40) &&
            text_equal(json_string_value(name) + 1, docker_name(id).text))
            return true;
    return false;
}

json_t *container_list(struct error *err)
{
    char filters[128];
    auto_buf struct buf query = BUF(KIB);
    text_format(filters, sizeof filters, "{\"label\":[\"" INSTANCE_LABEL "=%s\"]}",
                docker_instance());
    text_percent_encode(&query, filters);
    json_auto_t *listed = engine_get(err, "/containers/json?all=1&filters=%s", buf_str(&query));
    json_auto_t *ours = listed ? json_object() : NULL;

    size_t i;
    json_t *container;
    json_array_foreach (listed, i, container) {
        const char *id = member_text(json_object_get(container, "Labels"), ID_LABEL);
        if (is_ours(container, id) && json_object_set(ours, id, container) < 0) {
            (void)error_no_memory(err);
            return NULL;
        }
    }
    return TAKE(ours);
}
