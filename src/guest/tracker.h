/* Telling the gateway what has changed in a tree since it last asked, at a cost that follows the
 * change. One job, which outlives its connections, keeps inotify watches for that. A new one, or
 * one that has lost count, answers with the whole tree. */
#pragma once

#include "guest/control.h"

control_handler tracker_ask;

/* Whether its job is among the workload's processes. */
bool tracker_is_alive(void);
