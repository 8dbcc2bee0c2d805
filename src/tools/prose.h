/* Lays out words as a browser would: white space collapses, and a break or a mark appears only
 * once there is something for it to come before. */
#pragma once

#include "base/source.h"

struct prose {
    struct buf text;
    char margin[64];  /* starts each line */
    char bullet[16];  /* replaces the end of the margin on the next line */
    char opening[64]; /* goes before the next word */
    int breaks;       /* owed before it: 1 for a new line, 2 for a blank one too */
    bool space;
};

void prose_break(struct prose *prose, int breaks);

void prose_add_words(struct prose *prose, struct span words);

/* Keeps every space and line. */
void prose_add_verbatim(struct prose *prose, struct span lines);

/* Lengthens the margin, and returns the length to which prose_outdent puts it back. */
size_t prose_indent(struct prose *prose, const char *more);
void prose_outdent(struct prose *prose, size_t len);

/* Puts marks around what is added in between. If that is nothing, there are no marks either, and
 * prose_close returns false. */
void prose_open(struct prose *prose, const char *mark);
bool prose_close(struct prose *prose, const char *opening_mark, const char *mark);
