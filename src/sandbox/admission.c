#include "sandbox/admission.h"

static struct ration places = {
    .none_left = "the server is running as many sandboxes as it may (admission.sandboxes): try "
                 "again shortly",
    .none_yours = "this tenant is running as many sandboxes as it may "
                  "(admission.tenant_sandboxes): kill one first",
};

void admission_prepare(const struct admission_caps *caps)
{
    places.for_all = caps->sandboxes;
    places.for_one = caps->tenant_sandboxes;
}

int admission_request(struct sandbox *box, struct error *err)
{
    box->place = (struct share){.ration = &places, .owner = box->info.spec.tenant};
    return share_resize(&box->place, 1, err);
}

void admission_impose(struct sandbox *box)
{
    box->place = (struct share){.ration = &places, .owner = box->info.spec.tenant};
    share_impose(&box->place, 1);
}

void admission_return(struct sandbox *box)
{
    share_return(&box->place);
}
