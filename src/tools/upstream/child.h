/* The process of a stdio server. One thread may read, while another does the rest. */
#pragma once

#include "sandbox/process.h"
#include "tools/upstream/entry.h"

/* The first member of whatever implements it. */
struct child {
    /* As process_follow. It waits for as long as the process lives. */
    int (*read)(struct child *child, struct process_output *output, struct process_end *end,
                struct error *err);
    int (*write)(struct child *child, struct span bytes, struct wait wait, struct error *err);
    void (*close_input)(struct child *child, struct wait wait);

    /* Any thread may call this. It takes whatever the process has started, and ends a read. */
    void (*kill)(struct child *child);
    void (*free)(struct child *child);
};

struct child *child_start_in_sandbox(const struct entry *entry, int64_t tenant, struct wait wait,
                                     struct error *err);
struct child *child_start_on_host(const struct entry *entry, struct error *err);
