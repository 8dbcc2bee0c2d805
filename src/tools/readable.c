#include "tools/readable.h"

#include "base/text.h"
#include "tools/html.h"
#include "tools/prose.h"

#include <curl/curl.h>

#define DEPTH_MAX 256 /* what is nested deeper keeps its words, but not its form */
#define TITLE_MAX 500
#define CELL_MAX 400 /* a longer cell is taken to lay out the page, and keeps its paragraphs */
#define CUT_NOTE "\n\n[The rest of the page was left out.]"

DEFINE_RELEASE(release_url, CURLU *, curl_url_cleanup)

enum role {
    INLINE,
    HIDDEN,
    TITLE,
    BASE,
    MAIN,
    ARTICLE,
    LINE,
    PARAGRAPH,
    BREAK,
    HEADING,
    QUOTE,
    LIST,
    ITEM,
    LISTING,
    CODE,
    LINK,
    IMAGE,
    TABLE,
    ROW,
    CELL,
};

static const char *const tags[] = {
    [HIDDEN] = " script style template nav aside footer dialog svg iframe button select textarea ",
    [TITLE] = " title ",
    [BASE] = " base ",
    [MAIN] = " main ",
    [ARTICLE] = " article ",
    [LINE] = " div dt dd caption figcaption summary legend address center ",
    [PARAGRAPH] = " p hr dl section header figure details form fieldset ",
    [BREAK] = " br ",
    [HEADING] = " h1 h2 h3 h4 h5 h6 ",
    [QUOTE] = " blockquote ",
    [LIST] = " ul ol ",
    [ITEM] = " li ",
    [LISTING] = " pre ",
    [CODE] = " code kbd samp tt ",
    [LINK] = " a ",
    [IMAGE] = " img ",
    [TABLE] = " table ",
    [ROW] = " tr ",
    [CELL] = " td th ",
};

struct element {
    enum role role;
    size_t start;  /* the length of the text when it opened */
    size_t margin; /* and of the margin */
    int64_t count; /* a numbered list's next number, a table's rows or a row's cells */
    char *url;
};

struct range {
    size_t start, end;
};

struct page {
    CURLU *base;
    struct prose title, body;
    struct range main, articles;
    size_t depth;
    size_t hidden_from; /* the depth of the element that hides what is being read, or 0 */
    struct element open[DEPTH_MAX];
};

static bool is_among(const char *word, const char *words)
{
    char padded[24];
    return word && text_format(padded, sizeof padded, " %s ", word) && strstr(words, padded);
}

static enum role role_of(const char *tag, const char **attributes)
{
    const char *stated = html_attribute(attributes, "role"),
               *style = html_attribute(attributes, "style");
    if (html_attribute(attributes, "hidden") ||
        is_among(html_attribute(attributes, "aria-hidden"), " true ") ||
        is_among(stated, " navigation search contentinfo complementary ") ||
        (style && (strstr(style, "display:none") || strstr(style, "display: none"))))
        return is_among(tag, " html body ") ? INLINE : HIDDEN; /* a script would reveal those */
    if (is_among(stated, tags[MAIN]))
        return MAIN;
    for (enum role role = HIDDEN; role < COUNT(tags); role++)
        if (is_among(tag, tags[role]))
            return role;
    return INLINE;
}

/* The innermost open element that has this role. */
static struct element *inside(struct page *page, enum role role)
{
    for (size_t i = MIN(page->depth, DEPTH_MAX); i-- > 0;)
        if (page->open[i].role == role)
            return &page->open[i];
    return NULL;
}

/* NULL for what leads to no other page. */
static char *resolve(const struct page *page, const char *reference)
{
    char *absolute = NULL;
    AUTO(release_url) CURLU *url = reference ? curl_url_dup(page->base) : NULL;
    if (!url)
        return NULL;
    reference += strspn(reference, " \t\r\n");
    bool has_scheme = reference[strcspn(reference, ":/?#")] == ':';
    if (*reference && *reference != '#' &&
        (!has_scheme || strncasecmp(reference, "http", 4) == 0) &&
        curl_url_set(url, CURLUPART_URL, reference, CURLU_ALLOW_SPACE) == CURLUE_OK)
        curl_url_get(url, CURLUPART_URL, &absolute, 0);
    return absolute;
}

