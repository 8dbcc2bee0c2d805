/* Parsing untrusted HTML as a stream, in bounded time and with no recursion. */
#pragma once

#include "base/source.h"

/* Names are in lower case, and all text is UTF-8 with its entities resolved. */
struct html_listener {
    void (*start)(void *context, const char *tag, const char **attributes);
    void (*end)(void *context); /* once for each start */
    void (*text)(void *context, struct span text);
    void *context;
    const bool *has_enough; /* parsing stops soon after this is set */
};

/* Returns false if it stopped before the end. */
bool html_parse(struct span html, const struct html_listener *listener);

/* NULL if the element lacks it. */
const char *html_attribute(const char **attributes, const char *name);
