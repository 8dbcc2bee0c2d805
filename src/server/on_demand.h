/* A server that a command has started in the background, because none was running. */
#pragma once

#include "base/error.h"

#define OWN_SETTINGS "hutch.yaml" /* in the state directory */

/* Leaves the command behind. That reads our standard output, until on_demand_report closes it. */
int on_demand_detach(const char *state, struct error *err);

/* For any server, once it has the state directory. One that is managed, by being a service or
 * by having settings from elsewhere, says so there. Then none is started on demand: it would lack
 * those settings, or take the place of a service that is restarting. */
int on_demand_claim(int state, bool is_managed, struct error *err);

/* Tells the command that we are serving or, given an error, why we are not. */
void on_demand_report(const struct error *failure);

/* Returns once nothing has run or been asked for in `idle_s`. No request is taken after that. */
void on_demand_await_idleness(int64_t idle_s);
