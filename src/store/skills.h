/* The skills that tenants have added. Every change here survives a power cut. */
#pragma once

#include "store/blobs.h"

#define TENANT_SKILLS_MAX 200

struct skill_row {
    int64_t tenant;
    const char *name;
    const char *cid;
    const char *description;
    struct blob blob; /* its capsule */
    int64_t created_ms;
};

/* Replaces any of the same name. */
int store_put_skill(const struct skill_row *skill, struct error *err);

typedef int skill_visitor(const struct skill_row *skill, void *context, struct error *err);

/* In the order of their names: all, or the one whose name or cid is `which`. `visit` must not use
 * the store. */
int store_each_skill(int64_t tenant, const char *which, skill_visitor *visit, void *context,
                     struct error *err);

/* Fails with ERROR_NOT_FOUND if none has that name or cid. */
int store_delete_skill(int64_t tenant, const char *which, struct error *err);
