/* Running the few programs of the host's that the warden needs. Their arguments are its own. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Starts a program from the system's directories. `input` and `output` may be -1 to inherit. */
pid_t program_start(const char *const argv[], int input, int output, struct error *err);

/* Waits for a child, and fails unless it succeeded. */
int program_wait(pid_t pid, const char *name, struct error *err);

/* Runs one to its end. If it fails, the error is what it said. */
int program_run(const char *const argv[], struct error *err);

/* Calls a function in a child process, which has these new `namespaces` and ends with it. */
int program_attempt(int (*attempt)(const void *context, struct error *err), const void *context,
                    int namespaces, struct error *err);

/* Copies all that is in one directory into another, whiteouts and attributes included. */
int program_copy_tree(const char *from, const char *to, struct error *err);

#define PROGRAM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
