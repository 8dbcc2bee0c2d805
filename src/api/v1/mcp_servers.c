/* The upstream MCP servers: how they are, and the operator's list of them. */
#include "api/services.h"
#include "tools/upstream/upstream.h"

static int list(struct request *req, struct error *err)
{
    return reply_json(req, 200, upstream_servers(req->key.is_operator ? ANY_TENANT : req->tenant));
}

/* The body is read as text, so that an error can name its line. */
static int replace(struct request *req, struct error *err)
{
    auto_buf struct buf text = BUF(UPSTREAM_LIST_MAX);
    if (source_fill(&req->held_body, &text, SIZE_MAX, "the request's body", err) < 0 ||
        upstream_replace(&text, err) < 0)
        return -1;
    return list(req, err);
}

static const struct route routes[] = {
    {"GET", "/v1/mcp-servers", NEEDS_KEY, TO_READ, list},
    {"PUT", "/v1/mcp-servers", NEEDS_OPERATOR, BY_ACCESS, replace},
    {0},
};

const struct service v1_mcp_servers_service = {routes, refuse_plainly};
