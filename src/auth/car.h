/* Content-addressed archives (CARv1) of DAG-CBOR blocks, which carry a UCAN and its proofs. */
#pragma once

#include "auth/dag.h"

struct car {
    json_t *header;
    json_t *blocks; /* by CID */
};

#define auto_car AUTO(car_free)

/* `car` starts as zeros. Fails unless each block has the SHA-256 that its CID says. */
int car_read(struct span bytes, struct car *car, struct error *err);

void car_free(struct car *car);

/* Each of these is NULL if the archive has no such block. */
json_t *car_root(const struct car *car);
json_t *car_follow(const struct car *car, const json_t *link);
