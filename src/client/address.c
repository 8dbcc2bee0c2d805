#include "client/address.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include "base/text.h"

#define UNRESERVED TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-._~"

DEFINE_RELEASE(release_url, CURLU *, curl_url_cleanup)
DEFINE_RELEASE(release_part, char *, curl_free)

static void classify_host(struct address *address)
{
    struct in_addr v4;
    struct in6_addr v6;
    char bare[sizeof address->host] = "";
    const char *host = address->host, *last_dot = strrchr(host, '.');
    if (host[0] == '[')
        text_format(bare, sizeof bare, "%.*s", (int)strcspn(host + 1, "]"), host + 1);

    if (inet_pton(AF_INET, host, &v4) == 1) {
        address->numeric = true;
        address->local = ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET || v4.s_addr == INADDR_ANY;
    } else if (inet_pton(AF_INET6, bare, &v6) == 1) {
        address->numeric = true;
        address->local = IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6) ||
                         (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
    } else {
        address->local = strcasecmp(last_dot ? last_dot + 1 : host, "localhost") == 0;
    }
}

int address_parse(const char *url, struct address *address, struct error *err)
{
    AUTO(release_url) CURLU *parts = curl_url();
    AUTO(release_part) char *host = NULL;
    AUTO(release_part) char *port = NULL;
    if (!parts)
        return error_no_memory(err);

    *address = (struct address){0};
    bool secure = text_after(url, "https://");
    if (!(secure || text_after(url, "http://")) ||
        !text_made_of(url, UNRESERVED ":/[]%", sizeof address->url - 1) ||
        curl_url_set(parts, CURLUPART_URL, url, 0) ||
        curl_url_get(parts, CURLUPART_HOST, &host, 0) ||
        !text_made_of(host, UNRESERVED ":[]", sizeof address->host - 1))
        return error_set(err, ERROR_INVALID, "not a URL like http://127.0.0.1:7749");

    const char *authority = strstr(url, "//") + strlen("//");
    if (authority[strcspn(authority, "/") - 1] == ':')
        return error_set(err, ERROR_INVALID, "not a URL: its port is empty");

    size_t len = strlen(url);
    while (url[len - 1] == '/')
        len--;
    text_format(address->url, sizeof address->url, "%.*s", (int)len, url);
    text_format(address->host, sizeof address->host, "%s", host);
    address->port_given = curl_url_get(parts, CURLUPART_PORT, &port, 0) == CURLUE_OK;
    address->port = address->port_given ? (int)strtol(port, NULL, 10) : secure ? 443 : 80;
    classify_host(address);
    return 0;
}
