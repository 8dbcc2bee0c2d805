/* Reads multipart/form-data as it arrives (RFC 7578), in constant memory. */
#pragma once

#include "base/source.h"

struct multipart {
    struct source contents; /* of the current part */
    struct buf name;
    struct buf filename; /* empty if the part has none */

    struct source *body;
    char delimiter[80];
    struct buf window;
    size_t taken; /* how much of the window has been dealt with */
    bool in_contents;
};

#define auto_multipart AUTO(multipart_free)

/* `content_type` is the header that names the boundary. Free `parts` even if this fails. */
int multipart_open(struct multipart *parts, struct source *body, const char *content_type,
                   struct error *err);
void multipart_free(struct multipart *parts);

/* Skips to the next part. Returns 1, or 0 after the last. */
int multipart_next(struct multipart *parts, struct error *err);
