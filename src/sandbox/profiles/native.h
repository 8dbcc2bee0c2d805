/* The native profile: namespaces, cgroups and seccomp on this host, all made by the warden. */
#pragma once

#include "base/source.h"
#include "sandbox/profile.h"
#include "sandbox/profiles/warden.h"

/* Launches the warden and adds the profile. */
int native_prepare(const struct warden_settings *settings, struct error *err);

/* These serve the local profile too, whose guests the warden also starts. The first returns a pidfd
 * from a WARDEN_SANDBOX, or fails with errno; the last sends a request that lists them. */
int native_open_guest(const struct frame *sandbox);
int native_connect(const char *id, struct error *err);
int native_list(struct channel *call, survey_visitor *visit, const void *context,
                struct error *err);

/* These are for the built-in templates' layers. The second passes on a build's
 * output as it comes. */
bool native_has_layer(const char *layer);
int native_make_layer(const char *layer, void (*show)(struct span output, void *context),
                      void *context, struct error *err);
