#include "http/gunzip.h"

#define PIECE_SIZE (128 * KIB)
#define GZIP_ONLY (16 + MAX_WBITS)

/* Returns 1 once there is something to inflate, or 0 at a proper end. */
static int supply(struct gunzip *gunzip, struct error *err)
{
    if (gunzip->stream.avail_in > 0 || gunzip->output_pending)
        return 1;
    struct span piece;
    int result = source_read(gunzip->compressed, &piece, err);
    if (result == 0 && !gunzip->between_members)
        return error_set(err, ERROR_INVALID, "the gzip data is cut short");
    if (result > 0) {
        gunzip->stream.next_in = (Bytef *)piece.bytes;
        gunzip->stream.avail_in = (uInt)piece.len;
    }
    return result;
}

static int read_piece(struct source *source, struct span *piece, struct error *err)
{
    struct gunzip *gunzip = (struct gunzip *)source;
    z_stream *stream = &gunzip->stream;
    if (!gunzip->out &&
        (!(gunzip->out = malloc(PIECE_SIZE)) || inflateInit2(stream, GZIP_ONLY) != Z_OK))
        return error_no_memory(err);

    for (*piece = (struct span){gunzip->out, 0}; piece->len == 0;) {
        int more = supply(gunzip, err);
        if (more <= 0)
            return more;
        stream->next_out = (Bytef *)gunzip->out;
        stream->avail_out = PIECE_SIZE;
        int result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return error_set(err, ERROR_INVALID, "the gzip data is malformed: %s",
                             stream->msg ? stream->msg : zError(result));

        piece->len = PIECE_SIZE - stream->avail_out;
        gunzip->between_members = result == Z_STREAM_END;
        gunzip->output_pending = stream->avail_out == 0 && !gunzip->between_members;
        if (gunzip->between_members)
            inflateReset(stream);
    }
    return 1;
}

struct gunzip gunzip_new(struct source *compressed)
{
    return (struct gunzip){.source = {read_piece}, .compressed = compressed};
}

void gunzip_free(struct gunzip *gunzip)
{
    inflateEnd(&gunzip->stream);
    free(gunzip->out);
}
