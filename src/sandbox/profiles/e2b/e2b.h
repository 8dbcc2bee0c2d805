/* The e2b profile, whose sandboxes are made by another service that speaks E2B's API. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdint.h>

#include "base/error.h"

struct e2b_settings {
    char api_url[300]; /* empty if the profile is off */
    char sandbox_url[300];
    char domain[256];
    char api_key[KIB];
    char api_key_file[PATH_MAX];
    char api_key_env[128];
    json_t *tenants;   /* their names; NULL is the default tenant */
    int64_t timeout_s; /* how long the service lets one run unless it is renewed */
};

/* Checks the settings, which must last for good. It reads the key and the guest, so call it before
 * giving up root or starting any program. It contacts nothing. */
int e2b_prepare(const struct e2b_settings *settings, bool has_network, struct error *err);

/* Adds the profile if the settings name a service. Call it after the default has been added. */
void e2b_offer(void);
