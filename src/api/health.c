#include "api/services.h"
#include "template/builtin.h"

static int health(struct request *req, struct error *err)
{
    return builtins_check_base(err) < 0 ? -1 : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"GET", "/health", OPEN_TO_ALL, BY_ACCESS, health},
    {0},
};

const struct service health_service = {routes, refuse_plainly};
