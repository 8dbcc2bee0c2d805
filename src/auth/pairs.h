/* Access-key and secret-key pairs. A client signs a request with one, by Huawei Cloud's
 * SDK-HMAC-SHA256 scheme, to mint API keys of the pair's tenant. */
#pragma once

#include "auth/keys.h"
#include "http/query.h"
#include "http/reader.h"
#include "store/pairs.h"

/* With no tenant named, the pair gets a new one. */
int pair_create(const char *name, const char *tenant_name, struct pair *pair, struct error *err);

/* By its access key or its name. Its keys end with it. */
int pair_remove(const char *which, struct error *err);

struct signed_request {
    const char *method;
    const char *path; /* which needs no escaping */
    const struct query *query;
    const struct http_reader *headers;
    struct span body;
};

/* Fails with ERROR_UNAUTHENTICATED unless a pair has signed this request, and lately. */
int pair_check(const struct signed_request *request, struct pair *pair, struct error *err);
