#include "server/address.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>

static int write_line(const char *file, const char *text, struct error *err)
{
    auto_buf struct buf line = BUF(KIB);
    buf_printf(&line, "%s\n", text);
    return file_replace(AT_FDCWD, file, line.data, line.len, err);
}

int address_publish(struct settings *settings, const char *listening, struct error *err)
{
    const char *public = settings->public_url, *name = settings->api.domain;
    const char *port = strrchr(*public ? public : listening, ':');
    bool secure = *public ? text_after(public, "https") != NULL : settings->tls_chain[0];
    bool port_matters = !strchr(name, ':') && text_made_of(port + 1, TEXT_DIGITS, 5) &&
                        !text_equal(port, secure ? ":443" : ":80");

    struct tools_settings *tools = &settings->tools;
    char *domain = tools->preview_domain, url[sizeof settings->api.url];
    if (*name)
        text_format(domain, sizeof tools->preview_domain, "%s%s", name, port_matters ? port : "");
    else
        text_format(domain, sizeof tools->preview_domain, "localhost%s", strrchr(listening, ':'));
    tools->preview_scheme = *name && secure ? "https" : "http";
    text_format(url, sizeof url, "%s%s", *public ? "" : "http://", *public ? public : listening);

    /* Other machines must speak HTTPS to a server that has a certificate, and by its name. */
    bool by_name = !*public && *name && secure;
    text_format(settings->api.url, sizeof url, "%s%s", by_name ? "https://api." : "",
                by_name ? domain : url);
    tools->url = settings->api.url;

    if (!*name)
        unlink("domain");
    return *name && write_line("domain", domain, err) < 0 ? -1 : write_line("url", url, err);
}
