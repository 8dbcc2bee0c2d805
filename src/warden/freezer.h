/* Stopping all of a sandbox's processes, the guest among them, without their knowing. */
#pragma once

#include "warden/record.h"

/* Waits until the last has stopped. If that fails, they all go on. */
int freezer_freeze(const struct record *record, struct error *err);

int freezer_thaw(const struct record *record, struct error *err);
bool freezer_is_frozen(const struct record *record);
