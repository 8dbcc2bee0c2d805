/* The life of each command: its output, its deadline and its end. */
#pragma once

#include "guest/client.h"
#include "guest/launch.h"

enum command_state {
    COMMAND_STARTING, /* forked, and not yet past its exec */
    COMMAND_RUNNING,
    COMMAND_ENDED, /* reported so; children that it left may still write */
    COMMAND_FORGOTTEN,
};

struct command {
    struct launched process;
    enum command_state state;
    struct buf description; /* a GUEST_COMMAND frame, until it has ended */
    char *tag;
    struct buf backlogs[2];
    int64_t kill_at;
    int64_t oom_kills_before;

    /* Once the process has been reaped. */
    bool reaped;
    int status;
    bool timed_out;
    bool out_of_memory;
    int64_t stop_waiting_at; /* for the end of its output */
    ssize_t owed[2];         /* how much of that output it may have written itself */

    LIST_HEAD(, client) followers;
    TAILQ_ENTRY(command) link;
};

/* Starts a command, with the client as its first listener. */
int command_start(const struct frame *request, struct client *client, struct error *err);

/* By the request's PID or TAG. Only a listener has any use for one that has exited. */
struct command *command_find(const struct frame *request, bool exited_too, struct error *err);

void command_attach(struct command *command, struct client *client);

/* Signals the command's whole process group. */
void command_signal(const struct command *command, int number);

/* Adds a GUEST_COMMAND frame for each that is running. */
void commands_describe(struct buf *out);

void commands_note_exit(pid_t pid, int status);

/* For a child that will not exec. Its copies of the guest's buffers would come to be charged to the
 * guest, as that goes on to change its own. */
void commands_shed_memory(void);

/* The two halves of a round of the poller. */
void commands_prepare(void);
void commands_advance(void);
