/* A sandbox's TCP connections, each of which has a thread from its SYN to its end. */
#pragma once

#include "egress/link.h"

/* Reads a packet from the tap. */
void flow_take_syn(struct uplink *link);

/* These need the uplink's lock. The first resets those that its policy would treat otherwise than
 * the one that they were made under. */
void flows_review(struct uplink *link);
void flows_cut(struct uplink *link);
