/* E2B's signed URLs, which stand in for a sandbox's token for one operation on one path. */
#pragma once

#include <stdbool.h>

/* The strings are as the URL gave them, each NULL if it gave none. */
struct signed_url {
    const char *signature;
    const char *path;
    const char *operation; /* "read" or "write" */
    const char *user;
    const char *expiry;
};

/* Says nothing of whether it has expired. */
bool signature_matches(const struct signed_url *url, const char *token);
