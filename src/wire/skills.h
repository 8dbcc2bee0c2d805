/* Where a sandbox has its skills: the gateway fills the folder, and the warden protects it. */
#pragma once

#define SKILLS_FOLDER "/workspace/skills"

/* An entry there, which tells it from a folder that merely has the same name. */
#define SKILLS_MARK ".read-only"
