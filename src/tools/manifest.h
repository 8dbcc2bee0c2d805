/* The YAML with which a SKILL.md opens. */
#pragma once

#include "base/source.h"

#define SKILL_NAME_MAX 64
#define SKILL_DESCRIPTION_MAX 1024 /* characters */

struct manifest {
    char name[SKILL_NAME_MAX + 1];
    char description[4 * SKILL_DESCRIPTION_MAX + 1];
};

/* `text` is the whole file, and `folder` names the one that holds it. Errors name the line. */
int manifest_read(struct span text, const char *folder, struct manifest *manifest,
                  struct error *err);
