/* Keeps our account of the remote sandboxes and the service's in step: one thread renews them all,
 * notices what was done to them there, and removes orphans. Nothing here ever resumes one. */
#pragma once

#include "sandbox/profile.h"

/* Pauses or ends ours if the service says that it has. A failure to ask changes nothing. The caller
 * must not hold `changing`. */
int keeper_check(struct sandbox *box, struct error *err);

/* The profile's survey. The first call starts the thread. */
int keeper_survey(survey_visitor *visit, const void *context, struct error *err);

/* What stands for a guest's exit. It never becomes readable, as a guest is started again. */
int keeper_exit_fd(struct error *err);
