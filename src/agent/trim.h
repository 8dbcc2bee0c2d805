/* Keeps a conversation within a model's context window. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* How many bytes of JSON a request may have, for a window of so many tokens. */
size_t trim_budget(int64_t window);

size_t trim_size(const json_t *value);

/* Shortens `messages`, of which the first is the system's, if they take more than `room` bytes.
 * Every call keeps its result, and the last thing that the user said stays. Returns whether they
 * fit now. */
bool trim_to_fit(json_t *messages, size_t room);
