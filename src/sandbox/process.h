/* Commands in a sandbox. What these calls hand back lasts until the operation's next step. */
#pragma once

#include "base/source.h"
#include "sandbox/operation.h"

struct terminal_size {
    int64_t cols;
    int64_t rows;
};

struct process_spec {
    const char *program;
    json_t *args;       /* an array of strings, or NULL */
    json_t *env;        /* an object of strings, or NULL */
    json_t *hidden_env; /* the same, but never listed */
    const char *cwd;
    const char *tag;
    bool with_stdin;
    bool with_terminal;
    struct terminal_size size;
    int64_t timeout_ms; /* after which it is killed; 0 is never */
    bool is_quiet;      /* it is left out of the log */
};

/* By its tag, or else by its pid in the sandbox. */
struct process_selector {
    int64_t pid;
    const char *tag;
};

struct process_output {
    enum stream stream;
    struct span bytes;
};

struct process_end {
    int exit_code;
    int signal_number; /* 0 if it exited */
    bool timed_out;
    bool out_of_memory; /* it failed, and meanwhile the memory limit had something killed */
};

/* Checks the names and sizes of variables. */
int process_check_env(json_t *env, struct error *err);

/* After either of these, process_follow gives the command's output. Closing does not kill it. */
int process_start(struct operation *op, const struct process_spec *spec, int64_t *pid,
                  struct error *err);
int process_attach(struct operation *op, struct process_selector which, int64_t *pid,
                   struct error *err);

/* Returns 1 with some output, or 0 with the end. It can be called again after ERROR_TIMEOUT. */
int process_follow(struct operation *op, struct process_output *output, struct process_end *end,
                   struct error *err);

struct process_listener {
    void (*hear)(const struct process_output *output, void *context);
    void *context;
};

/* Follows it to its end. `listener` may be NULL. */
int process_finish(struct operation *op, const struct process_listener *listener,
                   struct process_end *end, struct error *err);

/* process_start, and then that. */
int process_run(struct operation *op, const struct process_spec *spec,
                const struct process_listener *listener, struct process_end *end,
                struct error *err);

/* Fails with ERROR_INVALID, saying how it ended, unless it succeeded. */
int process_check_end(const struct process_end *end, struct error *err);

/* The arguments with which this program runs a command line, as SDKs have it do. */
#define PROCESS_SHELL "/bin/bash"
json_t *process_shell_args(const char *command);

/* Input takes any number of writes. Ending it waits until the command has been given all. */
void process_begin_input(struct operation *op, struct process_selector which);
int process_write(struct operation *op, enum stream stream, struct span bytes, struct error *err);
int process_end_input(struct operation *op, struct error *err);

int process_close_stdin(struct operation *op, struct process_selector which, struct error *err);
int process_signal(struct operation *op, struct process_selector which, int number,
                   struct error *err);
int process_resize(struct operation *op, struct process_selector which, struct terminal_size size,
                   struct error *err);

/* How many processes and threads there are, whoever started them. */
int64_t process_count(struct operation *op, struct error *err);

/* Each call of the second returns 1 and a running command, whose JSON the
 * caller then owns; or 0. */
void process_begin_list(struct operation *op);
int process_next_listed(struct operation *op, int64_t *pid, struct process_spec *spec,
                        struct error *err);
