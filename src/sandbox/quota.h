/* Keeps sandboxes to their disk limit where the profile cannot, by measuring them now and then. */
#pragma once

#include "base/error.h"

/* Does nothing if every profile enforces the limit itself. */
int quota_start(struct error *err);
