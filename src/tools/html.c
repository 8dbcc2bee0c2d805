#include "tools/html.h"

#include "base/text.h"

#include <libxml/HTMLparser.h>
#include <pthread.h>
#include <time.h>

#define PARSING_MAX_MS 2000

DEFINE_RELEASE(release_parser, htmlParserCtxtPtr, htmlFreeParserCtxt)

struct parsing {
    const struct html_listener *listener;
    struct span unread;
    int64_t deadline;
    size_t depth;
    bool gave_up;
};

const char *html_attribute(const char **attributes, const char *name)
{
    for (; attributes && attributes[0]; attributes += 2)
        if (text_equal(attributes[0], name))
            return attributes[1] ? attributes[1] : "";
    return NULL;
}

static struct parsing *parsing_of(void *parser)
{
    return ((htmlParserCtxtPtr)parser)->_private;
}

static void on_start(void *parser, const xmlChar *tag, const xmlChar **attributes)
{
    struct parsing *parsing = parsing_of(parser);
    parsing->depth++;
    parsing->listener->start(parsing->listener->context, (const char *)tag,
                             (const char **)attributes);
}

static void on_end(void *parser, const xmlChar *tag)
{
    struct parsing *parsing = parsing_of(parser);
    if (parsing->depth == 0)
        return;
    parsing->depth--;
    parsing->listener->end(parsing->listener->context);
}

static void on_text(void *parser, const xmlChar *bytes, int len)
{
    const struct html_listener *listener = parsing_of(parser)->listener;
    listener->text(listener->context, (struct span){(const char *)bytes, (size_t)len});
}

/* Faults in the markup are silenced. What comes here ends the input, as a byte does that its
 * encoding lacks, and would otherwise go to standard error. */
static void on_failure(void *context, const char *format, ...)
{
    ((struct parsing *)context)->gave_up = true;
}

static int64_t processor_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* Some markup takes the parser quadratic time, such as a tag with a million attributes. It asks for
 * a few kilobytes at once, so to stop feeding it bounds them all. */
static int feed(void *context, char *bytes, int wanted)
{
    struct parsing *parsing = context;
    size_t len = MIN(parsing->unread.len, (size_t)wanted);
    if (len == 0 || *parsing->listener->has_enough || processor_ms() > parsing->deadline)
        return 0;
    memcpy(bytes, parsing->unread.bytes, len);
    parsing->unread = (struct span){parsing->unread.bytes + len, parsing->unread.len - len};
    return (int)len;
}

/* Its last character may have been cut in two. */
static bool is_utf8(struct span text)
{
    for (size_t at = 0; at + 4 <= text.len;) {
        int len = 4;
        if (xmlGetUTF8Char((const xmlChar *)text.bytes + at, &len) < 0)
            return false;
        at += (size_t)len;
    }
    return true;
}

bool html_parse(struct span html, const struct html_listener *listener)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    AUTO(release_parser) htmlParserCtxtPtr parser = htmlNewParserCtxt();
    if (!parser)
        return false;
    if (html.len >= 3 && memcmp(html.bytes, "\ufeff", 3) == 0)
        html = (struct span){html.bytes + 3, html.len - 3};

    struct parsing parsing = {listener, html, .deadline = processor_ms() + PARSING_MAX_MS};
    parser->_private = &parsing;
    *parser->sax = (htmlSAXHandler){.startElement = on_start,
                                    .endElement = on_end,
                                    .characters = on_text,
                                    .ignorableWhitespace = on_text};
    int options = HTML_PARSE_RECOVER | HTML_PARSE_NONET | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING;
    xmlSetGenericErrorFunc(&parsing, on_failure); /* for this thread only */
    if (is_utf8(html))                            /* whatever it declares */
        htmlCtxtReadIO(parser, feed, NULL, &parsing, NULL, "UTF-8",
                       options | HTML_PARSE_IGNORE_ENC);
    else
        htmlCtxtReadIO(parser, feed, NULL, &parsing, NULL, NULL, options);
    xmlSetGenericErrorFunc(NULL, NULL);
    while (parsing.depth > 0)
        on_end(parser, NULL);
    return parsing.unread.len == 0 && !parsing.gave_up;
}
