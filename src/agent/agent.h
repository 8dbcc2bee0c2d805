/* An agent is a conversation with a model, which goes on for as long as the model calls tools. The
 * first talks to the user. Its workers, and a pipeline's specialists, are agents too.
 *
 * Each has a voice at the console, a link to hutch's tools, and kits that offer it those and
 * others. What they all share is their agency, and a session is one run of the command. */
#pragma once

#include "agent/conversation.h"
#include "agent/link.h"
#include "agent/model.h"

/* What all the agents of one command share. */
struct agency {
    struct model model;
    struct link link;
    bool asks_approval;
    int64_t max_steps;   /* for each agent, from when it is spoken to */
    int64_t max_depth;   /* of workers' workers */
    int64_t max_workers; /* in all, from when the user speaks */
    _Atomic int64_t workers_started;
    atomic_bool has_used_sandbox;

    json_t *tools;            /* hutch's, as MCP lists them */
    bool may_spawn;           /* the key holds that */
    struct buf briefing;      /* what each is told of the sandbox, the project and the skills */
    struct pipeline_run *run; /* or NULL, if there is no pipeline */
};

struct agent {
    struct agency *agency;
    struct voice voice;
    struct link link;
    const struct kit *const *kits; /* to the first NULL */
    json_t *allowed; /* the names of its tools, apart from a pipeline's; NULL for all */

    const struct role *role; /* a specialist's */
    bool has_submitted;      /* that role's section */
    int64_t depth;

    struct conversation *conversation; /* where it is saved. Only the first has one */
    json_t *messages;                  /* as they are sent, and so perhaps trimmed */
    size_t budget;                     /* for a request, in bytes */
    atomic_bool has_lost_server;

    struct worker *workers; /* those whose answers it has not had */
    int workers_named;
};

enum agent_end {
    AGENT_ANSWERED,
    AGENT_OUT_OF_STEPS,
};

#define auto_agent AUTO(agent_free)
void agent_free(struct agent *agent);

/* Completes one that has what comes before `messages`. It is told `prompt`, and the briefing. */
int agent_begin(struct agent *agent, const char *prompt, struct error *err);

/* Takes up its saved conversation. What was under way then is said to have been cut off. */
int agent_recall(struct agent *agent, struct error *err);

/* Takes a message, adds it and saves it. Its role is one of the chat API's, or "worker". */
int agent_add(struct agent *agent, json_t *message, struct error *err);

/* The same for a task, unless the window could never hold it. */
int agent_tell(struct agent *agent, const char *task, struct error *err);

/* Takes an entry for the journal, which may hold a `message` too. */
int agent_record(struct agent *agent, json_t *entry, struct error *err);

/* Whether the model has yet to answer something. */
bool agent_owes_answer(const struct agent *agent);

/* Returns an agent_end. However it ends, each call has its result and no worker is left. */
int agent_run(struct agent *agent, struct error *err);

/* What to pass on of that outcome, to the agent that this one works for. */
json_t *agent_report(const struct agent *agent, int outcome, const struct error *failure);
