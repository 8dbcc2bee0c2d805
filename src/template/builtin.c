#include "template/builtin.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/thread.h"
#include "http/json.h"
#include "sandbox/profiles/native.h"
#include "template/progress.h"

enum status {
    ABSENT,
    BUILDING,
    READY,
    FAILED
};

static const char *const status_names[] = {
    [ABSENT] = "absent", [BUILDING] = "building", [READY] = "ready", [FAILED] = "failed"};

static struct builtin {
    const char *name;
    const char *layer;
    const char *needs;

    /* Under the lock. The last two are of the latest build. */
    enum status status;
    json_t *log;
    struct error failure;
} builtins[] = {
    {BASE_TEMPLATE, BASE_LAYER, "a Debian mirror", .status = BUILDING},
    {INTERPRETER_TEMPLATE, INTERPRETER_LAYER, "PyPI", .status = ABSENT},
};

static struct builtin *const base = &builtins[0];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static enum status status_of(const struct builtin *builtin)
{
    HOLD(&lock);
    return builtin->status;
}

static void set_status(struct builtin *builtin, enum status status, const struct error *failure)
{
    HOLD(&lock);
    builtin->status = status;
    if (failure)
        builtin->failure = *failure;
}

static void add_to_log(const char *line, void *context)
{
    struct builtin *builtin = context;
    HOLD(&lock);
    json_array_append_new(builtin->log, json_text(line));
}

static int build(struct builtin *builtin, struct error *err)
{
    struct progress progress = progress_begin(builtin->name, add_to_log, builtin);
    int result = native_make_layer(builtin->layer, progress_take, &progress, err);
    progress_end(&progress, result < 0);
    if (result < 0)
        error_prefix(err, "making the %s template, which needs %s", builtin->name, builtin->needs);
    set_status(builtin, result < 0 ? FAILED : READY, result < 0 ? err : NULL);
    return result;
}

void builtins_find(void)
{
    for (struct builtin *builtin = base; builtin < builtins + COUNT(builtins); builtin++)
        if (native_has_layer(builtin->layer))
            set_status(builtin, READY, NULL);
}

int builtins_prepare(struct error *err)
{
    return status_of(base) == READY ? 0 : build(base, err);
}

int builtins_check_base(struct error *err)
{
    if (status_of(base) == READY)
        return 0;
    return error_set(err, ERROR_UNAVAILABLE,
                     "the server is still making its base template, which takes a minute or two at "
                     "its first start");
}

struct builtin *builtin_named(const char *name)
{
    for (size_t i = 0; i < COUNT(builtins); i++) {
        const char *tag = text_after(name, builtins[i].name);
        if (tag && (!*tag || text_equal(tag, ":default")))
            return &builtins[i];
    }
    return NULL;
}

static void *build_in_background(void *builtin)
{
    struct error err;
    if (build(builtin, &err) < 0)
        log_warning("%s", err.message);
    else
        log_info("the %s template is ready", ((struct builtin *)builtin)->name);
    return NULL;
}

int builtin_build(struct builtin *builtin, struct error *err)
{
    if (builtins_check_base(err) < 0)
        return -1;
    HOLD(&lock);
    if (builtin->status == BUILDING || builtin->status == READY)
        return 0;
    if (thread_start(build_in_background, builtin, err) < 0)
        return -1;
    json_decref(builtin->log);
    builtin->log = json_array();
    builtin->status = BUILDING;
    return 0;
}

bool builtin_is_building(const struct builtin *builtin)
{
    return status_of(builtin) == BUILDING;
}

int builtin_check_built(const struct builtin *builtin, struct error *err)
{
    HOLD(&lock);
    if (builtin->status == READY)
        return 0;
    return error_set(err, ERROR_UNAVAILABLE, "the template %s is not built%s%s", builtin->name,
                     builtin->status == FAILED ? ": " : "",
                     builtin->status == FAILED ? builtin->failure.message : "");
}

json_t *builtin_describe(const struct builtin *builtin)
{
    HOLD(&lock);
    return json_pack("{ss ss so so*}", "name", builtin->name, "status",
                     status_names[builtin->status], "log",
                     builtin->log ? json_deep_copy(builtin->log) : json_array(), "error",
                     builtin->status == FAILED ? json_text(builtin->failure.message) : NULL);
}

int builtin_apply(struct builtin *builtin, struct sandbox_spec *spec, struct error *err)
{
    spec->template_name = builtin->name;
    spec->layer = builtin->layer;
    enum status status = status_of(builtin);
    if (status == READY && status_of(base) == READY)
        return 0;
    if (builtin_build(builtin, err) < 0)
        return -1;
    return error_set(
        err, ERROR_UNAVAILABLE,
        "the template %s is being built%s, which takes a few minutes and happens once: "
        "try again then, or follow it with `hutch template build %s`",
        builtin->name, status == FAILED ? " again, after a failure" : "", builtin->name);
}
