/* A pipeline as its YAML file defines it: stages in order, each with its roles. */
#pragma once

#include <jansson.h>
#include <yaml.h>

#include "base/buf.h"

#define PIPELINE_FILE_MAX MIB
#define PIPELINE_ROLES_MAX 64
#define TOOL_NAME_MAX 64 /* in the chat API */

struct stage {
    const char *name;
    bool is_gating;
};

struct role {
    const char *name, *description, *prompt;
    const struct stage *stage;
    char tool[TOOL_NAME_MAX + 1];  /* with which the conductor calls it */
    char skill[TOOL_NAME_MAX + 1]; /* or empty */
    bool names_skill;              /* rather than having it from the prefix */
    json_t *tools;                 /* their names, or NULL for all */
};

struct pipeline {
    const char *name, *start_tool, *prompt; /* the last is the conductor's, as are the tools */
    json_t *tools;
    size_t stage_count, role_count;
    struct stage stages[PIPELINE_ROLES_MAX];
    struct role roles[PIPELINE_ROLES_MAX]; /* stage by stage */
    yaml_document_t document;              /* which holds the strings */
};

#define foreach_role(role, pipeline)                                                               \
    for (const struct role *role = (pipeline)->roles;                                              \
         role < (pipeline)->roles + (pipeline)->role_count; role++)

void pipeline_free(struct pipeline *pipeline);

/* `pipeline` starts zeroed, and is to be freed even if this fails. Errors name the line. */
int pipeline_read(const struct buf *text, struct pipeline *pipeline, struct error *err);

/* Or NULL. */
const struct role *pipeline_role(const struct pipeline *pipeline, const char *name);
