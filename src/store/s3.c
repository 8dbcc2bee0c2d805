#include "store/s3.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/text.h"

#include <curl/curl.h>

#define ATTEMPTS 3
#define RETRY_PAUSE_MS 100
#define CONNECT_TIMEOUT_S 5L
#define STALL_TIMEOUT_S 15L
#define SHA256_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

/* None of these is escaped in a path, which releases of libcurl would sign in different ways. */
#define WORD_CHARACTERS TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-._"
#define PATH_CHARACTERS WORD_CHARACTERS "/"

DEFINE_RELEASE(release_url, CURLU *, curl_url_cleanup)
DEFINE_RELEASE(release_headers, struct curl_slist *, curl_slist_free_all)

static const struct s3_settings *store;
static char folder_url[512]; /* ends in a slash */
static char signing[96];

/* A handle keeps its connection open, so finished ones wait here for the next request. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CURL *idle[16];
static size_t idle_count;

struct transfer {
    enum {
        GET,
        PUT,
        DELETE
    } method;
    const char *name;
    int fd;
    int64_t size;
    const char *sha256_hex;

    CURL *curl;
    off_t offset;
    int file_errno;
    char complaint[KIB]; /* the start of a refusal's body */
};

static bool is_endpoint(const char *text)
{
    AUTO(release_url) CURLU *url = curl_url();
    return (text_after(text, "http://") || text_after(text, "https://")) && !strpbrk(text, "@?#") &&
           url && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
}

static void add_to_folder(const char *part)
{
    part += strspn(part, "/");
    size_t used = strlen(folder_url), len = strlen(part);
    while (len > 0 && part[len - 1] == '/')
        len--;
    if (len > 0)
        text_format(folder_url + used, sizeof folder_url - used, "%.*s/", (int)len, part);
}

int s3_prepare(const struct s3_settings *settings, struct error *err)
{
    const char *region = *settings->region ? settings->region : "us-east-1";
    if (!is_endpoint(settings->endpoint))
        return error_set(
            err, ERROR_INVALID,
            "artifacts.s3.endpoint must be given, as an http or https URL with no user or query");
    if (!text_made_of(settings->bucket, WORD_CHARACTERS, 63))
        return error_set(err, ERROR_INVALID,
                         "artifacts.s3.bucket must be a name made of letters, digits and \"-._\"");
    if (!text_made_of(region, WORD_CHARACTERS, 63))
        return error_set(err, ERROR_INVALID,
                         "artifacts.s3.region must be a name such as eu-west-1");
    if (*settings->prefix && (!text_made_of(settings->prefix, PATH_CHARACTERS, SIZE_MAX) ||
                              strstr(settings->prefix, "..") || strstr(settings->prefix, "//")))
        return error_set(
            err, ERROR_INVALID,
            "artifacts.s3.prefix must be a plain path made of letters, digits and \"-._/\"");
    if (!*settings->access_key || !*settings->secret_key)
        return error_set(err, ERROR_INVALID,
                         "artifacts.s3 needs both an access key and a secret key");

    store = settings;
    text_format(signing, sizeof signing, "aws:amz:%s:s3", region);
    *folder_url = '\0';
    add_to_folder(settings->endpoint);
    add_to_folder(settings->bucket);
    add_to_folder(settings->prefix);
    return 0;
}

static CURL *borrow_handle(void)
{
    HOLD(&lock);
    return idle_count > 0 ? idle[--idle_count] : curl_easy_init();
}

static void return_handle(CURL *curl)
{
    curl_easy_reset(curl);
    HOLD(&lock);
    if (idle_count < COUNT(idle))
        idle[idle_count++] = curl;
    else
        curl_easy_cleanup(curl);
}

