/* Keeping a sandbox's skills read-only, with a mount that root inside it cannot undo. */
#pragma once

#include "warden/warden.h"

/* For the first process, once it is in the sandbox's root: protects the folder if it is marked. */
int skills_protect_at_start(struct error *err);

request_handler skills_protect;
