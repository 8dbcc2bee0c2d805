/* The skills in a sandbox: SKILLS_FOLDER has a folder for each, by its name, and a link to that by
 * its cid. The link is made last, so one that is there means the whole skill is.
 *
 * `op` acts as root. Only one of these calls may run on a sandbox at a time. */
#pragma once

#include "sandbox/operation.h"
#include "tools/capsule.h"

/* Returns 1 and the skill's name if the sandbox has it, or 0. */
int skill_folder_find(struct operation *op, const char *cid, char name[SKILL_NAME_MAX + 1],
                      struct error *err);

/* `tar` is a capsule's. It replaces any other of the same name. */
int skill_folder_install(struct operation *op, const char *cid, const char *name,
                         struct source *tar, struct error *err);

/* Appends the absolute path of each of its files, and returns 1 if they would pass `room` bytes. */
int skill_folder_list(struct operation *op, const char *name, size_t room, json_t *paths,
                      struct error *err);
