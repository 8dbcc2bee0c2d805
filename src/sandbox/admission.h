/* Decides whether the host can take another sandbox. */
#pragma once

#include "sandbox/registry.h"

void admission_prepare(const struct admission_caps *caps);

/* Counts a sandbox that is about to run, if there is room for it. */
int admission_request(struct sandbox *box, struct error *err);

/* Counts one that is running already. */
void admission_impose(struct sandbox *box);

void admission_return(struct sandbox *box);
