/* The sandboxes that have ended, in the shape of E2B's listing and with the reason. */
#include "api/e2b/describe.h"
#include "api/services.h"

static int add_ended(const struct ending *ending, const struct sandbox_spec *spec, void *req,
                     struct error *err)
{
    return reply_add_item(req, describe_ended(ending, spec), err);
}

static int list(struct request *req, struct error *err)
{
    reply_begin_array(req, NULL);
    return journal_each_ended(&req->key, req->tenant, NULL, add_ended, req, err) < 0
               ? -1
               : reply_end_array(req, 200);
}

static const struct route routes[] = {
    {"GET", "/v1/ended-sandboxes", NEEDS_KEY, TO_READ, list},
    {0},
};

const struct service v1_ended_service = {routes, refuse_plainly};
