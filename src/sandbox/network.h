/* A sandbox's policy, and its way out. */
#pragma once

#include "egress/uplink.h"
#include "sandbox/sandbox.h"

/* The present one, for the caller to release. */
struct policy *sandbox_policy(const struct sandbox *box);

bool sandbox_has_network(const struct sandbox *box);

/* It must be running. The change is on disk, and binds, when this returns. */
int sandbox_set_policy(struct sandbox *box, struct policy *policy, struct error *err);

/* Has it trust the authorities that its policy and the operator call for, if any. */
int sandbox_install_trust(struct sandbox *box, struct error *err);

/* The rest is for this folder. */

int network_start(const struct admission_caps *caps, struct error *err);

/* Fails if the sandbox could not honour it. */
int network_check(const struct sandbox *box, const struct policy *policy, struct error *err);

/* These need `changing`. The first takes the sockets, of which there may be none. */
int network_connect(struct sandbox *box, struct capture *capture, struct error *err);
void network_disconnect(struct sandbox *box);

/* Whether it must trust authorities that its template does not. */
bool network_needs_trust(const struct sandbox *box);
