/* Making the containers, hardened and labelled. Each needs its porch first. */
#pragma once

#include "base/text.h"
#include "sandbox/profiles/docker/folders.h"

#define CONTAINER_OWN "/.hutch"
#define CONTAINER_HOME "/home/" DEFAULT_USER

int container_create(const struct sandbox_info *info, const struct lending *lending,
                     const char *runtime, struct error *err);

/* A container's mounts and its user are fixed when it is made. Fails if they will no longer do. */
int container_check_lending(const char *id, const struct lending *lending, struct error *err);

/* So is its runtime. ERROR_INVALID if that is not `runtime`. */
int container_check_runtime(const char *id, const char *runtime, struct error *err);

/* One that shares the network namespace of the sandbox `id`, and runs only the guest's own code. */
int container_create_captor(const char *id, const char *captor_id, struct error *err);

/* Kills it first. One that is missing is no error. */
int container_remove(const char *id, struct error *err);

/* Lists this state directory's containers, as Docker describes them, in an object by their ids. */
json_t *container_list(struct error *err);
