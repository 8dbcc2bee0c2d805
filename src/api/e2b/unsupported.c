/* E2B's routes that hutch lacks. SDKs would take a plain 404 to mean that the sandbox has gone. */
#include "api/services.h"
#include "base/text.h"

static int refuse(struct request *req, struct error *err)
{
    if (req->segment_count > 2 && text_equal(req->segments[0], "sandboxes")) {
        auto_sandbox struct sandbox *box = request_sandbox(req, err);
        if (!box)
            return -1;
    }
    return error_set(err, ERROR_UNSUPPORTED, "this server does not support %s %s",
                     req->route->method, req->route->pattern);
}

static const struct route routes[] = {
    {"PUT", "/sandboxes/{id}/network", NEEDS_KEY, refuse},
    {"POST", "/v3/templates", NEEDS_KEY, refuse},
    {"POST", "/volumes", NEEDS_KEY, refuse},
    {"GET", "/volumes", NEEDS_KEY, refuse},
    {"POST", "/secrets", NEEDS_KEY, refuse},
    {"GET", "/secrets", NEEDS_KEY, refuse},
    {0},
};

const struct service e2b_unsupported_service = {routes, refuse_plainly};
