/* Where the bytes of blobs lie: in data/blobs, or in S3. For this folder. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct object {
    char name[32];
    bool is_remote;
};

int objects_prepare(bool use_s3, struct error *err);

/* A fresh name, wherever new ones go. */
struct object object_new(void);

/* A file with no name, to be filled with this many bytes. */
int object_open_draft(int64_t size, struct error *err);

/* With `durably` it is on disk when this returns. Otherwise that takes objects_sync. */
int object_store(const struct object *object, int draft, int64_t size, const char *sha256,
                 bool durably, struct error *err);
int objects_sync(struct error *err);

/* Returns a file to read from its start. */
int object_open(const struct object *object, int64_t size, struct error *err);

/* For a backup, in a process of its own: no server is to delete an object until that has exited. */
int objects_hold(struct error *err);
bool objects_are_held(void);

/* A missing one is no error. */
int object_delete(const struct object *object, struct error *err);
