#include "fuzz.h"

#include <sys/socket.h>

#define PIECES_MAX 48 /* as each may cost several system calls */

const struct fuzz_target *fuzz_targets;

static struct span present_input;

bool fuzz_run(const struct fuzz_target *target, struct span input)
{
    present_input = input;
    for (const struct fuzz_part *part = target->parts; part->run && input.len > 0; part++) {
        if (part->letter == input.bytes[0]) {
            part->run((struct span){input.bytes + 1, input.len - 1});
            return true;
        }
    }
    return false;
}

void fuzz_fail(const char *file, int line, const char *claim)
{
    fprintf(stderr, "%s:%d: failed: %s\nThe input: ", file, line, claim);
    for (size_t i = 0; i < present_input.len; i++) {
        uint8_t byte = (uint8_t)present_input.bytes[i];
        fprintf(stderr, byte < ' ' || byte > '~' || byte == '\\' ? "\\x%02x" : "%c", byte);
    }
    fputc('\n', stderr);
    abort();
}

bool fuzz_same(struct span a, struct span b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.bytes, b.bytes, a.len) == 0);
}

bool fuzz_is_utf8(struct span text)
{
    json_auto_t *checked = json_stringn(text.bytes, text.len);
    return checked != NULL;
}

struct span fuzz_take(struct span *rest, const char *separator)
{
    const char *found = memmem(rest->bytes, rest->len, separator, strlen(separator));
    const struct span taken = {rest->bytes, found ? (size_t)(found - rest->bytes) : rest->len};
    size_t used = taken.len + (found ? strlen(separator) : 0);
    *rest = (struct span){rest->bytes + used, rest->len - used};
    return taken;
}

char *fuzz_copy(struct span bytes)
{
    char *copy = malloc(MAX(bytes.len, 1));
    CHECK(copy);
    return memcpy(copy, bytes.bytes, bytes.len);
}

char *fuzz_string(struct span bytes)
{
    char *copy = strndup(bytes.bytes, bytes.len);
    CHECK(copy);
    return copy;
}

/* Each piece is freed when the next is asked for, so ASan notices a reader that keeps one. */
struct cutter {
    struct source source;
    struct span rest;
    size_t size;
    char *piece;
};

static int read_cut(struct source *source, struct span *piece, struct error *err)
{
    struct cutter *cutter = (struct cutter *)source;
    size_t len = MIN(cutter->size, cutter->rest.len);
    free(cutter->piece);
    cutter->piece = fuzz_copy((struct span){cutter->rest.bytes, len});
    cutter->rest = (struct span){cutter->rest.bytes + len, cutter->rest.len - len};
    *piece = (struct span){cutter->piece, len};
    return len > 0;
}

void fuzz_compare_cuts(struct span stream, fuzz_reader *read, const void *context)
{
    struct cutter whole = {{read_cut}, stream, stream.len, NULL},
                  cut = {{read_cut}, stream, 1 + stream.len / PIECES_MAX + stream.len % 3, NULL};
    auto_buf struct buf of_whole = FUZZ_BUF, of_cut = FUZZ_BUF;
    read(&whole.source, context, &of_whole);
    read(&cut.source, context, &of_cut);
    free(whole.piece);
    free(cut.piece);
    CHECK(!of_whole.failed && !of_cut.failed);
    CHECK(fuzz_same(span_of(&of_whole), span_of(&of_cut)));
}

int feeder_open(struct feeder *feeder, struct source *stream)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    *feeder = (struct feeder){stream, ends[0]};
    return ends[1];
}

void feeder_feed(struct feeder *feeder)
{
    struct span piece;
    struct error err;
    CHECK(feeder->fd >= 0); /* or else the reader waits after the end */
    if (source_read(feeder->stream, &piece, &err) > 0)
        CHECK(write(feeder->fd, piece.bytes, piece.len) == (ssize_t)piece.len);
    else
        feeder_close(feeder);
}

void feeder_close(struct feeder *feeder)
{
    fd_close(&feeder->fd);
}
