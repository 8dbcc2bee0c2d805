#include "api/destination.h"

#include <ctype.h>

#include "base/text.h"

static bool is_preview_domain(const struct request *req, const char *domain)
{
    size_t len = strcspn(domain, ":");
    const char *const ours[] = {"localhost", req->settings->domain};
    for (size_t i = 0; i < COUNT(ours); i++)
        if (len == strcspn(ours[i], ":") && strncasecmp(domain, ours[i], len) == 0)
            return true;
    return false;
}

/* Under a domain that we have not been told of, only a real id's shape tells a preview from a name
 * such as 1-api.example.com. */
static void read_host(struct request *req)
{
    const char *host = http_header(req->http, "Host"), *dot = host ? strchr(host, '.') : NULL;
    if (!dot ||
        !text_format(req->host_label, sizeof req->host_label, "%.*s", (int)(dot - host), host))
        return;
    for (char *c = req->host_label; *c; c++)
        *c = (char)tolower((unsigned char)*c);

    char *id = req->host_label;
    const char *port = strsep(&id, "-");
    req->by_host = id && text_made_of(id, TEXT_LOWER TEXT_DIGITS, SIZE_MAX) &&
                   (is_preview_domain(req, dot + 1) || (id[0] == 'i' && strlen(id) == 21)) &&
                   text_to_int(port, 1, UINT16_MAX, &req->port);
    req->sandbox_id = req->by_host ? id : NULL;
}

int destination_read(struct request *req, struct error *err)
{
    const char *id = http_header(req->http, "E2b-Sandbox-Id"),
               *port = http_header(req->http, "E2b-Sandbox-Port");
    req->port = ENVD_PORT;
    if (!id) {
        read_host(req);
        return 0;
    }
    req->sandbox_id = id;
    if (port && !text_to_int(port, 1, UINT16_MAX, &req->port))
        return error_set(err, ERROR_INVALID, "E2b-Sandbox-Port must be a number from 1 to 65535");
    return 0;
}
