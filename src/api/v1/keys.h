/* Replies about keys, which a pair gets in the same form as the operator. */
#pragma once

#include "api/request.h"

#define KEY_TTL_MAX_S ((int64_t)100 * 366 * 24 * 3600)

/* 0 is for ever. */
static inline int64_t keys_expiry_after(int64_t ttl_s)
{
    return ttl_s ? clock_now_ms() + ttl_s * 1000 : NEVER;
}

int keys_reply_with_new(struct request *req, const struct key_spec *spec, struct error *err);

/* Those of a pair or, given NULL, all. */
int keys_reply_with_list(struct request *req, const char *pair, struct error *err);
