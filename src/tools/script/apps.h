/* Apps: bundles that a tenant has published, with their connections bound, to be used as tools. */
#pragma once

#include "tools/dispatch.h"
#include "tools/script/script.h"

/* A connection that `bindings` leaves out goes to the server that has its integration's name. The
 * result is the app, as store_list_apps has it. */
int app_publish(const struct caller *caller, const char *name, json_t *source, json_t *bindings,
                struct outcome *outcome, struct error *err);

/* Those that can be run, as upstream_tools has its own. `returns` is the schema of the handler's
 * output, which is not that of the tool's result. */
json_t *apps_describe(int64_t tenant);

/* For dispatch(). Its data or its details are {success, output or error and kind, logs}. */
json_t *app_call(const struct caller *caller, const struct target *target, json_t *arguments,
                 struct error *err);
