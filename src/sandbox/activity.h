/* What is running in a sandbox, as its guest tells it. Asking does not wake one, or extend its
 * life. A guest from before these requests answers ERROR_UNSUPPORTED. */
#pragma once

#include "sandbox/operation.h"

/* Its strings last until the next is read. */
struct running_process {
    int64_t pid;
    int64_t parent;
    const char *user;
    const char *command;
    int64_t cpu_ms;
    int64_t memory_bytes;
};

/* Each `next` returns 1, or 0 after the last. */
void activity_begin_processes(struct operation *op);
int activity_next_process(struct operation *op, struct running_process *process, struct error *err);

/* The TCP ports that its programs listen on, in rising order. `*port` starts at 0. */
void activity_begin_ports(struct operation *op);
int activity_next_port(struct operation *op, int64_t *port, struct error *err);
