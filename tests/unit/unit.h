/* What the unit tests share: cmocka, and repeatable random input for tests of properties. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/source.h"

/* Defines a test and adds it to those that the program runs. */
#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        unit_add(#name, name);                                                                     \
    }                                                                                              \
    static void name(void **state)

void unit_add(const char *name, CMUnitTestFunction test);

#define foreach_case(row, table)                                                                   \
    for (__typeof__(&(table)[0]) row = (table); row < (table) + COUNT(table); row++)

/* Asserts that a call failed, with this kind of error and with `words` in its sentence. */
#define assert_error(result, err, expected_kind, words)                                            \
    do {                                                                                           \
        assert_int_equal(result, -1);                                                              \
        if (!strstr((err).message, words))                                                         \
            assert_string_equal((err).message, words);                                             \
        assert_int_equal((err).kind, expected_kind);                                               \
    } while (0)

/* An empty directory for this test alone, which is its working directory too. */
int unit_scratch_dir(void);

/* Each test draws the same sequence on every run. HUTCH_TEST_SEED chooses another. */
#define ROUNDS 2000

uint64_t any_number(void);
size_t any_below(size_t bound);

/* Append up to `max` random bytes, or up to `max` of the pieces, which end with NULL. */
void any_bytes(struct buf *out, size_t max);
void any_pieces(struct buf *out, size_t max, const char *const pieces[]);

/* A copy with nothing after it, so that ASan notices a read past its end. */
char *unit_exact_copy(const char *bytes, size_t len);

/* A source that hands out its bytes in pieces of random sizes, as a network would. */
struct trickle {
    struct source source;
    struct span left;
    size_t largest;
};

struct trickle trickle_of(const char *bytes, size_t len);

/* Appends all that is left of a source. Returns 0, or -1 if the source fails. */
int unit_drain(struct source *source, struct buf *out, struct error *err);

void assert_same_bytes(const struct buf *actual, const struct buf *expected);
