#include "base/ration.h"

#include <stdbool.h>

#include "base/lock.h"

/* There is one for each owner that holds anything. */
struct holding {
    int64_t owner;
    int64_t amount;
    LIST_ENTRY(holding) link;
};

static struct holding *find_holding(const struct ration *ration, int64_t owner)
{
    struct holding *holding;
    LIST_FOREACH (holding, &ration->holdings, link)
        if (holding->owner == owner)
            break;
    return holding;
}

static int resize(struct share *share, int64_t amount, bool capped, struct error *err)
{
    struct ration *ration = share->ration;
    int64_t more = amount - share->amount;
    if (more == 0)
        return 0;

    HOLD(&ration->lock);
    struct holding *holding = find_holding(ration, share->owner);
    if (capped && more > 0 && more > ration->for_one - (holding ? holding->amount : 0))
        return error_set(err, ERROR_LIMIT, "%s", ration->none_yours);
    if (capped && more > 0 && more > ration->for_all - ration->total)
        return error_set(err, ERROR_UNAVAILABLE, "%s", ration->none_left);

    if (!holding) {
        if (!(holding = calloc(1, sizeof *holding)))
            return error_no_memory(err);
        holding->owner = share->owner;
        LIST_INSERT_HEAD(&ration->holdings, holding, link);
    }
    share->amount = amount;
    ration->total += more;
    if ((holding->amount += more) == 0) {
        LIST_REMOVE(holding, link);
        free(holding);
    }
    return 0;
}

int share_resize(struct share *share, int64_t amount, struct error *err)
{
    return resize(share, amount, true, err);
}

void share_impose(struct share *share, int64_t amount)
{
    struct error uncounted;
    (void)resize(share, amount, false, &uncounted);
}

void share_return(struct share *share)
{
    share_impose(share, 0);
}
