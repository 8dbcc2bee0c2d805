/* The folders of the host's that a container is to have. The warden judges them, as it does for the
 * native profile. Docker cannot map ids, so the container runs as their owner. */
#pragma once

#include "sandbox/sandbox.h"
#include "wire/frame.h"

struct lending {
    json_t *mounts; /* as Docker takes them */
    int64_t uid;
    int64_t gid;
    bool writes_to_host;
};

/* Call this before root is given up. */
void docker_folders_prepare(const char *socket);

void lending_free(struct lending *lending);

/* Adds to `greeting`, a PORCH_SERVE, what the guest must find mounted. */
int docker_folders_plan(const struct sandbox_spec *spec, struct frame_writer greeting,
                        struct lending *lending, struct error *err);

/* Takes ownership of both paths. */
json_t *docker_bind(json_t *source, json_t *target, bool read_only);
