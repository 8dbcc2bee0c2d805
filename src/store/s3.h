/* Objects in a bucket of any store that speaks S3. Safe to call from many threads.
 *
 * Whatever goes wrong at the store, or on the way there, is ERROR_UNAVAILABLE. A name is made of
 * letters, digits and "-._/". */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct s3_settings {
    char endpoint[300]; /* an http or https URL, without the bucket */
    char bucket[64];
    char region[64];  /* us-east-1 if empty */
    char prefix[128]; /* a folder in the bucket, or empty */
    char access_key[128];
    char secret_key[128];
};

/* Checks the settings, which must last for good. Dials nothing. */
int s3_prepare(const struct s3_settings *settings, struct error *err);

/* Stores the first `size` bytes of a file. The signature covers their digest. */
int s3_put(const char *name, int fd, int64_t size, const char *sha256_hex, struct error *err);

/* Writes an object into an empty file, leaving its offset alone. Fails with ERROR_NOT_FOUND if
 * there is none. */
int s3_get(const char *name, int fd, struct error *err);

/* A missing object is no error. */
int s3_delete(const char *name, struct error *err);
