#include "egress/tunnel.h"

#include "base/text.h"

#include <curl/curl.h>
#include <fcntl.h>

DEFINE_RELEASE(release_curl, CURL *, curl_easy_cleanup)
DEFINE_RELEASE(release_url, CURLU *, curl_url_cleanup)

int tunnel_check_url(const char *proxy_url, struct error *err)
{
    AUTO(release_url) CURLU *url = curl_url();
    bool known = text_after(proxy_url, "http://") || text_after(proxy_url, "socks5h://");
    if (known && curl_url_set(url, CURLUPART_URL, proxy_url, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK)
        return 0;
    return error_set(err, ERROR_INVALID,
                     "network.proxy must be like http://proxy.example.com:3128 or "
                     "socks5h://user:password@proxy.example.com:1080");
}

static int is_unwanted(void *wait, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    return io_ready(((const struct wait *)wait)->caller, POLLRDHUP);
}

static int finish(CURL *curl, const char *target, struct wait wait, struct error *err)
{
    char url[400], reason[CURL_ERROR_SIZE] = "";
    text_format(url, sizeof url, "http://%s", target);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(clock_poll_timeout(wait.deadline), 1));
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_unwanted);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &wait);

    curl_socket_t socket = -1;
    CURLcode result = curl_easy_perform(curl);
    if (result == CURLE_OK)
        result = curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &socket);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    if (result != CURLE_OK)
        return error_set(err, ERROR_UNAVAILABLE, "%s",
                         *reason ? reason : curl_easy_strerror(result));

    int ours = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    return ours < 0 ? error_system(err, "keeping the connection") : ours;
}

int tunnel_open(const char *proxy_url, const char *target, struct wait wait, struct error *err)
{
    AUTO(release_curl) CURL *curl = curl_easy_init();
    if (!curl || curl_easy_setopt(curl, CURLOPT_PROXY, proxy_url) != CURLE_OK)
        return error_no_memory(err);
    curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, (long)(proxy_url[0] == 'h'));
    return finish(curl, target, wait, err);
}

static curl_socket_t lend_socket(void *fd, curlsocktype purpose, struct curl_sockaddr *address)
{
    return fcntl(*(const int *)fd, F_DUPFD_CLOEXEC, 0);
}

static int say_connected(void *unused, curl_socket_t socket, curlsocktype purpose)
{
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

int tunnel_open_over(int to_proxy, const struct socks *socks, const char *target, struct wait wait,
                     struct error *err)
{
    /* The address is only for form's sake: libcurl is given the socket. */
    AUTO(release_curl) CURL *curl = curl_easy_init();
    if (!curl || curl_easy_setopt(curl, CURLOPT_PROXY, "socks5h://0.0.0.0") != CURLE_OK ||
        curl_easy_setopt(curl, CURLOPT_PROXYUSERNAME, socks->username) != CURLE_OK ||
        curl_easy_setopt(curl, CURLOPT_PROXYPASSWORD, socks->password) != CURLE_OK)
        return error_no_memory(err);
    curl_easy_setopt(curl, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, lend_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, &to_proxy);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, say_connected);
    return finish(curl, target, wait, err);
}
