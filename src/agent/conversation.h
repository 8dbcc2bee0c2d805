/* Where a conversation is kept, on the user's machine: a directory that is named by its id. Its
 * journal has a line of JSON for each thing that happened, after a first that says how it began. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "base/buf.h"

#define CONVERSATION_ID_SIZE sizeof "20260131-120000-abcdef"

struct conversation {
    char id[CONVERSATION_ID_SIZE];
    char path[PATH_MAX];
    int dir;
    int journal;      /* locked, so that only one process goes on with it */
    json_t *settings; /* {directory, path, model, ...}, as last set */
    json_t *past;     /* the other lines, as they were when it was opened */
};

#define CONVERSATION ((struct conversation){.dir = -1, .journal = -1})
void conversation_close(struct conversation *conversation);

bool conversation_could_be_id(const char *text);

/* Chooses its id, and saves nothing yet. */
void conversation_name(struct conversation *conversation);

/* Saves it, once it has a name and settings. It has a copy of `pipeline`, unless that is empty. */
int conversation_create(struct conversation *conversation, const struct buf *pipeline,
                        struct error *err);

int conversation_open(const char *id, struct conversation *conversation, struct error *err);

/* Appends nothing if it has no pipeline. */
int conversation_read_pipeline(const struct conversation *conversation, struct buf *text,
                               struct error *err);

/* Takes settings that replace those of the same names, and saves any that differ. */
int conversation_set(struct conversation *conversation, json_t *changes, struct error *err);

/* Takes `entry`, which is on disk when this returns. */
int conversation_add(struct conversation *conversation, json_t *entry, struct error *err);

/* Returns {id, updated, directory, path, task} for each, the latest first. */
json_t *conversation_list(struct error *err);
