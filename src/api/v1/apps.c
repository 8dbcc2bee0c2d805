/* Published apps. */
#include "tools/script/apps.h"

#include "api/services.h"
#include "api/v1/scripted.h"
#include "base/text.h"
#include "store/apps.h"

static int publish(struct request *req, struct error *err)
{
    auto_scripted struct scripted run = {0};
    json_t *source, *bindings = NULL;
    if (scripted_begin(req, (const char *[]){"bundle", "connections", NULL}, &run, err) < 0 ||
        !(source = scripted_source(req, "bundle", err)) ||
        member_object(req->body, "connections", &bindings, err) < 0 ||
        app_publish(&run.caller, request_param(req, "name"), source, bindings, &run.outcome, err) <
            0)
        return -1;
    return run.outcome.kind ? scripted_reply_failure(req, &run.outcome, err)
                            : reply_json(req, 200, TAKE(run.outcome.result));
}

static int list(struct request *req, struct error *err)
{
    json_t *apps = store_list_apps(req->tenant, err);
    return apps ? reply_json(req, 200, apps) : -1;
}

static int run_app(struct request *req, struct error *err)
{
    auto_scripted struct scripted run = {0};
    struct target target = {.source = FROM_APP};
    json_t *input = NULL;
    if (scripted_begin(req, (const char *[]){"input", NULL}, &run, err) < 0 ||
        member_object(req->body, "input", &input, err) < 0)
        return -1;
    if (!text_format(target.tool, sizeof target.tool, "%s", request_param(req, "name")) ||
        !store_has_app(req->tenant, target.tool))
        return error_set(err, ERROR_NOT_FOUND, "there is no app \"%.100s\"", target.tool);

    json_auto_t *answer = dispatch(&run.caller, &target, input, err);
    json_t *data = json_object_get(answer, "data"), *failure = json_object_get(answer, "error"),
           *details = json_object_get(failure, "details");
    if (data)
        return reply_json(req, 200,
                          json_pack("{sO sO}", "output", json_object_get(data, "output"), "logs",
                                    json_object_get(data, "logs")));
    if (details)
        return scripted_reply_failure(
            req,
            &(struct outcome){.logs = json_object_get(details, "logs"),
                              .kind = member_text(details, "kind"),
                              .message = json_object_get(details, "error")},
            err);
    return failure
               ? error_set(err,
                           text_equal(member_text(failure, "code"), "limit") ? ERROR_LIMIT
                                                                             : ERROR_UNAVAILABLE,
                           "%s", member_text(failure, "message"))
               : -1;
}

static int remove_app(struct request *req, struct error *err)
{
    return store_delete_app(req->tenant, request_param(req, "name"), err) < 0
               ? -1
               : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"PUT", "/v1/apps/{name}", NEEDS_KEY_AND_TIME, TO_MANAGE, publish},
    {"GET", "/v1/apps", NEEDS_KEY, TO_READ, list},
    {"POST", "/v1/apps/{name}/run", NEEDS_KEY_AND_TIME, TO_WORK, run_app},
    {"DELETE", "/v1/apps/{name}", NEEDS_KEY, TO_MANAGE, remove_app},
    {0},
};

const struct service v1_apps_service = {routes, refuse_plainly};
