/* Lines for the operator, on standard error. Never log a key, a token or a sandbox's variables. */
#pragma once

#include "base/util.h"

void log_line(const char *level, const char *format, ...) PRINTF(2, 3);

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)
