#include "server/address.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

#include <fcntl.h>

#define RETRY_MS 1000

static struct {
    char url[sizeof(struct api_settings){0}.url];
    const char *domain; /* or NULL */
} published;

static int write_line(const char *file, const char *text, struct error *err)
{
    auto_buf struct buf line = BUF(KIB);
    buf_printf(&line, "%s\n", text);
    return file_replace(AT_FDCWD, file, line.data, line.len, err);
}

static int write_files(struct error *err)
{
    if (!published.domain)
        unlink("domain");
    else if (write_line("domain", published.domain, err) < 0)
        return -1;
    return write_line("url", published.url, err);
}

static void *write_later(void *unused)
{
    do
        clock_sleep_ms(RETRY_MS);
    while (write_files(&(struct error){0}) < 0);
    return NULL;
}

int address_publish(struct settings *settings, const char *listening, struct error *err)
{
    const char *public = settings->public_url, *name = settings->api.domain;
    const char *port = strrchr(*public ? public : listening, ':');
    bool secure = *public ? text_after(public, "https") != NULL : settings->tls_chain[0];
    bool port_matters = !strchr(name, ':') && text_made_of(port + 1, TEXT_DIGITS, 5) &&
                        !text_equal(port, secure ? ":443" : ":80");

    struct tools_settings *tools = &settings->tools;
    char *domain = tools->preview_domain, *url = published.url;
    if (*name)
        text_format(domain, sizeof tools->preview_domain, "%s%s", name, port_matters ? port : "");
    else
        text_format(domain, sizeof tools->preview_domain, "localhost%s", strrchr(listening, ':'));
    tools->preview_scheme = *name && secure ? "https" : "http";
    text_format(url, sizeof published.url, "%s%s", *public ? "" : "http://",
                *public ? public : listening);

    /* Other machines must speak HTTPS to a server that has a certificate, and by its name. */
    bool by_name = !*public && *name && secure;
    text_format(settings->api.url, sizeof settings->api.url, "%s%s", by_name ? "https://api." : "",
                by_name ? domain : url);
    tools->url = settings->api.url;

    published.domain = *name ? domain : NULL;
    if (write_files(err) == 0)
        return 0;
    if (errno != ENOSPC && errno != EDQUOT)
        return -1;
    /* It may take this server to kill the sandbox that has filled the disk. */
    log_warning("%s; until there is room, commands here need HUTCH_URL=%s", err->message, url);
    return thread_start(write_later, NULL, err);
}
