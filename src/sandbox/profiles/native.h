/* The native profile: namespaces, cgroups and seccomp on this host, all made by the warden. */
#pragma once

#include "base/source.h"
#include "sandbox/profiles/warden.h"

/* Launches the warden and adds the profile. */
int native_prepare(const struct warden_settings *settings, struct error *err);

/* These are for the built-in templates' layers. The second passes on a build's
 * output as it comes. */
bool native_has_layer(const char *layer);
int native_make_layer(const char *layer, void (*show)(struct span output, void *context),
                      void *context, struct error *err);
