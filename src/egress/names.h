/* The addresses that a sandbox has been given for names, so that a connection can be traced to the
 * name that it is for. */
#pragma once

#include "egress/policy.h"

/* Starts zeroed, and keeps the latest 1,024. */
struct names {
    struct naming *items;
    size_t count;
};

void names_free(struct names *names);
void names_note(struct names *names, const char *name, uint32_t address);

/* Of the last few names with this address, the latest that the policy lets it reach, or else the
 * latest of all. NULL if there is none. */
const char *names_find(const struct names *names, uint32_t address, const struct policy *policy);

/* An address in 240.0.0.0/8 stands in for a name that has none that a sandbox could use, or be told
 * of. Connecting to it has the gateway dial the name. */
uint32_t names_stand_in(const char *name);
bool names_is_stand_in(uint32_t address);

uint32_t names_hash(const char *text);
