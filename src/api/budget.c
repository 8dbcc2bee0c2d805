#include "api/budget.h"

#include "http/server.h"
#include "template/interpreter.h"

#define OPERATOR_ON_A_VISIT 0  /* which is no tenant's id */
#define FREE_MEMORY (64 * KIB) /* so that a small request is never refused for the large ones */
#define ALL_PROCESSES ((int64_t)1 << 32)

#define REQUESTS                                                                                   \
    {                                                                                              \
        .none_left = "the server has too many requests open: try again shortly",                   \
        .none_yours = "this tenant has too many requests open: close some",                        \
    }

static struct ration to_server = REQUESTS, to_sandboxes = REQUESTS;

/* Anyone may visit a preview or follow a link, and that must not keep its tenant from running
 * commands. */
static struct ration visits = {
    .none_left = "the server's previews have too many visitors: try again shortly",
    .none_yours = "this tenant's previews have too many visitors: try again shortly",
};

/* Each visit also takes one of its sandbox's processes, whatever number of those it has, and
 * often a thread of its server's too. */
static struct ration processes = {
    .for_all = INT64_MAX,
    .for_one = ALL_PROCESSES / 4,
    .none_yours = "this sandbox has too many visitors: try again shortly",
};

static struct ration memory = {
    .for_all = 1024 * MIB,
    .for_one = 256 * MIB,
    .none_left = "the server is holding too many large requests: try again shortly",
    .none_yours = "this tenant has too many large requests open: wait for some to finish",
};

void budget_prepare(const struct api_settings *settings)
{
    to_server.for_all = (int64_t)settings->max_connections / 4;
    to_sandboxes.for_all = 3 * to_server.for_all;
    to_server.for_one = to_server.for_all / 2;
    to_sandboxes.for_one = to_sandboxes.for_all / 2;
    visits.for_all = to_sandboxes.for_all / 2;
    visits.for_one = to_sandboxes.for_one / 2;
}

int budget_charge(struct request *req, size_t bytes, struct error *err)
{
    req->charged += bytes;
    return share_resize(&req->memory, (int64_t)(req->charged / FREE_MEMORY * FREE_MEMORY), err);
}

void budget_refund(struct request *req)
{
    req->charged = 0;
    share_return(&req->memory);
}

static int read_and_charge(struct source *source, struct span *piece, struct error *err)
{
    struct request *req = (struct request *)source;
    int result = source_read(&req->http->body, piece, err);
    if (result <= 0)
        return result;

    return budget_charge(req, json_footprint(piece->bytes, piece->len), err) < 0 ? -1 : 1;
}

static int admit_visitor(struct request *req, struct error *err)
{
    req->visit = (struct share){.ration = &visits, .owner = req->tenant};
    if (req->route->access == NEEDS_ARTIFACT_LINK)
        return share_resize(&req->visit, 1, err);
    if (req->route->access != NEEDS_TRAFFIC_TOKEN_IF_PRIVATE || req->port == INTERPRETER_PORT)
        return 0;
    req->process = (struct share){.ration = &processes, .owner = (intptr_t)req->box};
    int64_t one_process = ALL_PROCESSES / sandbox_info(req->box)->spec.limits.processes;
    return share_resize(&req->process, one_process, err) < 0 ? -1
                                                             : share_resize(&req->visit, 1, err);
}

int budget_admit(struct request *req, struct error *err)
{
    req->held_body.read = read_and_charge;
    /* Or a tenant that had used up its share could keep the operator out. */
    int64_t payer = req->is_visit ? OPERATOR_ON_A_VISIT : req->tenant;
    req->memory = (struct share){.ration = &memory, .owner = payer};
    bool may_last = req->route->access >= NEEDS_KEY_AND_TIME;
    req->thread = (struct share){.ration = may_last ? &to_sandboxes : &to_server, .owner = payer};
    if (admit_visitor(req, err) < 0 || share_resize(&req->thread, 1, err) < 0)
        return -1;
    return http_keep_connection(req->http, err);
}

void budget_release(struct request *req)
{
    share_return(&req->thread);
    share_return(&req->visit);
    share_return(&req->process);
    share_return(&req->memory);
}
