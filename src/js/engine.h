/* The one runtime, with the prelude loaded in it. It lasts as long as the process. */
#pragma once

#include "base/error.h"

int engine_prepare(size_t memory_limit, struct error *err);

/* Runs the script that the gateway sends, until the gateway ends the process. */
_Noreturn void engine_serve(int gateway);
