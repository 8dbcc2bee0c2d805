#include "js/host.h"

#include "js/world.h"

static struct channel gateway;

void host_connect(int socket)
{
    gateway = CHANNEL(socket);
}

void host_send(enum script_message type, int64_t id, struct span value)
{
    struct error err;
    script_put(&gateway.out, type, id, value);
    if (channel_flush(&gateway, WAIT_FOREVER, &err) < 0)
        _exit(1);
}

JSValue host_receive(JSContext *context, int *type, int64_t *id)
{
    struct error err;
    struct frame frame;
    auto_buf struct buf value = BUF(SCRIPT_GIVEN_MAX);
    do {
        if (channel_receive(&gateway, &frame, WAIT_FOREVER, &err) < 0)
            _exit(0);
    } while (!script_take(&frame, &value, id));
    *type = frame.type;
    return value.failed ? JS_ThrowOutOfMemory(context)
           : value.len  ? JS_ParseJSON(context, value.data, value.len, "message")
                        : JS_UNDEFINED;
}

/* JSON.stringify escapes a surrogate only if it is alone, and then no UTF-8 can stand for it. */
static void replace_lone_surrogates(struct buf *json)
{
    for (char *at = json->data; at && (at = strchr(at, '\\')); at += 2)
        if (at[1] == 'u' && at[2] == 'd')
            memcpy(at + 2, (char[]){'f', 'f', 'f', 'd'}, 4);
}

static JSValue send_value(JSContext *context, JSValueConst self, int count, JSValueConst *args)
{
    int type;
    int64_t id;
    if (JS_ToInt32(context, &type, args[0]) < 0 || JS_ToInt64(context, &id, args[1]) < 0)
        return JS_EXCEPTION;
    JSValue json = JS_JSONStringify(context, args[2], JS_UNDEFINED, JS_UNDEFINED);
    if (JS_IsException(json))
        return json;

    auto_buf struct buf value = BUF(SCRIPT_SENT_MAX);
    if (!JS_IsUndefined(json)) {
        size_t len;
        const char *text = JS_ToCStringLen(context, &len, json);
        JS_FreeValue(context, json);
        if (!text)
            return JS_EXCEPTION;
        buf_add(&value, text, len);
        JS_FreeCString(context, text);
    }
    if (value.failed)
        return JS_ThrowRangeError(context, "it is larger than %zu MiB, as JSON",
                                  SCRIPT_SENT_MAX / MIB);
    replace_lone_surrogates(&value);
    host_send((enum script_message)type, id, (struct span){buf_str(&value), value.len});
    return JS_UNDEFINED;
}

static JSValue evaluate(JSContext *context, JSValueConst self, int count, JSValueConst *args)
{
    size_t len;
    const char *source = JS_ToCStringLen(context, &len, args[0]),
               *name = JS_ToCString(context, args[1]);
    JSValue value =
        source && name ? JS_Eval(context, source, len, name, JS_EVAL_TYPE_GLOBAL) : JS_EXCEPTION;
    JS_FreeCString(context, source);
    JS_FreeCString(context, name);
    return value;
}

static JSValue stage(JSContext *context, JSValueConst self, int count, JSValueConst *args)
{
    int64_t now_ms, seed;
    if (JS_ToInt64(context, &now_ms, args[0]) < 0 || JS_ToInt64(context, &seed, args[1]) < 0)
        return JS_EXCEPTION;
    world_stage(now_ms, (uint64_t)seed, JS_ToBool(context, args[2]));
    return JS_UNDEFINED;
}

static JSValue draw(JSContext *context, JSValueConst self, int count, JSValueConst *args)
{
    return JS_NewFloat64(context, world_random());
}

static const JSCFunctionListEntry exports[] = {
    JS_CFUNC_DEF("send", 3, send_value),
    JS_CFUNC_DEF("evaluate", 2, evaluate),
    JS_CFUNC_DEF("stage", 3, stage),
};

static int fill_module(JSContext *context, JSModuleDef *module)
{
    return JS_SetModuleExportList(context, module, exports, COUNT(exports));
}

int host_install(JSContext *context)
{
    JSModuleDef *module = JS_NewCModule(context, "host", fill_module);
    if (!module || JS_AddModuleExportList(context, module, exports, COUNT(exports)) < 0)
        return -1;
    JSValue math = JS_GetPropertyStr(context, JS_GetGlobalObject(context), "Math");
    return JS_SetPropertyStr(context, math, "random", JS_NewCFunction(context, draw, "random", 0));
}
