/* What a sandbox is using. */
#pragma once

#include "warden/warden.h"

request_handler usage_measure;
