/* The small plain routes that E2B serves from inside a sandbox. */
#include "api/services.h"

static int health(struct request *req, struct error *err)
{
    return reply_empty(req, 204);
}

static int envs(struct request *req, struct error *err)
{
    return reply_json(req, 200, json_deep_copy(sandbox_info(req->box)->spec.env));
}

static const struct route routes[] = {
    {"GET", "/health", NEEDS_SANDBOX_ID, BY_ACCESS, health},
    {"GET", "/envs", NEEDS_TOKEN, BY_ACCESS, envs},
    {0},
};

const struct service e2b_envd_service = {routes, refuse_plainly};
