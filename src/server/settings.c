#include "server/settings.h"

#include <inttypes.h>
#include <libgen.h>
#include <pwd.h>

#include "auth/did.h"
#include "base/home.h"
#include "base/text.h"
#include "egress/guard.h"
#include "egress/tunnel.h"
#include "server/yaml.h"
#include "wire/warden.h"

#define TEXT(name, member)                                                                         \
    {                                                                                              \
        name, SETTING_TEXT, &settings->member, .max = sizeof settings->member                      \
    }
#define NUMBER(name, member, least, most)                                                          \
    {                                                                                              \
        name, SETTING_NUMBER, &settings->member, .min = (least), .max = (most)                     \
    }
#define CHOICE(name, member, ...)                                                                  \
    {                                                                                              \
        name, SETTING_CHOICE, &settings->member, .choices = (const char *const[])                  \
        {                                                                                          \
            __VA_ARGS__, NULL                                                                      \
        }                                                                                          \
    }

#define LIST(name, member, taker)                                                                  \
    {                                                                                              \
        name, SETTING_LIST, &settings->member, .take = (taker)                                     \
    }

#define MAX_CPUS 4096
#define MAX_MB ((int64_t)1 << 30)
#define MAX_LIFETIME_S ((int64_t)10 * 366 * 24 * 3600)

static int check_root(json_t *root, struct error *err)
{
    return json_is_string(root) && json_string_value(root)[0] == '/'
               ? 0
               : error_set(err, ERROR_INVALID, "each entry must be the absolute path of a folder");
}

static int check_tenant(json_t *name, struct error *err)
{
    return json_is_string(name)
               ? 0
               : error_set(err, ERROR_INVALID, "each entry must be the name of a tenant");
}

static int check_trusted(json_t *item, struct error *err)
{
    const char *did = json_string_value(item);
    if (!did || !did_is_valid(did) ||
        !(text_after(did, "did:key:") || text_after(did, "did:web:") ||
          text_after(did, "did:ixo:")))
        return error_set(err, ERROR_INVALID,
                         "each entry must be a did:key, a did:web or a did:ixo");
    if (text_after(did, "did:key:") && did_read_key(did, &(struct did_keys){0}, err) < 0)
        return error_wrap(err, "%s", did);
    return 0;
}

static int check_origin(json_t *origin, struct error *err)
{
    const char *host =
        json_string_length(origin) > 0 ? strstr(json_string_value(origin) + 1, "://") : NULL;
    const char *port = host ? strrchr(host + 1, ':') : NULL;
    return host && host[3] && !strpbrk(host + 3, "/*") &&
                   !(port && text_equal(port, host[-1] == 's' ? ":443" : ":80"))
               ? 0
               : error_set(err, ERROR_INVALID,
                           "each entry must be like https://app.example.com, as a browser sends "
                           "it: with no path, * or default port");
}

