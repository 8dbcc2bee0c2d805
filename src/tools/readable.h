/* Turns a web page into text for a model to read, in the manner of Markdown. */
#pragma once

#include "base/source.h"

/* Appends the page's title and its content, as UTF-8, with links made absolute. Any bytes will do.
 * A page that takes too long to parse, or does not fit in `out`, is cut short with a note. */
void readable_text(struct span html, const char *base_url, struct buf *out);
