/* The server's state, in SQLite. All SQL is in this folder, and each call is atomic.
 *
 * A change survives the server's being killed as soon as its call returns. Those that must survive
 * a power cut too say so. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

#define STORE_DATABASE "hutch.db"
#define SEALED_MAX (4 * MIB) /* of a value that is stored encrypted */

/* Opens the database in the working directory, making or migrating it as need be. */
int store_open(struct error *err);

/* The same for a copy of it. */
int store_open_file(const char *path, struct error *err);

/* The newest that this release knows. */
int64_t store_schema_version(void);