static int read_file(const char *path, struct settings *settings, struct error *err)
{
    const struct setting table[] = {
        TEXT("listen", listen),
        TEXT("state", state),
        TEXT("public_url", public_url),
        TEXT("user", user),
        TEXT("domain", api.domain),
        TEXT("tls.certificate", tls_chain),
        TEXT("tls.key", tls_key),
        CHOICE("log.format", log_format, "text", "json"),
        CHOICE("log.requests", api.logged_requests, "failed", "all", "none"),
        LIST("metrics.tenants", api.metrics_tenants, check_tenant),
        CHOICE("storage.driver", storage_driver, "auto", "btrfs", "directory"),
        NUMBER("storage.pool_gb", pool_gb, 1, MAX_MB / 1024),
        NUMBER("storage.reserve_mb", reserve_mb, 0, MAX_MB),
        CHOICE("network.enabled", network_enabled, "false", "true"),
        LIST("network.allow_private", allow_private, guard_open),
        TEXT("network.proxy", proxy),
        TEXT("network.ca_certificates", ca_certificates),
        NUMBER("network.connections", admission.connections, 1, 4096),
        LIST("mounts.roots", mount_roots, check_root),
        TEXT("docker.socket", docker.socket),
        TEXT("docker.group", docker.group),
        TEXT("docker.runtime", docker.runtime),
        LIST("docker.images", docker.images, docker_check_image),
        CHOICE("docker.pull", docker.pull, "false", "true"),
        CHOICE("docker.allow_unpinned", docker.allow_unpinned, "false", "true"),
        TEXT("e2b.api_url", e2b.api_url),
        TEXT("e2b.sandbox_url", e2b.sandbox_url),
        TEXT("e2b.domain", e2b.domain),
        TEXT("e2b.api_key", e2b.api_key),
        TEXT("e2b.api_key_file", e2b.api_key_file),
        TEXT("e2b.api_key_env", e2b.api_key_env),
        LIST("e2b.tenants", e2b.tenants, check_tenant),
        NUMBER("e2b.timeout_s", e2b.timeout_s, 2, 86400),
        CHOICE("local.enabled", local_enabled, "false", "true"),
        TEXT("local.user", local_user),
        LIST("ucan.trusted", api.ucan.trusted, check_trusted),
        NUMBER("ucan.max_tenants", api.ucan.max_tenants, 0, INT32_MAX),
        TEXT("ucan.ixo_indexer", api.ucan.ixo_indexer),
        NUMBER("on_demand.idle_s", on_demand_idle_s, 1, MAX_LIFETIME_S),
        NUMBER("builds.at_once", builds.at_once, 1, 100),
        NUMBER("builds.timeout_s", builds.timeout_s, 1, MAX_LIFETIME_S),
        NUMBER("builds.uploads_mb", builds.uploads_mb, 1, MAX_MB),
        NUMBER("mcp.idle_s", tools.idle_s, 1, MAX_LIFETIME_S),
        NUMBER("mcp.background_s", tools.background_s, 1, MAX_LIFETIME_S),
        LIST("mcp.origins", api.mcp_origins, check_origin),
        TEXT("upstream.file", upstream.file),
        NUMBER("upstream.idle_s", upstream.idle_s, 1, MAX_LIFETIME_S),
        NUMBER("upstream.refresh_s", upstream.refresh_s, 1, MAX_LIFETIME_S),
        NUMBER("js.memory_mb", tools.js.memory_mb, 8, 4096),
        NUMBER("js.timeout_s", tools.js.timeout_s, 1, 86400),
        NUMBER("js.deadline_s", tools.js.deadline_s, 1, 86400),
        NUMBER("js.calls", tools.js.calls, 1, 1000000),
        NUMBER("js.at_once", tools.js.at_once, 2, 4096),
        NUMBER("artifacts.quota_mb", tools.quota_mb, 1, MAX_MB),
        NUMBER("artifacts.file_mb", tools.file_mb, 1, 5120),
        NUMBER("artifacts.history_s", tools.kept_s, 1, MAX_LIFETIME_S),
        TEXT("artifacts.s3.endpoint", tools.s3.endpoint),
        TEXT("artifacts.s3.bucket", tools.s3.bucket),
        TEXT("artifacts.s3.region", tools.s3.region),
        TEXT("artifacts.s3.prefix", tools.s3.prefix),
        TEXT("artifacts.s3.access_key", tools.s3.access_key),
        TEXT("artifacts.s3.secret_key", tools.s3.secret_key),
        TEXT("skills.registry", tools.skills_registry),
        TEXT("skills.network", tools.skills_network),
        NUMBER("defaults.cpus", api.defaults.cpus, 1, MAX_CPUS),
        NUMBER("defaults.memory_mb", api.defaults.memory_mb, MIN_MEMORY_MB, MAX_MB),
        NUMBER("defaults.processes", api.defaults.processes, 8, 1 << 22),
        NUMBER("defaults.disk_mb", api.defaults.disk_mb, MIN_DISK_MB, MAX_MB),
        NUMBER("defaults.volume_mb", api.default_volume_mb, MIN_DISK_MB, MAX_MB),
        NUMBER("defaults.timeout_s", api.default_lifetime_s, 1, MAX_LIFETIME_S),
        NUMBER("caps.cpus", api.caps.cpus, 1, MAX_CPUS),
        NUMBER("caps.memory_mb", api.caps.memory_mb, MIN_MEMORY_MB, MAX_MB),
        NUMBER("caps.disk_mb", api.caps.disk_mb, MIN_DISK_MB, MAX_MB),
        NUMBER("caps.volume_mb", api.max_volume_mb, MIN_DISK_MB, MAX_MB),
        NUMBER("caps.timeout_s", api.max_lifetime_s, 1, MAX_LIFETIME_S),
        NUMBER("spares", admission.spares, 0, 256),
        NUMBER("admission.sandboxes", admission.sandboxes, 1, MAX_SANDBOXES),
        NUMBER("admission.tenant_sandboxes", admission.tenant_sandboxes, 1, MAX_SANDBOXES),
        NUMBER("admission.memory_mb", admission.memory_mb, MIN_MEMORY_MB, MAX_MB),
        NUMBER("admission.free_memory_mb", admission.free_memory_mb, 0, MAX_MB),
        NUMBER("admission.tenant_memory_mb", admission.tenant_memory_mb, MIN_MEMORY_MB, MAX_MB),
        NUMBER("admission.tenant_disks", admission.tenant_disks, 1, INT32_MAX),
        NUMBER("admission.tenant_disk_mb", admission.tenant_disk_mb, MIN_DISK_MB, MAX_MB),
    };
    return yaml_read_settings(path, table, COUNT(table), err);
}

