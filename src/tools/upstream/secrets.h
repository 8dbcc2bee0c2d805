/* Keeping a server's credentials out of what it says. `secrets` is an array of strings. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* One that is so short that it would turn up by chance is left out. */
void secrets_add(json_t *secrets, const char *secret, size_t len);

/* Adds whatever in an entry's JSON is a credential, or looks like one. */
void secrets_gather(json_t *spec, json_t *secrets);

/* Masks them in all of a value's strings and keys. Do it before any text is cut short. */
int secrets_hide(const json_t *secrets, json_t *value, struct error *err);

void secrets_hide_in_error(const json_t *secrets, struct error *err);
