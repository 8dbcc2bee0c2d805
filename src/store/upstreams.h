/* The list of MCP servers that was last given to the API. It holds credentials, so it is encrypted.
 * Saving it survives a power cut. */
#pragma once

#include "store/store.h"

int store_save_upstreams(const char *text, struct error *err);

/* Appends it, or nothing if there has never been one. */
int store_load_upstreams(struct buf *text, struct error *err);
