/* Building the built-in templates, and following that. */
#include "api/services.h"
#include "template/allowed.h"
#include "template/builtin.h"

static struct builtin *find(const struct request *req, struct error *err)
{
    struct builtin *builtin = builtin_named(request_param(req, "name"));
    if (!builtin)
        error_fill(err, ERROR_NOT_FOUND,
                   "the templates that can be built are " BASE_TEMPLATE
                   " and " INTERPRETER_TEMPLATE);
    return builtin;
}

static int get(struct request *req, struct error *err)
{
    const struct builtin *builtin = find(req, err);
    return builtin ? reply_json(req, 200, builtin_describe(builtin)) : -1;
}

static int build(struct request *req, struct error *err)
{
    struct builtin *builtin = find(req, err);
    return !builtin || allowed_to_change(&req->key, request_param(req, "name"), err) < 0 ||
                   builtin_build(builtin, err) < 0
               ? -1
               : reply_json(req, 202, builtin_describe(builtin));
}

static const struct route routes[] = {
    {"GET", "/v1/templates/{name}", NEEDS_KEY, TO_READ, get},
    {"POST", "/v1/templates/{name}/build", NEEDS_KEY, TO_WORK, build},
    {0},
};

const struct service v1_templates_service = {routes, refuse_plainly};
