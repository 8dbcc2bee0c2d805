/* What a sandbox is using, and what is left for all. */
#pragma once

#include "warden/warden.h"

request_handler usage_measure, usage_measure_pool;
