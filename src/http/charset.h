/* Text in the encoding that a Content-Type names. */
#pragma once

#include "base/source.h"

/* Appends `text` as UTF-8, for as long as it fits. Returns false and appends nothing if it is
 * UTF-8 already, or `content_type` is NULL or names no encoding that the web uses. */
bool charset_decode(const char *content_type, struct span text, struct buf *out);
