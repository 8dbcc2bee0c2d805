/* The host's user and group ids that each sandbox has to itself. */
#pragma once

#include "warden/record.h"

/* Claims a range that no other sandbox has, in any instance, and that /etc/subuid and /etc/subgid
 * give to nobody. Notes it in the record. */
int range_claim(const struct warden *warden, struct record *record, struct error *err);

/* Gives it back. No process of the sandbox's may be left. */
void range_release(const struct warden *warden, const struct record *record);

/* Makes a user namespace that maps ids from 0 onto the range. */
int range_make_namespace(uid_t first_id, struct error *err);
