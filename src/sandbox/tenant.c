#include "sandbox/tenant.h"

#include "base/lock.h"
#include "sandbox/image.h"
#include "sandbox/lifecycle.h"
#include "sandbox/snapshot.h"
#include "sandbox/volume.h"
#include "store/templates.h"
#include "store/tenants.h"

static int change(struct sandbox *box, bool erase, struct error *err)
{
    HOLD(&box->changing);
    if (erase || box->info.spec.role != ROLE_TENANT)
        return box->status.state == SANDBOX_ENDED ? 0 : lifecycle_end(box, ENDED_KILLED, err);
    return box->status.state == SANDBOX_RUNNING
               ? lifecycle_pause(box, SANDBOX_FROZEN, " by the operator", err)
               : 0;
}

/* Once it is blocked, no sandbox of its starts or resumes. */
static int block_and_change_all(int64_t tenant, bool erase, struct error *err)
{
    auto_sandbox_list struct sandbox_list all = {0};
    if (store_block_tenant(tenant, true, err) < 0 ||
        sandbox_search(
            &(struct sandbox_search){.tenant = tenant, .limit = SIZE_MAX, .unseen_too = true}, &all,
            err) < 0)
        return -1;

    int result = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct error failure;
        if (change(all.items[i], erase, &failure) < 0)
            result = error_set(err, failure.kind, "sandbox %s: %s", all.items[i]->info.id,
                               failure.message);
    }
    return result;
}

int tenant_block(int64_t tenant, struct error *err)
{
    return block_and_change_all(tenant, false, err);
}

int tenant_unblock(int64_t tenant, struct error *err)
{
    return store_block_tenant(tenant, false, err);
}

int tenant_erase(int64_t tenant, struct error *err)
{
    if (block_and_change_all(tenant, true, err) < 0 || snapshot_delete_all(tenant, err) < 0 ||
        volume_delete_all(tenant, err) < 0 || store_delete_templates(tenant, err) < 0 ||
        images_sweep(tenant, true, err) < 0)
        return -1;
    return store_delete_tenant(tenant, err);
}
