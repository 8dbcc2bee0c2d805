/* Access tokens, by OAuth's client credentials grant (RFC 6749, 4.4). */
#pragma once

#include "tools/upstream/entry.h"

struct tokens {
    const struct entry *entry;
    int turn; /* an eventfd. Whoever has read it may use the rest, and can wait with a deadline */
    struct buf current;
    int64_t renew_at;
    json_t *secrets; /* the last few, which a server might echo */
};

int tokens_init(struct tokens *tokens, const struct entry *entry, struct error *err);
void tokens_free(struct tokens *tokens);

/* Puts a token in `token`, and adds to `secrets`. If `token` is not empty, it has one that the
 * server has refused. Failing to get one is ERROR_UNAUTHENTICATED. */
int tokens_get(struct tokens *tokens, struct buf *token, json_t *secrets, struct wait wait,
               struct error *err);
