/* The operator's settings: defaults, then the YAML file, then the command line. */
#pragma once

#include <limits.h>

#include "api/api.h"
#include "sandbox/profiles/docker/docker.h"
#include "sandbox/profiles/e2b/e2b.h"
#include "template/build.h"
#include "tools/settings.h"
#include "tools/upstream/upstream.h"

#define DEFAULT_LISTEN "127.0.0.1:7749"
#define MAX_SANDBOXES 8192

struct settings {
    char listen[300];
    char state[PATH_MAX];
    char public_url[300];
    char user[64]; /* empty if it is not set */
    char tls_chain[PATH_MAX];
    char tls_key[PATH_MAX];
    int64_t log_format;
    int64_t storage_driver;
    int64_t pool_gb; /* 0 leaves the choice to the warden */
    int64_t reserve_mb;
    int64_t on_demand_idle_s;
    int64_t network_enabled;
    json_t *allow_private;
    char proxy[KIB];
    char ca_certificates[PATH_MAX];
    json_t *mount_roots; /* NULL if it is not set */
    struct docker_settings docker;
    struct e2b_settings e2b;
    int64_t local_enabled;
    char local_user[64];
    struct build_caps builds;
    struct tools_settings tools;
    struct upstream_settings upstream;
    struct api_settings api;
    struct admission_caps admission; /* its counts are 0 until the limit on open files is known */
};

/* `path` may be NULL, for the defaults alone. */
int settings_load(const char *path, struct settings *settings, struct error *err);
