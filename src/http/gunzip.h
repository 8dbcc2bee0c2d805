/* A source that undoes gzip. */
#pragma once

#include <zlib.h>

#include "base/source.h"

struct gunzip {
    struct source source;
    struct source *compressed;
    z_stream stream;
    char *out;
    bool between_members;
    bool output_pending;
};

#define auto_gunzip AUTO(gunzip_free)

struct gunzip gunzip_new(struct source *compressed);
void gunzip_free(struct gunzip *gunzip);
