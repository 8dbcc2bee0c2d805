/* A sandbox's processes and its open ports. These take a key and not its token, since a request
 * with that counts as traffic, and would wake it. */
#include "sandbox/activity.h"

#include "api/services.h"
#include "template/interpreter.h"
#include "tools/tools.h"

#define PATIENCE_MS 10000

static int check_running(const struct request *req, struct error *err)
{
    return state_is_paused(sandbox_status(req->subject).state)
               ? error_set(err, ERROR_EXISTS, "the sandbox is paused: resume it first")
               : 0;
}

/* A guest chooses its errors, and none may pass for a fault of the key's or of the server's. */
static int blame_sandbox(struct error *err)
{
    if (status_for(err) == 401 || err->kind == ERROR_INTERNAL)
        err->kind = ERROR_UNAVAILABLE;
    return -1;
}

static int processes(struct request *req, struct error *err)
{
    if (check_running(req, err) < 0)
        return -1;
    auto_operation struct operation op =
        OPERATION(req->subject, NULL, http_wait(req->http, PATIENCE_MS));
    activity_begin_processes(&op);
    reply_begin_array(req, NULL);
    struct running_process each;
    int result;
    while ((result = activity_next_process(&op, &each, err)) > 0) {
        json_t *item = json_pack("{sI sI so so sI sI}", "pid", each.pid, "parent", each.parent,
                                 "user", json_text(each.user), "command", json_text(each.command),
                                 "cpu_ms", each.cpu_ms, "memory_bytes", each.memory_bytes);
        if (reply_add_item(req, item, err) < 0)
            return -1;
    }
    return result < 0 ? blame_sandbox(err) : reply_end_array(req, 200);
}

static int ports(struct request *req, struct error *err)
{
    if (check_running(req, err) < 0)
        return -1;
    auto_operation struct operation op =
        OPERATION(req->subject, NULL, http_wait(req->http, PATIENCE_MS));
    activity_begin_ports(&op);
    reply_begin_array(req, NULL);
    int64_t port = 0;
    int result;
    while ((result = activity_next_port(&op, &port, err)) > 0) {
        bool is_private =
            sandbox_info(req->subject)->spec.private_traffic || port == INTERPRETER_PORT;
        json_t *item = json_pack("{sI so sb}", "port", port, "url",
                                 tools_preview_url(req->subject, port), "public", !is_private);
        if (reply_add_item(req, item, err) < 0)
            return -1;
    }
    return result < 0 ? blame_sandbox(err) : reply_end_array(req, 200);
}

/* A command line can hold a secret, so it is only for those who could run `ps` there. */
static const struct route routes[] = {
    {"GET", "/v1/sandboxes/{id}/processes", NEEDS_KEY_AND_TIME, TO_ATTACH, processes},
    {"GET", "/v1/sandboxes/{id}/ports", NEEDS_KEY_AND_TIME, TO_SEE, ports},
    {0},
};

const struct service v1_activity_service = {routes, refuse_plainly};