static void say(struct page *page, const char *words)
{
    prose_add_words(&page->body, (struct span){words, strlen(words)});
}

/* A heading, a link and a row of a table each have to stay on one line. */
static void separate(struct page *page, int breaks)
{
    const struct element *cell = inside(page, CELL), *link = inside(page, LINK);
    if (inside(page, HEADING) || (link && link->url) ||
        (cell && page->body.text.len - cell->start < CELL_MAX))
        page->body.space = true;
    else
        prose_break(&page->body, inside(page, ITEM) ? 1 : breaks);
}

static void start_item(struct page *page)
{
    struct element *list = inside(page, LIST);
    struct prose *body = &page->body;
    char indent[sizeof body->bullet];
    if (list && list->count > 0)
        text_format(body->bullet, sizeof body->bullet, "%d. ", (int)list->count++);
    else
        text_format(body->bullet, sizeof body->bullet, "- ");
    text_format(indent, sizeof indent, "%*s", (int)strlen(body->bullet), "");
    prose_indent(body, indent);
    prose_break(body, 1);
}

static void end_row(struct page *page, const struct element *row)
{
    struct element *table = inside(page, TABLE);
    say(page, row->count > 0 ? " |" : "");
    prose_break(&page->body, 1);
    if (!table || row->count == 0 || table->count++ > 0)
        return;
    for (int64_t i = 0; i < row->count; i++)
        say(page, "| --- ");
    say(page, "|");
    prose_break(&page->body, 1);
}

static void add_fence(struct page *page, int breaks_before, int breaks_after)
{
    page->body.breaks = breaks_before;
    say(page, "```");
    page->body.breaks = breaks_after;
}

static void begin(struct page *page, struct element *element, const char *tag,
                  const char **attributes)
{
    struct prose *body = &page->body;
    struct element *row;
    const char *value;
    switch (element->role) {
    case BASE:
        if ((element->url = resolve(page, html_attribute(attributes, "href"))))
            curl_url_set(page->base, CURLUPART_URL, element->url, 0);
        break;
    case LINE:
        separate(page, 1);
        break;
    case BREAK:
        separate(page, MIN(body->breaks + 1, 2));
        break;
    case HEADING:
        separate(page, 2);
        prose_open(body, &"###### "['6' - tag[1]]);
        break;
    case QUOTE:
        separate(page, 2);
        prose_indent(body, "> ");
        break;
    case LIST:
        separate(page, 2);
        element->count = text_equal(tag, "ol");
        if (element->count && (value = html_attribute(attributes, "start")))
            text_to_int(value, 1, 1000000, &element->count);
        break;
    case ITEM:
        start_item(page);
        break;
    case LISTING:
        add_fence(page, 2, 1);
        element->start = body->text.len;
        break;
    case CODE:
        prose_open(body, "`");
        break;
    case LINK:
        if ((element->url = resolve(page, html_attribute(attributes, "href"))))
            prose_open(body, "[");
        break;
    case IMAGE:
        if ((value = html_attribute(attributes, "alt"))) {
            prose_open(body, "(image: ");
            say(page, value);
            prose_close(body, "(image: ", ")");
        }
        break;
    case CELL:
        if ((row = inside(page, ROW)))
            row->count++;
        say(page, " | ");
        break;
    case MAIN:
    case ARTICLE:
    case PARAGRAPH:
    case TABLE:
        separate(page, 2);
        break;
    default:
        break;
    }
}

static void extend(struct range *range, const struct page *page, const struct element *element)
{
    range->start = range->end > 0 ? MIN(range->start, element->start) : element->start;
    range->end = page->body.text.len;
}

