#include "sandbox/profiles/docker/engine.h"

#include <curl/curl.h>
#include <stdarg.h>

#include "base/text.h"
#include "http/json.h"

#define USUAL_TIMEOUT_S 120
#define ANSWER_MAX (64 * MIB)
#define URL_MAX (2 * KIB)

DEFINE_RELEASE(release_engine_handle, CURL *, curl_easy_cleanup)
DEFINE_RELEASE(release_engine_headers, struct curl_slist *, curl_slist_free_all)

static const char *socket_path;

void engine_use(const char *socket)
{
    socket_path = socket;
}

static size_t collect(char *bytes, size_t size, size_t count, void *answer)
{
    buf_add(answer, bytes, count);
    return ((struct buf *)answer)->failed ? 0 : count;
}

static int explain(long status, const struct buf *answer, struct error *err)
{
    json_auto_t *body = json_loadb(buf_str(answer), answer->len, 0, NULL);
    return error_set(err,
                     status == 404   ? ERROR_NOT_FOUND
                     : status == 409 ? ERROR_EXISTS
                                     : ERROR_INTERNAL,
                     "Docker answered %ld: %s", status, member_text(body, "message"));
}

int engine_exchange(const struct engine_request *request, const char *path, struct buf *answer,
                    struct error *err)
{
    char url[URL_MAX], type[64];
    if (!text_format(url, sizeof url, "http://docker%s", path))
        return error_set(err, ERROR_INTERNAL, "a request to Docker is too long");
    text_format(type, sizeof type, "Content-Type: %s", request->type ? request->type : "");

    AUTO(release_engine_headers) struct curl_slist *headers = curl_slist_append(NULL, type);
    AUTO(release_engine_handle) CURL *curl = curl_easy_init();
    if (!curl || !headers || !curl_slist_append(headers, "Expect:") ||
        curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket_path) ||
        curl_easy_setopt(curl, CURLOPT_URL, url) || curl_easy_setopt(curl, CURLOPT_PROXY, "") ||
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method))
        return error_no_memory(err);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT,
                     (long)(request->timeout_s ? request->timeout_s : USUAL_TIMEOUT_S));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
    if (request->type) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.bytes);
    }

    long status = 0, cause = 0;
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    if (buf_check(answer, "Docker's answer", err) < 0)
        return -1;
    if (cause == EACCES)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the server may not use Docker's socket: the operator must name the "
                         "socket's group in docker.group");
    if (code != CURLE_OK)
        return error_set(err, ERROR_UNAVAILABLE, "the Docker daemon does not answer: %s",
                         curl_easy_strerror(code));
    return status < 400 ? 0 : explain(status, answer, err);
}

static PRINTF(4, 0) int exchange_at(const struct engine_request *request, struct buf *answer,
                                    struct error *err, const char *format, va_list arguments)
{
    char path[URL_MAX];
    vsnprintf(path, sizeof path, format, arguments); /* one that is cut will not fit a URL */
    return engine_exchange(request, path, answer, err);
}

json_t *engine_get(struct error *err, const char *path, ...)
{
    auto_buf struct buf answer = BUF(ANSWER_MAX);
    va_list arguments;
    va_start(arguments, path);
    int result =
        exchange_at(&(struct engine_request){.method = "GET"}, &answer, err, path, arguments);
    va_end(arguments);

    json_t *value = result < 0 ? NULL : json_loadb(buf_str(&answer), answer.len, 0, NULL);
    if (result == 0 && !value)
        error_fill(err, ERROR_INTERNAL, "Docker's answer is not JSON");
    return value;
}

int engine_call(const char *method, const json_t *body, struct error *err, const char *path, ...)
{
    auto_buf struct buf answer = BUF(ANSWER_MAX);
    auto_free char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    if (body && !text)
        return error_no_memory(err);
    const struct engine_request request = {.method = method,
                                           .type = text ? "application/json" : NULL,
                                           .body = {text, text ? strlen(text) : 0}};
    va_list arguments;
    va_start(arguments, path);
    int result = exchange_at(&request, &answer, err, path, arguments);
    va_end(arguments);
    return result;
}
