/* A sandbox in each of the shapes that E2B's control plane gives it. */
#pragma once

#include "api/pass.h"
#include "sandbox/journal.h"

/* SDKs decide from this which features they may use. */
#define ENVD_VERSION "0.6.13"

json_t *describe_for_connecting(const struct sandbox *box);
json_t *describe_for_listing(const struct sandbox *box);
json_t *describe_ended(const struct ending *ending, const struct sandbox_spec *spec);

/* Only a key that controls it gets its token, and the parts of its policy that hold credentials. */
json_t *describe_in_detail(const struct sandbox *box, bool for_controller);

/* Serves for connecting and as the detail, and names nothing else of its tenant's. */
json_t *describe_for_grantee(const struct sandbox *box, const struct pass *pass);
