/* The action log. */
#include "store/actions.h"

#include "api/page.h"
#include "api/services.h"
#include "base/text.h"

static int add(const struct action *action, void *page, struct error *err)
{
    return page_add(page, action->number,
                    json_pack("{ss so ss ss sb so* ss*}", "id", action->id, "tool",
                              json_text(action->tool), "at", clock_format(action->at_ms).text,
                              "outcome", action->outcome, "success",
                              !text_equal(action->outcome, "failed"), "duration_ms",
                              action->duration_ms < 0 ? NULL : json_integer(action->duration_ms),
                              "parent", action->parent),
                    err);
}

static int list(struct request *req, struct error *err)
{
    struct page page;
    if (page_begin(req, &page, err) < 0 ||
        store_each_action(req->tenant, page.token, page.room + 1, add, &page, err) < 0)
        return -1;
    return reply_end_array(req, 200);
}

static const struct route routes[] = {
    {"GET", "/v1/actions", NEEDS_KEY, TO_READ, list},
    {0},
};

const struct service v1_actions_service = {routes, refuse_plainly};
