/* A sandbox in each of the shapes that E2B's control plane gives it. */
#pragma once

#include "sandbox/journal.h"

json_t *describe_for_connecting(const struct sandbox *box);
json_t *describe_for_listing(const struct sandbox *box);
json_t *describe_in_detail(const struct sandbox *box);
json_t *describe_ended(const struct ending *ending, const struct sandbox_spec *spec);
