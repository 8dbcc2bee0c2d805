/* Text on its way into a result, for this folder. It is masked as it comes. What would flood the
 * caller is cut to its head and its tail, and the whole goes to a file in the sandbox. */
#pragma once

#include "base/source.h"
#include "tools/tool.h"

struct output {
    const struct call *call;
    size_t cap;
    int64_t total;
    struct buf pending; /* yet to be masked */
    struct buf head;    /* up to the cap */
    struct buf tail;    /* the last of what came after that */
    struct operation saver;
    char path[80]; /* empty until it is being saved */
    char save_failure[160];
};

#define auto_output AUTO(output_free)

struct output output_new(const struct call *call, size_t cap);
void output_free(struct output *output);

int output_add(struct output *output, struct span bytes, struct error *err);

/* Sets `member` in the result to about `room` bytes of it at most. If it was cut, also sets
 * `truncated` and <member>File. */
int output_finish(struct output *output, size_t room, const char *member, json_t *result,
                  struct error *err);

/* A string of any bytes. */
json_t *output_string(struct span bytes);

/* The memory that they take on their way to the caller. */
size_t output_cost(struct span bytes);

/* Where the character that this byte belongs to starts. */
size_t output_boundary(struct span bytes, size_t at);
