/* The weights are Executor's, so that a script written for it finds the same tools first. */
#include "tools/script/rank.h"

#include "base/text.h"
#include "http/json.h"

#include <ctype.h>

#define WORDS_MAX 32

/* Lower-case words with one space between them. */
struct words {
    char text[2 * KIB];
};

static const struct {
    const char *member;
    int weight;
} fields[] = {{"path", 12}, {"name", 10}, {"integration", 8}, {"description", 5}};

static void split(const char *given, struct words *words)
{
    size_t len = 0;
    bool has_gap = false;
    for (const unsigned char *at = (const unsigned char *)given;
         *at && len + 2 < sizeof words->text; at++) {
        if (*at < 0x80 && !isalnum(*at) && *at != '\'') {
            has_gap = true;
            continue;
        }
        if (len > 0 && (has_gap || (isupper(*at) && (islower(at[-1]) || isdigit(at[-1])))))
            words->text[len++] = ' ';
        words->text[len++] = (char)tolower(*at);
        has_gap = false;
    }
    words->text[len] = '\0';
}

static const char *next_word(const char *word)
{
    word += strcspn(word, " ");
    return word + (*word == ' ');
}

/* 4 for the same word, 2 for one that starts or is started by it, and 1 for a part of one. */
static int score_word(const char *field, const char *word)
{
    size_t len = strcspn(word, " ");
    int best = memmem(field, strlen(field), word, len) != NULL;
    for (const char *other = field; *other; other = next_word(other)) {
        size_t other_len = strcspn(other, " ");
        if (strncmp(word, other, MIN(len, other_len)) == 0)
            best = MAX(best, len == other_len ? 4 : 2);
    }
    return best;
}

static int score_phrase(const char *field, const char *query)
{
    return text_equal(field, query)   ? 14
           : text_after(field, query) ? 9
           : strstr(field, query)     ? 6
                                      : 0;
}

bool rank_has_words(const char *query)
{
    struct words words;
    split(query, &words);
    return words.text[0];
}

int rank_tool(const json_t *entry, const char *given)
{
    struct words query, field;
    split(given, &query);

    bool found[WORDS_MAX] = {0}, has_phrase = false, is_led = false, is_exact = false;
    int score = 0, count = 0, covered = 0;
    for (size_t i = 0; i < COUNT(fields); i++) {
        split(member_text(entry, fields[i].member), &field);
        int phrase = score_phrase(field.text, query.text);
        has_phrase |= phrase > 0;
        score += fields[i].weight * phrase;
        count = 0;
        for (const char *word = query.text; *word && count < WORDS_MAX;
             word = next_word(word), count++) {
            int fit = score_word(field.text, word);
            covered += fit > 0 && !found[count];
            found[count] |= fit > 0;
            score += fields[i].weight * fit;
        }

        bool is_name = i < 2;
        size_t first_len = strcspn(query.text, " ");
        is_led |= is_name && strcspn(field.text, " ") == first_len &&
                  strncmp(field.text, query.text, first_len) == 0;
        is_exact |= is_name && text_equal(field.text, query.text);
    }
    if (covered == 0 || (!has_phrase && 10 * covered < (count <= 2 ? 10 : 6) * count))
        return 0;
    return score + (covered == count ? 25 : (20 * covered + count) / (2 * count)) + 8 * is_led +
           20 * is_exact;
}
