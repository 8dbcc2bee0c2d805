/* What sandboxes use over time. One is sampled only while something is happening in it, or when
 * asked, so that idle ones cost nothing. Samples are kept in memory, the last 720 of each. */
#pragma once

#include "sandbox/sandbox.h"

struct sample {
    int64_t at_ms;
    double cpu_percent; /* of all its CPUs, since the sample before */
    int64_t memory_bytes;
    int64_t cache_bytes;
    int64_t disk_bytes;
};

/* A copy of them all, oldest first, for the caller to free. */
struct sample *metrics_read(struct sandbox *box, size_t *count, struct error *err);

/* The last that was taken, if any was. This measures nothing, so it is cheap. */
bool metrics_latest(const struct sandbox *box, struct sample *sample);

/* The rest is for this folder. A gauge is under registry_lock. */
struct gauge {
    struct sample *samples;
    size_t count;
    int64_t cpu_us; /* when it was last read */
    int64_t read_ms;
    bool stirred; /* since then */
};

/* Its thread also ends sandboxes that are over a limit on disk that their
 * profile cannot enforce. */
int metrics_start(struct error *err);
