/* Which of its tenant's sandboxes a key may see, make and control. Each refusal is
 * ERROR_FORBIDDEN, except that what it may not see is not found. */
#pragma once

#include "auth/rights.h"
#include "sandbox/sandbox.h"

/* Whether it reaches the host, by its profile or by a folder, and so is only the operator's. */
bool spec_needs_operator(const struct sandbox_spec *spec);

/* An id is all that it takes to visit a sandbox's ports, so to other keys such a one is not there,
 * and no message names it. */
bool spec_is_hidden(const struct sandbox_spec *spec);
bool permit_sight(const struct key *key, const struct sandbox_spec *spec);
struct sandbox *permit_find(const struct key *key, const char *id, struct error *err);

/* The name of the template that it comes from, through any number of snapshots. */
const char *spec_root_template(const struct sandbox_spec *spec);

/* NULL names the default. */
int permit_profile(const struct key *key, const char *name, struct error *err);

/* Its profile, its template and its folders, whatever the key holds. */
int permit_spec(const struct key *key, const struct sandbox_spec *spec, struct error *err);

/* To have its tokens, and to do anything to it but copy it. */
int permit_control(const struct key *key, const struct sandbox *box, struct error *err);