static void end(struct page *page, const struct element *element)
{
    struct prose *body = &page->body;
    prose_outdent(body, element->margin);
    switch (element->role) {
    case MAIN:
    case ARTICLE:
        extend(element->role == MAIN ? &page->main : &page->articles, page, element);
        separate(page, 2);
        break;
    case LINE:
        separate(page, 1);
        break;
    case HEADING:
        if (strchr(body->opening, '#')) /* it had no words */
            *strchr(body->opening, '#') = '\0';
        separate(page, 2);
        break;
    case ITEM:
        *body->bullet = '\0';
        prose_break(body, 1);
        break;
    case LISTING:
        add_fence(page, 1, 2);
        break;
    case CODE:
        prose_close(body, "`", "`");
        break;
    case LINK:
        if (element->url && prose_close(body, "[", "]"))
            buf_printf(&body->text, "(%s)", element->url);
        break;
    case ROW:
        end_row(page, element);
        break;
    case PARAGRAPH:
    case QUOTE:
    case LIST:
    case TABLE:
        separate(page, 2);
        break;
    default:
        break;
    }
}

static void on_start(void *context, const char *tag, const char **attributes)
{
    struct page *page = context;
    struct element element = {page->hidden_from ? INLINE : role_of(tag, attributes),
                              page->body.text.len, .margin = strlen(page->body.margin)};
    if (element.role == HIDDEN || (element.role == TITLE && page->title.text.len > 0))
        page->hidden_from = page->depth + 1;
    if (element.role != BREAK && inside(page, LISTING))
        element.role = INLINE;
    if (page->depth < DEPTH_MAX) {
        begin(page, &element, tag, attributes);
        page->open[page->depth] = element;
    }
    page->depth++;
}

static void on_end(void *context)
{
    struct page *page = context;
    if (page->depth == page->hidden_from)
        page->hidden_from = 0;
    if (--page->depth < DEPTH_MAX) {
        end(page, &page->open[page->depth]);
        curl_free(page->open[page->depth].url);
    }
}

static void on_text(void *context, struct span text)
{
    struct page *page = context;
    const struct element *listing = inside(page, LISTING);
    if (page->hidden_from)
        return;
    if (!listing) {
        prose_add_words(inside(page, TITLE) ? &page->title : &page->body, text);
        return;
    }
    size_t skipped = text.len > 0 && *text.bytes == '\n' && listing->start == page->body.text.len;
    prose_add_verbatim(&page->body, (struct span){text.bytes + skipped, text.len - skipped});
}

/* Articles that are a small part of a page are teasers for other pages. */
static struct range content_of(const struct page *page)
{
    size_t len = page->body.text.len;
    if (page->main.end > page->main.start)
        return page->main;
    return page->articles.end - page->articles.start > len / 4 ? page->articles
                                                               : (struct range){0, len};
}

static void compose(struct page *page, struct buf *out)
{
    const struct range range = content_of(page);
    const char *title = buf_str(&page->title.text), *content = "";
    if (range.end > range.start) {
        page->body.text.data[range.end] = '\0';
        content = page->body.text.data + range.start;
        content += strspn(content, "\n");
    }
    const char *heading = text_after(content, "# ");
    if (*title && !(heading && text_after(heading, title))) {
        buf_add_str(out, "# ");
        text_add_utf8(out, title);
        buf_add_str(out, *content ? "\n\n" : "");
    }
    text_add_utf8(out, content);
}

void readable_text(struct span html, const char *base_url, struct buf *out)
{
    AUTO(release_url) CURLU *base = curl_url();
    size_t room = out->limit - out->len, reserved = TITLE_MAX + 2 * sizeof CUT_NOTE;
    struct page page = {
        .base = base, .title.text = BUF(TITLE_MAX), .body.text = BUF(room - MIN(room, reserved))};
    const struct html_listener listener = {on_start, on_end, on_text, &page,
                                           &page.body.text.failed};
    curl_url_set(base, CURLUPART_URL, base_url, 0);
    bool is_whole = base && html_parse(html, &listener) && !page.body.text.failed;
    compose(&page, out);
    buf_add_str(out, is_whole ? "" : CUT_NOTE);
    buf_free(&page.title.text);
    buf_free(&page.body.text);
}
