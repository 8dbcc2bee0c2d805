#include "unit.h"

#include "base/text.h"
#include "tools/readable.h"

#include <pthread.h>

#define BASE "https://example.test/docs/page.html"

struct example {
    const char *html, *text;
};

static void assert_reads(const struct example *example)
{
    auto_buf struct buf out = BUF(MIB);
    size_t len = strlen(example->html);
    auto_free char *html = unit_exact_copy(example->html, len);
    readable_text((struct span){html, len}, BASE, &out);
    assert_string_equal(buf_str(&out), example->text);
}

TEST(the_structure_of_a_page_becomes_markdown)
{
    static const struct example examples[] = {
        {"", ""},
        {"just\n  words", "just words"},
        {"<title> A\n page </title><h2>One</h2><p>a <b>b</b> <i>c</i><p>d<br>e",
         "# A page\n\n## One\n\na b c\n\nd\ne"},
        {"<title>Same</title><h1>Same</h1>text", "# Same\n\ntext"},
        {"<h1> </h1><p>no heading", "no heading"},
        {"<ul><li>a<ol start=9><li>b<li><p>c<p>d</ol><li>e</ul>f",
         "- a\n  9. b\n  10. c\n      d\n- e\n\nf"},
        {"<blockquote>a<br>b</blockquote>c", "> a\n> b\n\nc"},
        {"run <code>ls</code>:<pre>\n<code>if a &lt; b:\n\n    <a href=x>go</a>()\n</code></pre>ok",
         "run `ls`:\n\n```\nif a < b:\n\n    go()\n```\n\nok"},
        {"<table><tr><th>a<th>b<tr><td><p>1<p>2<td></table>c",
         "| a | b |\n| --- | --- |\n| 1 2 | |\n\nc"},
        {"<img src=a.png alt='A cat'><img src=b.png alt=''>", "(image: A cat)"},
    };
    foreach_case (example, examples)
        assert_reads(example);
}

TEST(links_are_made_absolute_or_dropped)
{
    static const struct example examples[] = {
        {"<a href=next.html> on </a>we go", "[on](https://example.test/docs/next.html) we go"},
        {"<a href='../?a=1&amp;b=2'>up</a>", "[up](https://example.test/?a=1&b=2)"},
        {"<a href=//other.test/x>x</a>", "[x](https://other.test/x)"},
        {"<base href=/v2/><a href=x>x</a>", "[x](https://example.test/v2/x)"},
        {"<a href=#top>a</a> <a href=javascript:go()>b</a> <a>c</a><a href=/empty></a>", "a b c"},
    };
    foreach_case (example, examples)
        assert_reads(example);
}

TEST(only_the_content_is_kept)
{
    static const struct example examples[] = {
        {"<style>p{}</style><script>if (a<b) w('</p>')</script><nav>menu</nav>a<!-- b -->", "a"},
        {"<p hidden>a<p style='display: none'>b<div role=navigation>c</div>d", "d"},
        {"<body style='display:none'>a", "a"},
        {"<title>T</title><p>banner</p><main><p>a<svg><title>i</title></svg></main>b", "# T\n\na"},
        {"<p>banner</p><article>one</article><article>two</article>", "one\n\ntwo"},
        {"<p>the real text of the page</p><article>ad</article>",
         "the real text of the page\n\nad"},
        {"<main></main>a", "a"},
    };
    foreach_case (example, examples)
        assert_reads(example);
}

TEST(entities_and_encodings_become_utf8)
{
    static const struct example examples[] = {
        {"&lt;&eacute;&#x1F600;&nbsp;&mdash;&amp;", "<é😀 —&"},
        {"\ufeff<meta charset=iso-8859-1><p>café au lait", "café au lait"},
        {"<meta charset=windows-1252><p>caf\xe9 \x80 10.00", "café € 10.00"},
    };
    foreach_case (example, examples)
        assert_reads(example);
}

TEST(a_page_that_breaks_its_own_encoding_is_cut_with_a_note_and_not_logged)
{
    static const char html[] = "<meta charset=windows-1252><p>caf\xe9 au lait<p>\x8d<p>the rest";
    auto_buf struct buf out = BUF(MIB);
    auto_file FILE *log = tmpfile();
    auto_fd int usual = dup(STDERR_FILENO);
    assert_int_equal(dup2(fileno(log), STDERR_FILENO), STDERR_FILENO);
    readable_text((struct span){html, sizeof html - 1}, BASE, &out);
    assert_int_equal(dup2(usual, STDERR_FILENO), STDERR_FILENO);

    assert_string_equal(buf_str(&out), "café au lait\n\n[The rest of the page was left out.]");
    assert_int_equal(lseek(fileno(log), 0, SEEK_END), 0);
}

struct job {
    struct buf html, out;
};

static void *convert(void *context)
{
    struct job *job = context;
    readable_text((struct span){job->html.data, job->html.len}, BASE, &job->out);
    return NULL;
}

TEST(a_hostile_page_is_cut_short_on_a_small_stack)
{
    static const struct {
        const char *start, *before_number, *after;
    } pages[] = {{"<p ", "a", " "}, {"", "<div><ul><li></x", ">"}, {"", "<a href=", ">x</a>"}};
    foreach_case (page, pages) {
        struct job job = {BUF(6 * MIB), BUF(MIB)};
        buf_printf(&job.html, "<p>first</p>%s", page->start);
        for (size_t i = 0; job.html.len < 5 * MIB; i++)
            buf_printf(&job.html, "%s%zu%s", page->before_number, i, page->after);
        pthread_t thread;
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 512 * KIB);
        assert_int_equal(pthread_create(&thread, &small, convert, &job), 0);
        pthread_join(thread, NULL);
        assert_false(job.out.failed);
        assert_non_null(text_after(buf_str(&job.out), "first"));
        buf_free(&job.html);
        buf_free(&job.out);
    }
}

TEST(a_page_that_does_not_fit_says_so)
{
    auto_buf struct buf html = BUF(MIB), out = BUF(2 * KIB);
    for (int i = 0; i < 5000; i++)
        buf_add_str(&html, "word ");
    readable_text((struct span){html.data, html.len}, BASE, &out);
    assert_non_null(strstr(buf_str(&out), "\n\n[The rest of the page was left out.]"));
}

TEST(any_markup_gives_valid_utf8)
{
    static const char *const pieces[] = {"<p>",          "</p>",        "<ul>",       "<li>",
                                         "</ul>",        "<pre>",       "</pre>",     "<table>",
                                         "<tr>",         "<td>",        "<a href=x>", "</a>",
                                         "<h3>",         "<code>",      "<main>",     "</main>",
                                         "<nav>",        "<",           ">",          "&#",
                                         "\xff",         "é",           " ",          "word",
                                         "\n",           "<!--",        "<title>",    "</body>",
                                         "<blockquote>", "<img alt=x>", NULL};
    for (int round = 0; round < ROUNDS; round++) {
        auto_buf struct buf html = BUF(MIB), out = BUF(MIB), mended = BUF(MIB);
        any_pieces(&html, 60, pieces);
        readable_text((struct span){buf_str(&html), html.len}, BASE, &out);
        text_add_utf8(&mended, buf_str(&out));
        assert_same_bytes(&out, &mended);
    }
}
