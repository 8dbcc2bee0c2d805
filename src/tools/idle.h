/* What becomes of a workspace's sandbox when it is idle, or its time is up. For this folder. */
#pragma once

#include "sandbox/sandbox.h"

int idle_start(struct error *err);

/* Syncs it once more. Fails if it must therefore be kept. */
int idle_before_expiry(struct sandbox *box, struct error *err);
