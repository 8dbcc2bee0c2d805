/* The remote registry of skills, if the operator has named one. For this folder.
 *
 * Nothing that it says is kept: what it shows depends on who asks, so each caller asks afresh. */
#pragma once

#include "tools/tool.h"

/* Checks the settings. */
int skill_registry_prepare(struct error *err);

bool skill_registry_exists(void);

/* Appends {cid, name, description} for its first skills, or those that match `query` if that is
 * not NULL. Returns 1 if it has more. */
int skill_registry_list(const struct call *call, const char *query, json_t *skills,
                        struct error *err);

int skill_registry_get(const struct call *call, const char *cid, struct buf *archive,
                       struct error *err);
