#include "template/builder.h"

#include "base/lock.h"
#include "http/digest.h"

#include <stdarg.h>

void builder_free(struct builder *builder)
{
    json_decref(builder->settings);
    json_decref(builder->recipe);
    image_free(&builder->image);
    build_log_free(&builder->log);
    pthread_mutex_destroy(&builder->lock);
}

void builder_log(struct builder *builder, const char *level, const char *format, ...)
{
    char text[BUILD_LINE_MAX + 1];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    build_log_say(&builder->log, level, text);
}

static void hear_output(const struct process_output *output, void *log)
{
    build_log_output(log, output->stream == STREAM_STDERR, output->bytes);
}

static void hear_warning(const char *line, void *log)
{
    build_log_warn(log, line);
}

void builder_cancel(struct builder *builder)
{
    struct error ended;
    builder->is_canceled = true;
    HOLD(&builder->lock);
    if (builder->box)
        (void)sandbox_kill(builder->box, &ended);
}

void builder_end_sandbox(struct builder *builder)
{
    struct error ended;
    HOLD(&builder->lock);
    if (!builder->box)
        return;
    (void)sandbox_kill(builder->box, &ended);
    journal_stop_listening(&builder->listener);
    build_log_end_step(&builder->log);
    sandbox_release(TAKE(builder->box));
}

static int start_sandbox(struct builder *builder, struct sandbox_spec spec, struct error *err)
{
    const json_t *settings = builder->settings;
    spec.tenant = builder->template.tenant;
    spec.role = ROLE_BUILD;
    spec.template_name = builder->template.id;
    spec.limits =
        (struct sandbox_limits){json_integer_value(json_object_get(settings, "cpus")),
                                json_integer_value(json_object_get(settings, "memory_mb")),
                                json_integer_value(json_object_get(settings, "processes")),
                                json_integer_value(json_object_get(settings, "disk_mb"))};
    spec.lifetime_s = MAX(builder->deadline - clock_steady_ms(), 0) / 1000 + 1;
    spec.at_deadline = SANDBOX_ENDED;
    template_apply_config(builder->image.config, &spec);

    HOLD(&builder->lock);
    if (builder->is_canceled)
        return error_set(err, ERROR_CANCELED, "the template has been deleted");
    if (!(builder->box = sandbox_create(&spec, err)))
        return error_wrap(err, "starting a sandbox to build in");
    build_log_begin_step(&builder->log);
    builder->output = (struct process_listener){hear_output, &builder->log};
    builder->listener = (struct journal_listener){sandbox_info(builder->box)->id, hear_warning,
                                                  .context = &builder->log};
    journal_listen(&builder->listener);
    return 0;
}

int builder_try_out(struct builder *builder, struct error *err)
{
    const json_t *settings = builder->settings;
    return start_sandbox(
        builder,
        (struct sandbox_spec){
            .image = builder->image.id,
            .start_command = json_string_value(json_object_get(settings, "start_command")),
            .ready_command = json_string_value(json_object_get(settings, "ready_command")),
        },
        err);
}

/* The tenant's cache gives way to a build that needs its room, but not to one that has met a cap on
 * sandboxes or memory. */
static bool make_room(const struct builder *builder, const struct error *shortage)
{
    struct error err;
    int64_t tenant = builder->template.tenant;
    int64_t disk_mb = json_integer_value(json_object_get(builder->settings, "disk_mb"));
    return (shortage->kind == ERROR_NO_SPACE ||
            (shortage->kind == ERROR_LIMIT && !image_would_fit(tenant, disk_mb))) &&
           images_sweep(tenant, true, &err) == 0;
}

static int do_work(struct builder *builder, const struct step *step,
                   const struct image_claim *claim, struct error *err)
{
    const struct sandbox_spec copy = {.source_disk =
                                          builder->image.id[0] ? builder->image.id : NULL};
    if (start_sandbox(builder, copy, err) < 0 &&
        (!make_room(builder, err) || start_sandbox(builder, copy, err) < 0))
        return -1;
    if (step->work && step->work(builder, step->context, builder->image.config, err) < 0)
        return -1;
    if (image_save(builder->box, claim, &builder->image, err) < 0 &&
        (!make_room(builder, err) || image_save(builder->box, claim, &builder->image, err) < 0))
        return error_wrap(err, "saving the step");
    builder_end_sandbox(builder);
    return 0;
}

/* The key holds the id of the image before, so a step that is done afresh outdates all after it. */
int builder_take_step(struct builder *builder, const struct step *step, struct error *err)
{
    json_auto_t *both = json_pack("[so]", builder->image.id, json_deep_copy(step->identity));
    auto_free char *text = json_dumps(both, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        return error_no_memory(err);
    const struct digest key = digest_of(text, strlen(text));
    const struct image_claim claim = {builder->id, key.hex};

    bool force = step->force || json_is_true(json_object_get(builder->recipe, "force"));
    int cached =
        force ? 0 : image_find(builder->template.tenant, NULL, &claim, &builder->image, err);
    if (cached < 0)
        return -1;
    builder_log(builder, "info", "%s%s", cached ? "CACHED " : "", step->title);
    return cached ? 0 : do_work(builder, step, &claim, err);
}

struct operation builder_operation(const struct builder *builder, const char *user)
{
    return OPERATION(builder->box, user, ((struct wait){builder->deadline, -1}));
}

struct script_run {
    struct builder *builder;
    struct buf *said;
    struct buf complaint;
};

static void hear_script(const struct process_output *output, void *context)
{
    struct script_run *run = context;
    bool is_complaint = output->stream == STREAM_STDERR;
    if (is_complaint || !run->said)
        hear_output(output, &run->builder->log);
    if (!is_complaint && !run->said)
        return;

    struct buf *kept = is_complaint ? &run->complaint : run->said;
    if (is_complaint)
        buf_clear(kept);
    buf_add(kept, output->bytes.bytes, MIN(output->bytes.len, kept->limit - kept->len));
}

int builder_run_script(struct builder *builder, const char *script, const char *argument,
                       struct buf *said, struct error *err)
{
    struct process_end end;
    struct script_run run = {builder, said, BUF(300)};
    json_auto_t *args = json_pack("[ssss]", "-c", script, "hutch", argument);
    const struct process_spec spec = {.program = "/bin/sh", .args = args, .cwd = "/"};
    auto_operation struct operation op = builder_operation(builder, "root");

    int result = process_run(&op, &spec, &(struct process_listener){hear_script, &run}, &end, err);
    if (result == 0 && (result = process_check_end(&end, err)) < 0 && run.complaint.len > 0)
        error_fill(err, ERROR_INVALID, "%.*s", (int)strcspn(run.complaint.data, "\n"),
                   run.complaint.data);
    buf_free(&run.complaint);
    return result;
}
