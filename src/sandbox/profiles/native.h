/* The native profile: namespaces, cgroups and seccomp on this host, all made by the warden. */
#pragma once

#include "base/source.h"
#include "sandbox/profiles/warden.h"

/* Launches the warden and adds the profile. */
int native_prepare(const struct warden_settings *settings, struct error *err);

/* Makes the base layer if it is missing, passing on the build's output as it comes. */
int native_make_base(void (*show)(struct span output, void *context), void *context,
                     struct error *err);
