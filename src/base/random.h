/* Unguessable values, from the kernel. */
#pragma once

#include <stddef.h>

void random_bytes(void *out, size_t len);

/* Writes `len` characters, each drawn evenly from `alphabet`, and a NUL. */
void random_text(char *out, size_t len, const char *alphabet);

/* Of version 4, with a NUL after it. */
void random_uuid(char out[37]);
