/* The subordinate ids that the host's administrator has given to its users. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct subids {
    uid_t first_user; /* of RANGE_SIZE in a row */
    gid_t first_group;
};

/* Whether anyone has been given any of the RANGE_SIZE ids from this one on. */
bool subids_are_delegated(uid_t first_id);

/* The caller's. */
int subids_find(struct subids *ids, struct error *err);

/* Has newuidmap and newgidmap fill in a new user namespace: 0 is the caller, and the subordinate
 * ids follow from ROOTLESS_FIRST_ID. */
int subids_grant(const struct subids *ids, pid_t process, struct error *err);

/* What to do if either of those fails. */
const char *subids_remedy(void);
