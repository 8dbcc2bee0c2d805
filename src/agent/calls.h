/* Carrying out the calls in a model's reply. They start in order, and run side by side. */
#pragma once

#include "agent/agent.h"

/* Adds the reply to the conversation, and then a result for each call, even if it is stopped. */
int calls_run(struct agent *agent, json_t *reply, struct error *err);

/* Gives a result to each call that a saved conversation has left without one. */
int calls_recall(struct agent *agent, struct error *err);
