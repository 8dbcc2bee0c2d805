#include "js/engine.h"

#include "base/embed.h"
#include "base/text.h"
#include "js/heap.h"
#include "js/host.h"

#define STACK_LIMIT MIB
#define SPARE_MEMORY MIB /* to report a failure with */

EMBED(bridge_js, "bridge.js");
EMBED(bundle_js, "bundle.js");
EMBED(execute_js, "execute.js");
EMBED(main_js, "main.js");
EMBED(schema_js, "schema.js");

static const struct {
    const char *name;
    const char *source;
} prelude[] = {
    {"hutch:bridge.js", bridge_js},   {"hutch:bundle.js", bundle_js},
    {"hutch:execute.js", execute_js}, {"hutch:main.js", main_js},
    {"hutch:schema.js", schema_js},
};

static JSRuntime *runtime;
static JSContext *context;
static size_t memory;
static JSValue on_rejection, on_message, on_idle, on_fault; /* main.js's */

static char *name_module(JSContext *unused, const char *importer, const char *name, void *opaque)
{
    char whole[64];
    const char *file = text_after(name, "./");
    text_format(whole, sizeof whole, "%s%s", file ? "hutch:" : "", file ? file : name);
    return js_strdup(context, whole);
}

static JSModuleDef *load_module(JSContext *unused, const char *name, void *opaque)
{
    for (size_t i = 0; i < COUNT(prelude); i++) {
        if (!text_equal(prelude[i].name, name))
            continue;
        JSValue module = JS_Eval(context, prelude[i].source, strlen(prelude[i].source), name,
                                 JS_EVAL_TYPE_MODULE | JS_EVAL_FLAG_COMPILE_ONLY);
        return JS_IsException(module) ? NULL : JS_VALUE_GET_PTR(module);
    }
    JS_ThrowReferenceError(context, "the prelude has no %s", name);
    return NULL;
}

static char *refuse_module(JSContext *unused, const char *importer, const char *name, void *opaque)
{
    JS_ThrowReferenceError(context, "there are no modules here, so '%s' cannot be imported", name);
    return NULL;
}

static int run_jobs(void)
{
    int ran;
    for (JSContext *where; (ran = JS_ExecutePendingJob(runtime, &where)) > 0;)
        continue;
    return ran;
}

static void track_rejection(JSContext *unused, JSValueConst promise, JSValueConst reason,
                            JS_BOOL is_caught, void *opaque)
{
    JSValue result = JS_Call(context, on_rejection, JS_UNDEFINED, 3,
                             (JSValue[]){promise, reason, JS_NewBool(context, is_caught)});
    JS_FreeValue(context, JS_IsException(result) ? JS_GetException(context) : result);
}

static int load_prelude(struct error *err)
{
    JS_SetModuleLoaderFunc(runtime, name_module, load_module, NULL);
    JSModuleDef *module =
        host_install(context) < 0 ? NULL : load_module(context, "hutch:main.js", NULL);
    JSValue loading =
        module ? JS_EvalFunction(context, JS_MKPTR(JS_TAG_MODULE, module)) : JS_EXCEPTION;
    if (JS_IsException(loading) || run_jobs() < 0 ||
        JS_PromiseState(context, loading) != JS_PROMISE_FULFILLED) {
        JSValue reason =
            JS_IsException(loading) ? JS_GetException(context) : JS_PromiseResult(context, loading);
        return error_set(err, ERROR_INTERNAL, "loading the prelude: %s",
                         JS_ToCString(context, reason));
    }

    JSValue exports = JS_GetModuleNamespace(context, module);
    on_rejection = JS_GetPropertyStr(context, exports, "onRejection");
    JS_SetHostPromiseRejectionTracker(runtime, track_rejection, NULL);
    on_message = JS_GetPropertyStr(context, exports, "onMessage");
    on_idle = JS_GetPropertyStr(context, exports, "onIdle");
    on_fault = JS_GetPropertyStr(context, exports, "onFault");
    JS_SetModuleLoaderFunc(runtime, refuse_module, NULL, NULL);
    return 0;
}

static void report_hunger(void)
{
    host_send(SCRIPT_STARVED, 0, (struct span){"", 0});
}

int engine_prepare(size_t memory_limit, struct error *err)
{
    memory = memory_limit;
    if (!(runtime = heap_new_runtime(report_hunger)) || !(context = JS_NewContext(runtime)))
        return error_no_memory(err);
    JS_SetMaxStackSize(runtime, STACK_LIMIT);
    if (load_prelude(err) < 0)
        return -1;

    /* A collection touches every object, and so has a worker copy every page. */
    JS_RunGC(runtime);
    JS_SetGCThreshold(runtime, 2 * MIB);
    JS_SetMemoryLimit(runtime, memory);
    return 0;
}

/* Takes the arguments. */
static int call(JSValue function, int count, JSValue *args)
{
    JSValue result = JS_Call(context, function, JS_UNDEFINED, count, args);
    for (int i = 0; i < count; i++)
        JS_FreeValue(context, args[i]);
    JS_FreeValue(context, result);
    return JS_IsException(result) ? -1 : 0;
}

static int take_message(void)
{
    int type;
    int64_t id;
    JSValue value = host_receive(context, &type, &id);
    if (JS_IsException(value) ||
        call(on_message, 3,
             (JSValue[]){JS_NewInt32(context, type), JS_NewInt64(context, id), value}) < 0 ||
        run_jobs() < 0)
        return -1;
    return call(on_idle, 0, NULL);
}

void engine_serve(int gateway)
{
    host_connect(gateway);
    while (take_message() == 0)
        continue;
    JS_SetMemoryLimit(runtime, memory + SPARE_MEMORY);
    _exit(call(on_fault, 1, (JSValue[]){JS_GetException(context)}) < 0);
}