/* Whichever of a default and its cap the operator has not set gives way to the one that is. */
static int reconcile(struct api_settings *api, struct error *err)
{
    const struct {
        const char *name;
        int64_t *value, usual_value;
        int64_t *cap, usual_cap;
    } pairs[] = {
        {"cpus", &api->defaults.cpus, 2, &api->caps.cpus, 8},
        {"memory_mb", &api->defaults.memory_mb, 2048, &api->caps.memory_mb, 8192},
        {"disk_mb", &api->defaults.disk_mb, 10240, &api->caps.disk_mb, 20480},
        {"volume_mb", &api->default_volume_mb, 10240, &api->max_volume_mb, 20480},
        {"timeout_s", &api->default_lifetime_s, 300, &api->max_lifetime_s, 86400},
    };
    for (size_t i = 0; i < COUNT(pairs); i++) {
        if (!*pairs[i].cap)
            *pairs[i].cap = MAX(pairs[i].usual_cap, *pairs[i].value);
        if (!*pairs[i].value)
            *pairs[i].value = MIN(pairs[i].usual_value, *pairs[i].cap);
        if (*pairs[i].value > *pairs[i].cap)
            return error_set(err, ERROR_INVALID, "defaults.%s is above caps.%s, which is %" PRId64,
                             pairs[i].name, pairs[i].name, *pairs[i].cap);
    }
    return 0;
}

static int check_public_url(char *url, struct error *err)
{
    size_t len = strlen(url);
    if (len > 0 && url[len - 1] == '/')
        url[len - 1] = '\0';
    const char *host =
        text_after(url, "https://") ? text_after(url, "https://") : text_after(url, "http://");
    if (len == 0 ||
        (host && text_made_of(host, TEXT_LOWER TEXT_UPPER TEXT_DIGITS ".-:[]", SIZE_MAX)))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "public_url must be like https://hutch.example.com, with no path");
}

static int check_indexer(const struct ucan_settings *ucan, struct error *err)
{
    const char *url = ucan->ixo_indexer;
    if (*url && !text_after(url, "https://") && !text_after(url, "http://"))
        return error_set(err, ERROR_INVALID,
                         "ucan.ixo_indexer must be like https://indexer.example.com/graphql");
    for (size_t i = 0; !*url && i < json_array_size(ucan->trusted); i++)
        if (text_after(json_string_value(json_array_get(ucan->trusted, i)), "did:ixo:"))
            return error_set(err, ERROR_INVALID,
                             "ucan.trusted has a did:ixo, so ucan.ixo_indexer must be set");
    return 0;
}

/* The warden reads these, from another directory. Links stay as they are, for
 * renewals move them. */
