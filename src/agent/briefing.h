/* What every agent is told before its task: about the sandbox, the project and the skills. */
#pragma once

#include "agent/agent.h"

/* Also learns the server's tools, and makes the sandbox if that is made on first use. What must be
 * known when the conversation is resumed goes into its settings. */
int briefing_gather(struct agency *agency, struct conversation *conversation,
                    const struct voice *voice, struct error *err);
