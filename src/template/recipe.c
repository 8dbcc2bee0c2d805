#include "template/recipe.h"

#include "base/text.h"
#include "http/json.h"
#include "sandbox/startup.h"
#include "template/builtin.h"
#include "template/from_image.h"
#include "template/steps.h"

#define STEPS_MAX 500
#define READY_TIMEOUT_MS 600000
#define BUILTIN_POLL_MS 500

/* The images that E2B's SDKs name by default are built in here. */
const char *recipe_template(const json_t *recipe)
{
    static const char *const stand_ins[][2] = {{"e2bdev/base", BASE_TEMPLATE},
                                               {"e2bdev/code-interpreter", INTERPRETER_TEMPLATE}};
    const char *image = json_string_value(json_object_get(recipe, "fromImage"));
    const char *template = json_string_value(json_object_get(recipe, "fromTemplate"));
    for (size_t i = 0; image && i < COUNT(stand_ins); i++) {
        const char *tag = text_after(image, stand_ins[i][0]);
        if (tag && (!*tag || text_equal(tag, ":latest")))
            return stand_ins[i][1];
    }
    return template                                                          ? template
           : image || json_is_object(json_object_get(recipe, "fromArchive")) ? NULL
                                                                             : BASE_TEMPLATE;
}

int recipe_check(json_t *recipe, struct error *err)
{
    static const char *const known[] = {
        "fromImage", "fromImageRegistry", "fromTemplate", "fromArchive", "steps",
        "startCmd",  "readyCmd",          "force",        NULL};
    const char *image = NULL, *template = NULL, *command;
    json_t *archive = NULL, *steps = NULL, *step;
    if (member_check_known(recipe, known, err) < 0 ||
        member_str(recipe, "fromImage", &image, err) < 0 ||
        member_str(recipe, "fromTemplate", &template, err) < 0 ||
        member_object(recipe, "fromArchive", &archive, err) < 0 ||
        member_array(recipe, "steps", &steps, err) < 0 ||
        member_str(recipe, "startCmd", &command, err) < 0 ||
        member_str(recipe, "readyCmd", &command, err) < 0 ||
        member_bool(recipe, "force", &(bool){false}, err) < 0)
        return -1;
    if (!!image + !!template + !!archive > 1)
        return error_set(err, ERROR_INVALID,
                         "give only one of fromImage, fromTemplate and fromArchive");
    if (json_array_size(steps) > STEPS_MAX)
        return error_set(err, ERROR_INVALID, "a build can have %d steps", STEPS_MAX);

    size_t i;
    json_array_foreach (steps, i, step)
        if (step_check(step, err) < 0)
            return error_wrap(err, "step %zu", i + 1);
    return recipe_template(recipe) ? 0 : from_image_check(recipe, err);
}

static int await_builtin(struct builder *builder, struct builtin *builtin,
                         struct sandbox_spec *spec, struct error *err)
{
    if (builtin_apply(builtin, spec, err) == 0)
        return 0;
    builder_log(builder, "info", "waiting for the template %s, which is built once",
                spec->template_name);
    while (builtin_is_building(builtin) && !builder->is_canceled &&
           clock_steady_ms() < builder->deadline)
        clock_sleep_ms(BUILTIN_POLL_MS);
    return builtin_check_built(builtin, err);
}

static int from_builtin(struct builder *builder, struct builtin *builtin, struct error *err)
{
    struct sandbox_spec spec = {0};
    if (await_builtin(builder, builtin, &spec, err) < 0)
        return -1;
    char title[64];
    text_format(title, sizeof title, "FROM %s", spec.template_name);
    json_auto_t *layer = json_string(spec.layer);
    if (!(builder->image.config = json_pack("{sO s{}}", "layer", layer, "env")))
        return error_no_memory(err);
    return builder_take_step(builder, &(struct step){title, .identity = layer}, err);
}

static int from_template(struct builder *builder, const char *reference, struct error *err)
{
    static const char *const inherited[] = {"start_command", "ready_command"};
    auto_origin struct origin origin = {0};
    if (builtin_named(reference))
        return from_builtin(builder, builtin_named(reference), err);
    if (template_resolve(builder->template.tenant, reference, &origin, err) < 0) {
        if (snapshot_find(builder->template.tenant, reference, &origin.snapshot,
                          &(struct error){0}) == 0)
            error_fill(err, ERROR_INVALID, "%s is a snapshot, and a build cannot start from one",
                       reference);
        return -1;
    }

    builder_log(builder, "info", "FROM %s", reference);
    builder->image = origin.image;
    origin.image.config = NULL;
    for (size_t i = 0; i < COUNT(inherited); i++)
        json_object_set(builder->settings, inherited[i],
                        json_object_get(origin.build.settings, inherited[i]));
    return store_note_build_image(builder->id, builder->image.id, err);
}

/* A new start command does not keep the ready command of the one that it replaces. */
static int finalize(struct builder *builder, struct error *err)
{
    json_t *start = json_object_get(builder->recipe, "startCmd");
    json_t *ready = json_object_get(builder->recipe, "readyCmd");
    if (json_string_length(start) > 0) {
        json_object_set(builder->settings, "start_command", start);
        json_object_del(builder->settings, "ready_command");
    }
    if (json_string_length(ready) > 0)
        json_object_set(builder->settings, "ready_command", ready);

    text_format(builder->step, sizeof builder->step, "finalize");
    if (builder_try_out(builder, err) < 0)
        return -1;
    const struct sandbox_spec *spec = &sandbox_info(builder->box)->spec;
    if (spec->start_command)
        builder_log(builder, "info", "trying the start command: %s", spec->start_command);
    if (spec->ready_command)
        builder_log(builder, "info", "waiting for the ready command: %s", spec->ready_command);
    return startup_run(builder->box, READY_TIMEOUT_MS, &builder->output, err);
}

int recipe_follow(struct builder *builder, struct error *err)
{
    const char *template = recipe_template(builder->recipe);
    if ((template ? from_template(builder, template, err) : from_image(builder, err)) < 0)
        return -1;

    const json_t *steps = json_object_get(builder->recipe, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        text_format(builder->step, sizeof builder->step, "%zu", i + 1);
        if (step_take(builder, json_array_get(steps, i), json_array_size(steps), err) < 0)
            return -1;
    }
    return finalize(builder, err);
}
