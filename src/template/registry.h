/* Pulling an image by the OCI distribution protocol. All of it is checked against its digests. */
#pragma once

#include "base/source.h"

#include <jansson.h>

struct image_name {
    char host[300]; /* perhaps with a port */
    char repository[256];
    char version[136]; /* a tag or a digest */
};

/* As Docker reads one: python:3.12, registry.example.com:5000/team/app@sha256:... */
int registry_read_name(const char *text, struct image_name *name, struct error *err);

/* Both may be NULL. They must outlast the registry. */
struct registry_login {
    const char *username;
    const char *password;
};

struct registry;

struct registry *registry_open(int64_t tenant, const char *image, struct registry_login login,
                               int64_t deadline, struct error *err);
void registry_close(struct registry *registry);
DEFINE_RELEASE(release_registry, struct registry *, registry_close)
#define auto_registry AUTO(release_registry)

/* The one for this machine, if there are several. */
json_t *registry_read_manifest(struct registry *registry, struct error *err);

/* The source lasts until the next call. It fails at its end if the contents were not the right
 * ones. */
struct source *registry_open_blob(struct registry *registry, const json_t *descriptor,
                                  struct error *err);

json_t *registry_read_json_blob(struct registry *registry, const json_t *descriptor,
                                struct error *err);

/* For an image's config, or the platform of a manifest. */
int registry_check_platform(const json_t *platform, struct error *err);
