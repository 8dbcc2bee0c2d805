/* A server in a sandbox of its own, which counts toward its tenant's allowance. */
#include "base/text.h"
#include "sandbox/mount.h"
#include "template/builtin.h"
#include "template/template.h"
#include "tools/settings.h"
#include "tools/upstream/child.h"

#define LIFETIME_S ((int64_t)10 * 366 * 24 * 3600) /* it is idleness that ends it */

struct boxed {
    struct child child;
    struct sandbox *box;
    struct operation output;
    struct process_selector process;
};

static int read_output(struct child *child, struct process_output *output, struct process_end *end,
                       struct error *err)
{
    return process_follow(&((struct boxed *)child)->output, output, end, err);
}

static int write_input(struct child *child, struct span bytes, struct wait wait, struct error *err)
{
    const struct boxed *boxed = (struct boxed *)child;
    auto_operation struct operation op = OPERATION(boxed->box, NULL, wait);
    process_begin_input(&op, boxed->process);
    return process_write(&op, STREAM_STDIN, bytes, err) < 0 ? -1 : process_end_input(&op, err);
}

static void close_input(struct child *child, struct wait wait)
{
    const struct boxed *boxed = (struct boxed *)child;
    auto_operation struct operation op = OPERATION(boxed->box, NULL, wait);
    struct error ended;
    (void)process_close_stdin(&op, boxed->process, &ended);
}

static void kill_sandbox(struct child *child)
{
    struct error ended;
    (void)sandbox_kill(((struct boxed *)child)->box, &ended);
}

static void free_boxed(struct child *child)
{
    struct boxed *boxed = (struct boxed *)child;
    operation_close(&boxed->output);
    sandbox_release(boxed->box);
    free(boxed);
}

/* A tenant could point a name at a program that hands over the credentials and the mounts. */
static int check_pinned(const char *reference, const struct origin *origin, struct error *err)
{
    const char *colon = strchr(reference, ':');
    if (builtin_named(reference) ||
        (origin->snapshot.id[0] && text_after(reference, origin->snapshot.id)) ||
        (origin->template.id[0] && colon && text_equal(colon + 1, origin->build.id)))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "its \"template\" is a name that a tenant could move: give NAME:BUILD_ID, or "
                     "a snapshot's id");
}

static int make_sandbox(const struct entry *entry, int64_t tenant, struct sandbox **box,
                        struct error *err)
{
    json_auto_t *mounts = json_array();
    auto_origin struct origin origin = {0};
    struct sandbox_spec spec = {
        .tenant = tenant,
        .role = ROLE_UPSTREAM,
        .limits = tools_settings->limits,
        .mounts = mounts,
        .lifetime_s = LIFETIME_S,
        .at_deadline = SANDBOX_ENDED,
        .policy = entry->policy,
    };
    if (template_apply(entry->template_name, &spec, &origin, err) < 0 ||
        check_pinned(entry->template_name, &origin, err) < 0 ||
        mounts_lend(&spec, entry->mounts, err) < 0)
        return -1;
    return (*box = sandbox_create(&spec, err)) ? 0 : -1;
}

struct child *child_start_in_sandbox(const struct entry *entry, int64_t tenant, struct wait wait,
                                     struct error *err)
{
    auto_free struct boxed *boxed = calloc(1, sizeof *boxed);
    if ((boxed ? make_sandbox(entry, tenant, &boxed->box, err) : error_no_memory(err)) < 0) {
        error_prefix(err, "making its sandbox");
        return NULL;
    }
    boxed->child = (struct child){read_output, write_input, close_input, kill_sandbox, free_boxed};
    boxed->output = OPERATION(boxed->box, NULL, wait);

    const struct process_spec spec = {.program = entry->command,
                                      .args = entry->args,
                                      .hidden_env = entry->env,
                                      .cwd = entry->cwd,
                                      .with_stdin = true,
                                      .is_quiet = true};
    if (process_start(&boxed->output, &spec, &boxed->process.pid, err) < 0) {
        error_prefix(err, "starting it in its sandbox, which has only its template and its mounts");
        kill_sandbox(&boxed->child);
        free_boxed(&TAKE(boxed)->child);
        return NULL;
    }
    boxed->output.wait = WAIT_FOREVER;
    return &TAKE(boxed)->child;
}
