/* A program that runs in a sandbox. */
#pragma once

#include <sys/ioctl.h>

#include "client/remote.h"

struct program_spec {
    const char *const *argv; /* ends with NULL. No shell comes in between */
    json_t *variables;       /* an object of strings, or NULL */
    const char *directory;   /* these two are NULL for the sandbox's defaults */
    const char *user;
    int64_t timeout_ms; /* it is killed after this, unless that is 0 */
    bool has_input;
    bool has_terminal;
    struct winsize size;
};

struct program {
    const struct remote *box;
    json_int_t pid;
    bool has_terminal;
};

struct program_end {
    int status; /* as a shell gives it: the exit code, or 128 plus the signal */
};

/* From here until the program's end, `client` is busy with its output. */
int program_start(struct client *client, const struct remote *box, const struct program_spec *spec,
                  struct program *program, struct error *err);

/* Waits for output, appends it and returns its stream: STDOUT_FILENO or STDERR_FILENO. Returns 0
 * once `end` is filled in. Fails with ERROR_TIMEOUT if the program ran out of time. */
int program_read(struct client *client, const struct program *program, struct buf *output,
                 struct program_end *end, struct error *err);

/* Runs a program to its end, and gathers both streams in `output`. */
int program_run(struct client *client, const struct remote *box, const struct program_spec *spec,
                struct buf *output, struct program_end *end, struct error *err);

/* These need another client than the one that started it. Writing waits until it has room. */
int program_write(struct client *client, const struct program *program, const void *bytes,
                  size_t len, struct error *err);
int program_close_input(struct client *client, const struct program *program, struct error *err);
int program_signal(struct client *client, const struct program *program, int number,
                   struct error *err);
int program_resize(struct client *client, const struct program *program, struct winsize size,
                   struct error *err);
