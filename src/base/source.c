#include "base/source.h"

#define PIECE_SIZE (128 * KIB)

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

int span_source_read(struct source *source, struct span *piece, struct error *err)
{
    struct span *rest = &((struct span_source *)source)->rest;
    *piece = (struct span){rest->bytes, MIN(rest->len, PIECE_SIZE)};
    *rest = (struct span){rest->bytes + piece->len, rest->len - piece->len};
    return piece->len > 0;
}

static int read_file(struct source *source, struct span *piece, struct error *err)
{
    struct file_source *file = (struct file_source *)source;
    if (!file->bytes && !(file->bytes = malloc(PIECE_SIZE)))
        return error_no_memory(err);
    ssize_t len = read(file->fd, file->bytes, PIECE_SIZE);
    *piece = (struct span){file->bytes, (size_t)MAX(len, 0)};
    return len < 0 ? error_system(err, "reading a stored file") : len > 0;
}

struct file_source file_source_new(int fd)
{
    return (struct file_source){{read_file}, fd, NULL};
}

void file_source_close(struct file_source *file)
{
    fd_close(&file->fd);
    free(TAKE(file->bytes));
}
