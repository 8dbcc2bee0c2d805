/* Whose a port is, for a guest that shares the host's network. Anyone who has a sandbox's id may
 * visit its ports, and that must not open the host's own services to them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From now on, ports are checked. Call it in the guest's first process. */
void listeners_restrict(void);

/* If they are: whether something listens on the TCP port, and only the guest's descendants do. */
bool listeners_admit(uint16_t port);

/* Sets the element for each TCP port that anything listens on, admitted or not. */
void listeners_mark(bool open[UINT16_MAX + 1]);
