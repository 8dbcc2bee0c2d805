/* JSON Schemas as TypeScript types, which a model reads more easily. For this folder. */
#pragma once

#include <jansson.h>

/* Returns a string. The types that it names are added to `definitions`. `schema` may be NULL. */
json_t *typescript_of(json_t *schema, json_t *definitions);
