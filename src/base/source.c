#include "base/source.h"

int source_fill(struct source *source, struct buf *out, size_t wanted, const char *what,
                struct error *err)
{
    while (out->len < wanted) {
        struct span piece;
        int result = source_read(source, &piece, err);
        if (result <= 0)
            return result;
        buf_add(out, piece.bytes, piece.len);
        if (buf_check(out, what, err) < 0)
            return -1;
    }
    return 1;
}
