/* Holds a key to its profiles and templates where a template is applied or built. */
#pragma once

#include "auth/rights.h"
#include "template/template.h"

/* template_apply for a sandbox that this key is to make, and that will know it as its maker. */
int allowed_to_apply(const struct key *key, const char *reference, struct sandbox_spec *spec,
                     struct origin *origin, struct error *err);

/* To make, change or delete the template that a reference names, which need not exist. */
int allowed_to_change(const struct key *key, const char *reference, struct error *err);

/* To delete or replace the snapshot that a reference names, if there is one. */
int allowed_to_displace(const struct key *key, const char *reference, struct error *err);

/* Otherwise a template of the key's could be made to hold what any other does. */
int allowed_to_follow(const struct key *key, const json_t *recipe, struct error *err);
