#include "js/world.h"

#include "base/random.h"

#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

static uint64_t state, mirror;
static int64_t staged_ms;

/* The zone's file is read now or never. */
void world_prepare(void)
{
    setenv("TZ", "UTC0", true);
    tzset();
}

void world_renew(void)
{
    random_bytes(&state, sizeof state);
}

/* SplitMix64. */
double world_random(void)
{
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)((bits ^ bits >> 31 ^ mirror) >> 11) * 0x1p-53;
}

void world_stage(int64_t now_ms, uint64_t seed, bool mirrored)
{
    staged_ms = now_ms;
    state = seed;
    mirror = mirrored ? UINT64_MAX : 0;
}

/* The linker sends QuickJS's calls here, so this is behind Date in all its forms. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __real_gettimeofday(struct timeval *now, void *zone);
int __wrap_gettimeofday(struct timeval *now, void *zone);

int __wrap_gettimeofday(struct timeval *now, void *zone)
{
    if (!staged_ms)
        return __real_gettimeofday(now, zone);
    staged_ms++;
    *now = (struct timeval){staged_ms / 1000, staged_ms % 1000 * 1000};
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