static long status_of(const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t supply(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t wanted = MIN(size * count, (size_t)(transfer->size - transfer->offset));
    ssize_t len = pread(transfer->fd, bytes, wanted, transfer->offset);
    if (len < 0 || (len == 0 && wanted > 0)) {
        transfer->file_errno = len < 0 ? errno : ENODATA;
        return CURL_READFUNC_ABORT;
    }
    transfer->offset += len;
    return (size_t)len;
}

/* libcurl starts an upload again when the connection that it reused turns out to be dead. */
static int rewind_to(void *context, curl_off_t offset, int origin)
{
    ((struct transfer *)context)->offset = offset;
    return CURL_SEEKFUNC_OK;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t len = size * count, used = strlen(transfer->complaint);
    if (transfer->method != GET || status_of(transfer) != 200) {
        text_format(transfer->complaint + used, sizeof transfer->complaint - used, "%.*s", (int)len,
                    bytes);
        return len;
    }
    ssize_t written = pwrite(transfer->fd, bytes, len, transfer->offset);
    if (written != (ssize_t)len) {
        transfer->file_errno = written < 0 ? errno : ENOSPC;
        return 0;
    }
    transfer->offset += written;
    return len;
}

static bool configure(struct transfer *transfer, const char *url, struct curl_slist *headers)
{
    CURL *curl = transfer->curl;
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    if (transfer->method == PUT) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->size);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, supply);
        curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
        curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_to);
        curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer);
    }
    return !curl_easy_setopt(curl, CURLOPT_URL, url) &&
           !curl_easy_setopt(curl, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, signing) &&
           !curl_easy_setopt(curl, CURLOPT_USERNAME, store->access_key) &&
           !curl_easy_setopt(curl, CURLOPT_PASSWORD, store->secret_key) &&
           (transfer->method != DELETE || !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "DELETE"));
}

/* Only the code is taken from a refusal, since the rest of one can quote the access key. */
static int explain_refusal(const struct transfer *transfer, struct error *err)
{
    char code[64] = "";
    const char *element = strstr(transfer->complaint, "<Code>");
    if (element)
        (void)sscanf(element, "<Code>%63[A-Za-z0-9]", code);
    if (status_of(transfer) == 404 && text_equal(code, "NoSuchKey"))
        return error_set(err, ERROR_NOT_FOUND, "the S3 store has no object %s", transfer->name);
    return error_set(err, ERROR_UNAVAILABLE, "the S3 store answered %ld%s%s", status_of(transfer),
                     *code ? " " : "", code);
}

/* A stall is not tried again: whoever waits for this has waited long enough. */
static bool may_pass(CURLcode result, long status)
{
    return result == CURLE_OK ? status >= 500 || status == 429 : result != CURLE_OPERATION_TIMEDOUT;
}

static int persevere(struct transfer *transfer, struct error *err)
{
    for (int attempt = 1;; attempt++) {
        transfer->offset = 0;
        *transfer->complaint = '\0';
        CURLcode result = curl_easy_perform(transfer->curl);
        if (result == CURLE_OK && status_of(transfer) / 100 == 2)
            return 0;
        if ((errno = transfer->file_errno))
            return error_path(err, "copying the S3 object %s", transfer->name);
        if (attempt == ATTEMPTS || !may_pass(result, status_of(transfer)))
            return result == CURLE_OK
                       ? explain_refusal(transfer, err)
                       : error_set(err, ERROR_UNAVAILABLE, "the S3 store cannot be reached: %s",
                                   curl_easy_strerror(result));
        clock_sleep_ms(RETRY_PAUSE_MS * attempt * attempt);
    }
}

static int perform(struct transfer *transfer, struct error *err)
{
    char url[sizeof folder_url + 256], digest[96];
    if (!text_made_of(transfer->name, PATH_CHARACTERS, 255))
        return error_set(err, ERROR_INTERNAL, "that is no name for an S3 object");
    text_format(url, sizeof url, "%s%s", folder_url, transfer->name);
    text_format(digest, sizeof digest, "x-amz-content-sha256: %s",
                transfer->method == PUT ? transfer->sha256_hex : SHA256_OF_NOTHING);

    AUTO(release_headers) struct curl_slist *headers = curl_slist_append(NULL, digest);
    transfer->curl = headers ? borrow_handle() : NULL;
    if (!transfer->curl)
        return error_no_memory(err);
    int result =
        configure(transfer, url, headers) ? persevere(transfer, err) : error_no_memory(err);
    return_handle(transfer->curl);
    return result;
}

int s3_put(const char *name, int fd, int64_t size, const char *sha256_hex, struct error *err)
{
    return perform(&(struct transfer){PUT, name, fd, size, .sha256_hex = sha256_hex}, err);
}

int s3_get(const char *name, int fd, struct error *err)
{
    return perform(&(struct transfer){GET, name, .fd = fd}, err);
}

int s3_delete(const char *name, struct error *err)
{
    int result = perform(&(struct transfer){DELETE, .name = name}, err);
    return result < 0 && err->kind != ERROR_NOT_FOUND ? -1 : 0;
}
