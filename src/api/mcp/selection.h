/* Reads from a request's query which sandbox, and whose artifacts, it means. */
#pragma once

#include "api/request.h"
#include "tools/workspace.h"

/* Starts zeroed. The selection points into the request and into the rest. */
struct choice {
    struct selection selection;
    char key[WORKSPACE_KEY_MAX + 1];
};

#define auto_choice AUTO(choice_free)
void choice_free(struct choice *choice);

/* Refuses a parameter that is neither its own nor among `others`, which ends with NULL. */
int choice_read(const struct request *req, const char *const *others, struct choice *choice,
                struct error *err);
