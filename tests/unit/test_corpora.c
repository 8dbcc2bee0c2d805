/* Runs the fuzz targets without libFuzzer. One whose claim fails prints its input and aborts. */
#include "unit.h"

#include <glob.h>

#include "fuzz.h"

struct corpus {
    struct buf *inputs;
    size_t count;
};

#define auto_corpus AUTO(corpus_free)

static void corpus_free(struct corpus *corpus)
{
    for (size_t i = 0; i < corpus->count; i++)
        buf_free(&corpus->inputs[i]);
    free(corpus->inputs);
}

static struct buf unescape(const char *line)
{
    struct buf input = BUF(MIB);
    for (const char *at = line; *at && *at != '\n'; at++) {
        char byte = *at;
        if (text_after(at, "\\x") && at[2] && at[3]) {
            byte = (char)strtol((char[]){at[2], at[3], '\0'}, NULL, 16);
            at += 3;
        } else if (byte == '\\') {
            assert_true(at[1] == 'n' || at[1] == 'r');
            byte = *++at == 'n' ? '\n' : '\r';
        }
        buf_add(&input, &byte, 1);
    }
    return input;
}

static struct corpus corpus_of(const struct fuzz_target *target)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, CORPORA "/%s.txt", target->name);
    auto_file FILE *file = fopen(path, "re");
    struct corpus corpus = {0};
    auto_free char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        corpus.inputs = reallocarray(corpus.inputs, corpus.count + 1, sizeof *corpus.inputs);
        assert_non_null(corpus.inputs);
        corpus.inputs[corpus.count++] = unescape(line);
    }
    if (corpus.count == 0)
        fail_msg("%s is missing or empty", path);
    return corpus;
}

static bool run(const struct fuzz_target *target, const struct buf *input)
{
    auto_free char *exact = unit_exact_copy(buf_str(input), input->len);
    return fuzz_run(target, (struct span){exact, input->len});
}

TEST(there_are_as_many_targets_as_corpora)
{
    glob_t found;
    size_t count = 0;
    for (const struct fuzz_target *target = fuzz_targets; target; target = target->next)
        count++;
    assert_int_equal(glob(CORPORA "/*.txt", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, count);
    globfree(&found);
}

TEST(each_corpus_passes_and_has_inputs_for_every_part)
{
    for (const struct fuzz_target *target = fuzz_targets; target; target = target->next) {
        auto_corpus struct corpus corpus = corpus_of(target);
        bool reached[UINT8_MAX + 1] = {0};
        for (size_t i = 0; i < corpus.count; i++)
            reached[(uint8_t)*buf_str(&corpus.inputs[i])] = run(target, &corpus.inputs[i]);
        for (const struct fuzz_part *part = target->parts; part->run; part++)
            if (!reached[(uint8_t)part->letter])
                fail_msg("no input of %s starts with '%c'", target->name, part->letter);
    }
}

/* Replaces a few bytes, but not the part's letter, with random ones or with some of another input.
 */
static void splice_into(struct buf *out, const struct buf *input, const struct buf *other)
{
    size_t start = 1 + any_below(input->len), from = any_below(other->len);
    size_t end = start + any_below(MIN(input->len - start, 4) + 1);
    buf_add(out, input->data, start);
    if (any_below(2))
        any_bytes(out, 3);
    else
        buf_add(out, other->data + from, any_below(other->len - from + 1));
    buf_add(out, input->data + end, input->len - end);
}

TEST(any_change_to_an_input_of_a_corpus_passes)
{
    for (const struct fuzz_target *target = fuzz_targets; target; target = target->next) {
        auto_corpus struct corpus corpus = corpus_of(target);
        for (int round = 0; round < ROUNDS && corpus.count > 0; round++) {
            auto_buf struct buf changed = BUF(MIB);
            const struct buf *input = &corpus.inputs[any_below(corpus.count)];
            splice_into(&changed, input, &corpus.inputs[any_below(corpus.count)]);
            /* The fuzzer also saves an input whose letter is no part's. */
            assert_true(run(target, &changed) || !run(target, input));
        }
    }
}
