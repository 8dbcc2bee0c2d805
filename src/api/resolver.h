/* Looks up the keys of a did:web or a did:ixo, and remembers them for a while. */
#pragma once

#include "api/api.h"
#include "auth/did.h"

/* Ask only about a DID that someone trusted has named: this connects to where the DID says. */
int resolver_find(const struct ucan_settings *settings, const char *did, struct did_keys *keys,
                  struct error *err);
