#include "sandbox/startup.h"

#include "sandbox/journal.h"
#include "sandbox/network.h"

#include <pthread.h>

#define SETTLE_MS 45000 /* SDKs wait for a minute */
#define STEP_TIMEOUT_MS 20000
#define FIRST_REST_MS 10
#define LONGEST_REST_MS 500
#define SETTLER_STACK (512 * KIB)

/* Passes on the start command's output for a while. It may end, so long as it succeeds. */
static int watch_start(struct operation *start, int64_t ms, const struct process_listener *listener,
                       struct error *err)
{
    struct process_end end;
    if (start->guest.fd < 0) {
        clock_sleep_ms((int)ms);
        return 0;
    }
    start->wait = WAIT_MS(ms);
    if (process_finish(start, listener, &end, err) < 0)
        return err->kind == ERROR_TIMEOUT ? 0 : -1;
    operation_close(start);
    return process_check_end(&end, err) < 0 ? error_wrap(err, "the start command failed") : 0;
}

/* Returns 1 if it passes. */
static int try_ready(struct sandbox *box, int64_t deadline, const struct process_listener *listener,
                     struct error *err)
{
    struct process_end end;
    json_auto_t *args = process_shell_args(sandbox_info(box)->spec.ready_command);
    const struct process_spec spec = {.program = PROCESS_SHELL,
                                      .args = args,
                                      .timeout_ms = MAX(deadline - clock_steady_ms(), 1),
                                      .is_quiet = true};
    auto_operation struct operation op =
        OPERATION(box, NULL, WAIT_MS(spec.timeout_ms + STEP_TIMEOUT_MS));
    if (process_run(&op, &spec, listener, &end, err) < 0)
        return error_wrap(err, "running the ready command");
    return process_check_end(&end, err) == 0;
}

int startup_run(struct sandbox *box, int64_t patience_ms, const struct process_listener *listener,
                struct error *err)
{
    const struct sandbox_spec *spec = &sandbox_info(box)->spec;
    int64_t pid, deadline = clock_steady_ms() + patience_ms;
    auto_operation struct operation start = OPERATION(box, NULL, WAIT_MS(STEP_TIMEOUT_MS));
    if (spec->start_command) {
        json_auto_t *args = process_shell_args(spec->start_command);
        if (process_start(&start, &(struct process_spec){.program = PROCESS_SHELL, .args = args},
                          &pid, err) < 0)
            return error_wrap(err, "running the start command");
    }

    /* The first try is heard, or one that can never pass would be waited for in silence. */
    for (int64_t rest_ms = FIRST_REST_MS; spec->ready_command;
         rest_ms = MIN(rest_ms * 3 / 2, LONGEST_REST_MS)) {
        int ready = try_ready(box, deadline, rest_ms == FIRST_REST_MS ? listener : NULL, err);
        if (ready > 0)
            break;
        if (ready < 0 || watch_start(&start, rest_ms, listener, err) < 0)
            return -1;
        if (clock_steady_ms() >= deadline)
            return error_set(err, ERROR_TIMEOUT, "the ready command did not pass within %jd s",
                             (intmax_t)patience_ms / 1000);
    }
    /* Whoever is listening would want to know of a command that fails at once. */
    return listener && start.guest.fd >= 0 ? watch_start(&start, LONGEST_REST_MS, listener, err)
                                           : 0;
}

static void *settle(void *box)
{
    struct error err;
    if (sandbox_install_trust(box, &err) < 0)
        journal_warn(box, "%s", err.message);
    if (sandbox_info(box)->spec.role == ROLE_TENANT && startup_run(box, SETTLE_MS, NULL, &err) < 0)
        journal_warn(box, "%s", err.message);
    return NULL;
}

/* A ready command is often a sleep, so those of a fork's copies run side by side. */
void startup_settle(struct sandbox *const *boxes, size_t count)
{
    if (count == 0)
        return;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SETTLER_STACK);
    bool aside = count > 1 && boxes[0] && sandbox_info(boxes[0])->spec.ready_command &&
                 pthread_create(&thread, &attributes, settle, boxes[0]) == 0;
    pthread_attr_destroy(&attributes);

    if (boxes[0] && !aside)
        settle(boxes[0]);
    startup_settle(boxes + 1, count - 1);
    if (aside)
        pthread_join(thread, NULL);
}