static int anchor(char path[PATH_MAX], const char *settings_path, struct error *err)
{
    if (!path[0] || path[0] == '/')
        return 0;
    char copy[PATH_MAX], relative[PATH_MAX];
    text_format(copy, sizeof copy, "%s", settings_path);
    text_format(relative, sizeof relative, "%s", path);
    auto_free char *directory = realpath(dirname(copy), NULL);
    if (!directory || !text_format(path, PATH_MAX, "%s/%s", directory, relative))
        return error_set(err, ERROR_INVALID, "%s cannot be found from here: give its whole path",
                         relative);
    return 0;
}

static int settle_local_user(struct settings *settings, struct error *err)
{
    if (!settings->local_enabled || settings->local_user[0])
        return 0;
    const struct passwd *own = geteuid() == 0 ? NULL : getpwuid(geteuid());
    if (own && text_format(settings->local_user, sizeof settings->local_user, "%s", own->pw_name))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "local.enabled needs local.user, the account that its commands are to run as");
}

static int check(struct settings *settings, const char *path, struct error *err)
{
    const char *domain = settings->api.domain;
    if (*domain && (strchr(".-:", *domain) ||
                    !text_made_of(domain, TEXT_LOWER TEXT_UPPER TEXT_DIGITS ".-:", SIZE_MAX)))
        return error_set(err, ERROR_INVALID,
                         "domain must be a bare name such as sandboxes.example.com, with a port if "
                         "that is not 443");
    if (!settings->tls_chain[0] != !settings->tls_key[0])
        return error_set(err, ERROR_INVALID, "tls needs both a certificate and a key");
    settings->api.behind_proxy = settings->public_url[0] && !settings->tls_chain[0];
    if (anchor(settings->tls_chain, path, err) < 0 || anchor(settings->tls_key, path, err) < 0 ||
        anchor(settings->ca_certificates, path, err) < 0 ||
        anchor(settings->e2b.api_key_file, path, err) < 0 ||
        anchor(settings->upstream.file, path, err) < 0 ||
        (settings->proxy[0] && tunnel_check_url(settings->proxy, err) < 0))
        return -1;
    settings->api.ucan.proxy = settings->upstream.proxy = settings->proxy;
    if (check_indexer(&settings->api.ucan, err) < 0 || settle_local_user(settings, err) < 0 ||
        docker_check_settings(&settings->docker, err) < 0)
        return -1;
    if (settings->pool_gb && settings->storage_driver == STORAGE_DIRECTORY)
        return error_set(err, ERROR_INVALID,
                         "storage.pool_gb is set, but the directory driver has no pool");
    return check_public_url(settings->public_url, err) < 0 ? -1 : reconcile(&settings->api, err);
}

int settings_load(const char *path, struct settings *settings, struct error *err)
{
    *settings = (struct settings){
        .listen = DEFAULT_LISTEN,
        .storage_driver = STORAGE_AUTO,
        .reserve_mb = 512,
        .on_demand_idle_s = 600,
        .network_enabled = true,
        .tools = {.idle_s = 300,
                  .background_s = 14400,
                  .quota_mb = 10240,
                  .file_mb = 1024,
                  .kept_s = 604800,
                  .js = {.memory_mb = 64,
                         .timeout_s = 300,
                         .deadline_s = 900,
                         .calls = 1000,
                         .at_once = 64},
                  .skills_network = "mainnet"},
        .e2b.timeout_s = 120,
        .upstream = {.idle_s = 300, .refresh_s = 300},
        .builds = {.at_once = 4, .timeout_s = 3600, .uploads_mb = 10240},
        .api.defaults.processes = 1024,
        .api.ucan.max_tenants = 1000,
        .admission = {.memory_mb = INT64_MAX,
                      .free_memory_mb = 256,
                      .tenant_memory_mb = INT64_MAX,
                      .tenant_disks = 10000,
                      .tenant_disk_mb = INT64_MAX,
                      .connections = 256,
                      .spares = 32},
    };
    text_format(settings->state, sizeof settings->state, "%s", home_state_directory());
    if (path && read_file(path, settings, err) < 0)
        return -1;
    if (check(settings, path, err) < 0)
        return error_wrap(err, "%s", path);
    settings->tools.limits = settings->api.defaults;
    settings->tools.max_lifetime_s = settings->api.max_lifetime_s;
    return 0;
}
