/* What a client is told about a file, and the metadata that it may attach to one. */
#pragma once

#include "guest/path.h"
#include "wire/guest.h"

/* Opens a name itself, even if it is a link, for entry_put. Fails with errno. */
int entry_open(int dir, const char *name);

/* Adds the fields of a GUEST_ENTRY for the open file, which the client knows as `path`. */
void entry_put(struct frame_writer frame, int fd, const struct path *path);

/* Adds a whole GUEST_ENTRY. */
int entry_add(struct buf *out, const struct path *path, struct error *err);

/* Replaces all of a file's metadata with the request's. */
int entry_set_metadata(int fd, const struct frame *request, struct error *err);

/* Held to the years that clients can parse. */
int64_t entry_modified_ms(const struct stat *status);
