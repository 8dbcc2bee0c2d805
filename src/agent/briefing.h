/* What every agent is told before its task: about the sandbox, the project and the skills. */
#pragma once

#include "agent/agent.h"

/* Also learns the server's tools, and makes the sandbox if that is made on first use. */
int briefing_gather(struct agency *agency, const struct voice *voice, struct error *err);
