/* The host's user and group ids that each sandbox has to itself. */
#pragma once

#include "warden/record.h"

/* Above what LXD and shadow hand out by default, and below 2^31, where ids start to be misread. */
#define RANGE_FIRST_ID 0x40000000U

/* Claims a range that no other sandbox has, in any instance, and that /etc/subuid and /etc/subgid
 * give to nobody. Notes it in the record. Without root all share one range, and what is claimed
 * is only an id in it to own the user namespace, since the kernel counts processes by owner. */
int range_claim(const struct warden *warden, struct record *record, struct error *err);

/* Gives it back. No process of the sandbox's may be left. */
void range_release(const struct warden *warden, const struct record *record);

struct id_map {
    id_t inside;
    id_t outside;
    id_t count;
};

/* Makes a user namespace, which counts against `owner`. */
int range_map(uid_t owner, struct id_map users, struct id_map groups, struct error *err);
