#include "api/budget.h"

#include "base/lock.h"

/* Each count is by kind: to the server, then to sandboxes. */
struct usage {
    int64_t tenant;
    size_t counts[2];
    LIST_ENTRY(usage) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, usage) busy_tenants = LIST_HEAD_INITIALIZER(busy_tenants);
static size_t totals[2];

static struct usage *usage_of(int64_t tenant)
{
    struct usage *usage;
    LIST_FOREACH (usage, &busy_tenants, link)
        if (usage->tenant == tenant)
            return usage;
    if ((usage = calloc(1, sizeof *usage))) {
        usage->tenant = tenant;
        LIST_INSERT_HEAD(&busy_tenants, usage, link);
    }
    return usage;
}

int budget_take(const struct request *req, struct share *share, struct error *err)
{
    bool to_sandbox = req->box != NULL;
    size_t for_all = req->settings->max_connections / 4 * (to_sandbox ? 3 : 1);
    size_t for_one = for_all / 2;

    HOLD(&lock);
    if (totals[to_sandbox] >= for_all)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the server has too many requests open: try again shortly");
    struct usage *usage = usage_of(req->tenant);
    if (!usage)
        return error_no_memory(err);
    if (usage->counts[to_sandbox] >= for_one)
        return error_set(err, ERROR_LIMIT, "this tenant has %zu requests open already: close some",
                         for_one);

    usage->counts[to_sandbox]++;
    totals[to_sandbox]++;
    *share = (struct share){usage, to_sandbox};
    return 0;
}

void budget_return(struct share *share)
{
    struct usage *usage = TAKE(share->usage);
    if (!usage)
        return;
    HOLD(&lock);
    totals[share->to_sandbox]--;
    if (--usage->counts[share->to_sandbox] == 0 && usage->counts[!share->to_sandbox] == 0) {
        LIST_REMOVE(usage, link);
        free(usage);
    }
}
