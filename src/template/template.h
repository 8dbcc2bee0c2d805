/* Templates: what a new sandbox's files start as. */
#pragma once

#include "sandbox/sandbox.h"

#define BASE_TEMPLATE "base"

/* Makes the base template if this is the first start, showing progress in the log. */
int template_prepare_base(struct error *err);

/* Fails with ERROR_UNAVAILABLE until that is done. */
int template_check_base(struct error *err);

/* Fills in the template and the layer of a spec. */
int template_apply(const char *name, struct sandbox_spec *spec, struct error *err);
