/* The folder in which a sandbox has its skills. */
#pragma once

#include "sandbox/sandbox.h"
#include "wire/skills.h"

/* Makes SKILLS_FOLDER read-only, to root in the sandbox too, or writable again. Either can be
 * repeated. A sandbox that starts with SKILLS_MARK in that folder has it read-only at once. */
int sandbox_protect_skills(struct sandbox *box, bool read_only, struct error *err);
