#include "unit.h"

#include "base/file.h"
#include "base/text.h"

static struct CMUnitTest tests[256];
static size_t test_count;

static int64_t seed = 1;
static uint64_t generator;

static char scratch_path[64];
static int scratch = -1;

/* A linear congruential generator, of which only the upper bits are any good. */
static uint64_t next_32_bits(void)
{
    generator = generator * 6364136223846793005U + 1442695040888963407U;
    return generator >> 32;
}

uint64_t any_number(void)
{
    uint64_t high = next_32_bits();
    return high << 32 | next_32_bits();
}

size_t any_below(size_t bound)
{
    return any_number() % bound;
}

void any_bytes(struct buf *out, size_t max)
{
    for (size_t left = any_below(max + 1); left > 0; left--)
        buf_add(out, &(uint8_t){(uint8_t)next_32_bits()}, 1);
}

void any_pieces(struct buf *out, size_t max, const char *const pieces[])
{
    size_t count = 1;
    while (pieces[count])
        count++;
    for (size_t left = any_below(max + 1); left > 0; left--)
        buf_add_str(out, pieces[any_below(count)]);
}

char *unit_exact_copy(const char *bytes, size_t len)
{
    char *copy = malloc(MAX(len, 1));
    if (!copy)
        abort();
    return memcpy(copy, bytes, len);
}

static int read_trickle(struct source *source, struct span *piece, struct error *err)
{
    struct trickle *trickle = (struct trickle *)source;
    if (trickle->left.len == 0)
        return 0;
    size_t len = 1 + any_below(MIN(trickle->left.len, trickle->largest));
    *piece = (struct span){trickle->left.bytes, len};
    trickle->left = (struct span){piece->bytes + len, trickle->left.len - len};
    return 1;
}

struct trickle trickle_of(const char *bytes, size_t len)
{
    return (struct trickle){{read_trickle}, {bytes, len}, (size_t)1 << any_below(12)};
}

int unit_drain(struct source *source, struct buf *out, struct error *err)
{
    return source_fill(source, out, SIZE_MAX, "the contents", err);
}

void assert_same_bytes(const struct buf *actual, const struct buf *expected)
{
    assert_int_equal(actual->len, expected->len);
    assert_memory_equal(buf_str(actual), buf_str(expected), actual->len);
}

int unit_scratch_dir(void)
{
    if (scratch < 0) {
        text_format(scratch_path, sizeof scratch_path, "/tmp/hutch-unit-XXXXXX");
        assert_non_null(mkdtemp(scratch_path));
        assert_int_equal(chdir(scratch_path), 0);
        scratch = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return scratch;
}

static int set_up(void **state)
{
    generator = (uint64_t)seed;
    return 0;
}

static int tear_down(void **state)
{
    struct error err;
    if (scratch < 0)
        return 0;
    fd_close(&scratch);
    return file_remove_tree(AT_FDCWD, scratch_path, &err);
}

void unit_add(const char *name, CMUnitTestFunction test)
{
    if (test_count == COUNT(tests))
        abort();
    tests[test_count++] = (struct CMUnitTest){name, test, set_up, tear_down, NULL};
}

int main(void)
{
    const char *chosen = getenv("HUTCH_TEST_SEED");
    if (chosen && !text_to_int(chosen, 0, INT64_MAX, &seed)) {
        fputs("HUTCH_TEST_SEED must be a whole number\n", stderr);
        return 2;
    }
    return _cmocka_run_group_tests(program_invocation_short_name, tests, test_count, NULL, NULL) !=
           0;
}
