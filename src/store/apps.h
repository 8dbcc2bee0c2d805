/* Published apps. Every change here survives a power cut. An app is {name, descriptor, connections,
 * published_at}, which is a stored format, and its bundle's source. */
#pragma once

#include "store/store.h"

#include <jansson.h>

/* Replaces any of the same name. */
int store_put_app(int64_t tenant, json_t *app, const char *source, struct error *err);

bool store_has_app(int64_t tenant, const char *name);
json_t *store_get_app(int64_t tenant, const char *name, json_t **source, struct error *err);

/* By name. */
json_t *store_list_apps(int64_t tenant, struct error *err);

int store_delete_app(int64_t tenant, const char *name, struct error *err);
