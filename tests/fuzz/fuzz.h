/* What the fuzz targets share. They run under libFuzzer, and in the unit tests without it. */
#pragma once

#include <stdint.h>

#include "base/source.h"
#include "base/text.h"
#include "http/json.h"

/* One parser of a target's family. An input's first byte is the letter of the part that gets the
 * rest of it. */
struct fuzz_part {
    char letter;
    void (*run)(struct span input);
};

struct fuzz_target {
    const char *name;
    const struct fuzz_part *parts; /* to the first that is empty */
    const struct fuzz_target *next;
};

/* Those that the program is linked with. */
extern const struct fuzz_target *fuzz_targets;

#define FUZZ_TARGET(name, ...)                                                                     \
    __attribute__((constructor)) static void add_target(void)                                      \
    {                                                                                              \
        static const struct fuzz_part parts[] = {__VA_ARGS__, {0}};                                \
        static struct fuzz_target target = {name, parts, NULL};                                    \
        target.next = fuzz_targets;                                                                \
        fuzz_targets = &target;                                                                    \
    }

/* Returns false if no part has the input's letter. */
bool fuzz_run(const struct fuzz_target *target, struct span input);

/* Prints the claim that failed and the input, as a line for the corpus, and aborts. */
_Noreturn void fuzz_fail(const char *file, int line, const char *claim);
#define CHECK(claim) ((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim))

#define FUZZ_BUF BUF(16 * MIB)

static inline struct span span_of(const struct buf *buf)
{
    return (struct span){buf_str(buf), buf->len};
}

bool fuzz_same(struct span a, struct span b);
bool fuzz_is_utf8(struct span text);

/* Takes what comes before `separator`, or all that is left, from the front of `rest`. */
struct span fuzz_take(struct span *rest, const char *separator);

/* For the caller to free. The first has nothing after it, so that ASan notices a read past its end.
 * The second ends at any NUL. */
char *fuzz_copy(struct span bytes);
char *fuzz_string(struct span bytes);

/* Checks that `read` writes the same account of a stream whether that comes whole or in pieces. */
typedef void fuzz_reader(struct source *stream, const void *context, struct buf *account);
void fuzz_compare_cuts(struct span stream, fuzz_reader *read, const void *context);

/* A socket that is given a stream's next piece whenever its reader would wait. */
struct feeder {
    struct source *stream;
    int fd;
};

#define auto_feeder AUTO(feeder_close)

/* Returns the reader's end, for the caller to close. */
int feeder_open(struct feeder *feeder, struct source *stream);
void feeder_feed(struct feeder *feeder);
void feeder_close(struct feeder *feeder);
