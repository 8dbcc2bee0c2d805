/* One run of `hutch agent`: its conversation, and the first agent, who talks to the user. */
#pragma once

#include "agent/pipeline_run.h"

#define EXIT_OUT_OF_STEPS 1

struct session {
    struct agency agency;
    struct conversation conversation;
    struct pipeline_run run;
    struct agent first;
};

#define auto_session AUTO(session_free)
void session_free(struct session *session);

/* Sets it up with a model, a link and limits. Its conversation is one that has been opened, or else
 * has only a name and settings. `pipeline` is the text of one, or empty. `tools` are the names of
 * the only ones to offer, or NULL. */
int session_begin(struct session *session, const struct buf *pipeline, json_t *tools,
                  struct error *err);

/* Does `task`, or with none what was left unanswered. If `is_interactive`, it then takes tasks from
 * the input until that ends. Returns the exit status. */
int session_run(struct session *session, const char *task, bool is_interactive, struct error *err);

/* If its sandbox was made for it: says where that is, or kills it if unused. */
void session_leave_sandbox(struct session *session);
