/* A capsule is a skill as it travels: a tar, gzipped or not, of one folder that has a SKILL.md. */
#pragma once

#include "tools/manifest.h"

#define CAPSULE_MAX (25 * MIB) /* of files, once unpacked */
#define CAPSULE_ENTRIES_MAX 2000
#define CAPSULE_TAR_MAX (CAPSULE_MAX + 4 * KIB * CAPSULE_ENTRIES_MAX)

struct capsule {
    struct manifest manifest;

    /* The same files, written afresh: they are root's, readable by all, and have no times. Nothing
     * in it leads out of the skill's folder. */
    struct buf tar;
};

#define CAPSULE ((struct capsule){.tar = BUF(CAPSULE_TAR_MAX)})
#define auto_capsule AUTO(capsule_free)

/* `capsule` starts as CAPSULE. */
int capsule_read(struct span archive, struct capsule *capsule, struct error *err);
void capsule_free(struct capsule *capsule);

/* Appends a tar that holds one symbolic link. */
int capsule_write_link(const char *name, const char *target, struct buf *out, struct error *err);
