/* Decides whether there is room for more, for this folder. */
#pragma once

#include "base/ration.h"
#include "sandbox/sandbox.h"

enum need {
    NEED_DISK,      /* as every sandbox and snapshot does */
    NEED_PROCESSES, /* as one does that is running or frozen */
    NEED_KEEPER,    /* instead of those, for one that serves a volume */
    NEED_COUNT,
};

/* What has been granted for one need: a place among the number allowed, and a
 * size. Starts zeroed. */
struct grant {
    struct share place;
    struct share size;
};

void admission_prepare(const struct admission_caps *caps);

int admission_request(struct grant *grant, enum need need, const struct sandbox_spec *spec,
                      struct error *err);

/* For what exists already. */
void admission_impose(struct grant *grant, enum need need, const struct sandbox_spec *spec);

void admission_return(struct grant *grant);

/* For a grant that was not kept, as a snapshot's is not. */
void admission_refund(enum need need, const struct sandbox_spec *spec);
