/* The requests that hold a sandbox still: to keep it so, or to copy its disk meanwhile. */
#pragma once

#include "warden/warden.h"

request_handler pause_freeze;
request_handler pause_thaw;
request_handler pause_and_copy;
