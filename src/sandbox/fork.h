/* New sandboxes that start with a running one's files, settings, variables, policy and mounts. */
#pragma once

#include "sandbox/sandbox.h"

#define FORKS_MAX 100

struct fork_result {
    struct sandbox *box; /* for the caller to release; or NULL, and the reason follows */
    struct error error;
};

/* All are copies of one moment, and each succeeds or fails by itself. */
int sandbox_fork(struct sandbox *source, const char *maker, int64_t lifetime_s,
                 struct fork_result *results, size_t count, struct error *err);
