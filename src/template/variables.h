/* The variables in an image's config, for this folder. */
#pragma once

#include "base/buf.h"

#include <jansson.h>

/* Appends `text` with $NAME, ${NAME} and ${NAME:-default} replaced. No command is ever run. */
void variables_expand(const char *text, const json_t *config, struct buf *out);

/* Checks them, and puts them over those that it has. */
int variables_set(json_t *config, json_t *changes, struct error *err);
