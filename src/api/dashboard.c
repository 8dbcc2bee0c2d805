/* Serves the dashboard's files, which cmake/web.cmake lists. They hold nothing private: the page is
 * a client of the public API like any other. */
#include "api/services.h"
#include "base/embed.h"
#include "base/text.h"

/* Sandboxes' files are served on this origin too, but never as a script or a style sheet: see
 * http/content.c. With no Trusted Types policy allowed, no string can become markup. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "              \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

#define WEB_FILE(symbol, name, path) EMBED(symbol, path);
#include WEB_FILES
#undef WEB_FILE

static const struct file {
    const char *name;
    const char *start;
    const char *end;
} files[] = {
#define WEB_FILE(symbol, name, path) {name, symbol, symbol##_end},
#include WEB_FILES
};

static const char *type_of(const char *name)
{
    const char *extension = strrchr(name, '.');
    return text_equal(extension, ".html")  ? "text/html; charset=utf-8"
           : text_equal(extension, ".js")  ? "text/javascript; charset=utf-8"
           : text_equal(extension, ".css") ? "text/css; charset=utf-8"
           : text_equal(extension, ".svg") ? "image/svg+xml"
                                           : "text/plain; charset=utf-8";
}

static int send_file(struct request *req, const char *name, struct error *err)
{
    const struct file *file = files;
    while (file < files + COUNT(files) && !text_equal(file->name, name))
        file++;
    if (file == files + COUNT(files))
        return error_set(err, ERROR_NOT_FOUND, "the dashboard has no such file: it is at /ui");

    struct http_exchange *http = req->http;
    http_add_header(http, "Content-Security-Policy", POLICY);
    http_add_header(http, "Cross-Origin-Opener-Policy", "same-origin");
    http_add_header(http, "X-Content-Type-Options", "nosniff");
    http_add_header(http, "Referrer-Policy", "no-referrer");
    http_add_header(http, "Cache-Control", "no-cache");
    buf_add(&http->out, file->start, (uintptr_t)file->end - (uintptr_t)file->start);
    http_reply(http, 200, type_of(name));
    return 0;
}

static int page(struct request *req, struct error *err)
{
    return send_file(req, "index.html", err);
}

static int redirect(struct request *req, struct error *err)
{
    http_add_header(req->http, "Location", req->segment_count == 1 ? "ui" : "../ui");
    return reply_empty(req, 308);
}

static int part(struct request *req, struct error *err)
{
    const char *name = request_param(req, "file");
    return text_equal(name, "index.html") ? redirect(req, err) : send_file(req, name, err);
}

static const struct route routes[] = {
    {"GET", "/", OPEN_TO_ALL, BY_ACCESS, redirect},
    {"GET", "/ui", OPEN_TO_ALL, BY_ACCESS, page},
    {"GET", "/ui/", OPEN_TO_ALL, BY_ACCESS, redirect},
    {"GET", "/ui/{file}", OPEN_TO_ALL, BY_ACCESS, part},
    {0},
};

const struct service dashboard_service = {routes, refuse_plainly};
