/* What the operator can do to a whole tenant. Each can be done again if it was cut short. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Its keys stop working, and its sandboxes are paused. Nothing of its is lost. */
int tenant_block(int64_t tenant, struct error *err);

/* Its sandboxes stay paused until it resumes them. */
int tenant_unblock(int64_t tenant, struct error *err);

/* Removes it, with its sandboxes, snapshots, volumes, templates, secrets, keys and logs. */
int tenant_erase(int64_t tenant, struct error *err);
