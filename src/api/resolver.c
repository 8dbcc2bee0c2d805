#include "api/resolver.h"

#include <curl/curl.h>

#include "base/lock.h"
#include "base/text.h"
#include "egress/fetch.h"
#include "egress/trust.h"
#include "http/json.h"

#define LOOKUP_MS 3000
#define DOCUMENT_MAX (256 * KIB)
#define CACHE_MS (5 * 60 * 1000) /* so also how long a key that has been withdrawn still works */
#define CACHE_SIZE 1000

#define IXO_QUERY                                                                                  \
    "query ($id: String!) { iids(filter: {id: {equalTo: $id}}) { nodes { id verificationMethod } " \
    "} }"

DEFINE_RELEASE(release_transfer, CURL *, curl_easy_cleanup)
DEFINE_RELEASE(release_headers, struct curl_slist *, curl_slist_free_all)

/* A ring, in which the newest entry takes the place of the oldest. */
static struct {
    pthread_mutex_t lock;
    size_t next;
    struct entry {
        int64_t deadline;
        struct did did;
        struct did_keys keys;
    } entries[CACHE_SIZE];
} cache;

static bool recall(const char *did, struct did_keys *keys)
{
    HOLD(&cache.lock);
    const int64_t now = clock_steady_ms();
    for (const struct entry *entry = cache.entries; entry < cache.entries + CACHE_SIZE; entry++) {
        if (entry->deadline > now && text_equal(entry->did.text, did)) {
            *keys = entry->keys;
            return true;
        }
    }
    return false;
}

static void remember(const char *did, const struct did_keys *keys)
{
    HOLD(&cache.lock);
    struct entry *entry = &cache.entries[cache.next++ % CACHE_SIZE];
    *entry = (struct entry){.deadline = clock_steady_ms() + CACHE_MS, .keys = *keys};
    text_format(entry->did.text, sizeof entry->did.text, "%s", did);
}

/* The request is no tenant's, so only what network.allow_private opens to all is open to it. */
static int download(const char *url, struct buf *body, struct error *err)
{
    const struct fetch_request request = {.url = url, .wait = WAIT_MS(LOOKUP_MS)};
    auto_fetch struct fetch fetch = FETCH;
    if (fetch_open(&fetch, &request, err) < 0)
        return -1;
    if (fetch.was_sent_elsewhere)
        return error_set(err, ERROR_INVALID, "its host redirects to another");
    if (fetch.status != 200)
        return error_set(err, ERROR_UNAVAILABLE, "its host answers %d", fetch.status);
    fetch.wait = request.wait;
    return source_fill(&fetch.body, body, SIZE_MAX, "its document", err);
}

static json_t *find_web_document(const char *did, struct error *err)
{
    auto_buf struct buf url = BUF(KIB), body = BUF(DOCUMENT_MAX);
    if (did_web_url(did, &url, err) < 0 || download(url.data, &body, err) < 0)
        return NULL;
    return json_read_object(buf_str(&body), body.len, err);
}

static size_t collect(char *bytes, size_t one, size_t len, void *reply)
{
    buf_add(reply, bytes, len);
    return ((const struct buf *)reply)->failed ? 0 : len;
}

/* The operator chose this address, so it needs no check. Errors do not name it. */
static int ask_indexer(const struct ucan_settings *settings, const struct buf *question,
                       struct buf *reply, struct error *err)
{
    AUTO(release_headers)
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    AUTO(release_transfer) CURL *curl = curl_easy_init();
    if (!curl || !headers || question->failed)
        return error_no_memory(err);

    struct curl_blob authorities = {(void *)trust_added(), strlen(trust_added()), CURL_BLOB_NOCOPY};
    if (authorities.len > 0)
        curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &authorities);
    curl_easy_setopt(curl, CURLOPT_URL, settings->ixo_indexer);
    curl_easy_setopt(curl, CURLOPT_PROXY, settings->proxy);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, question->data);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)LOOKUP_MS);

    CURLcode result = curl_easy_perform(curl);
    if (buf_check(reply, "the indexer's reply", err) < 0)
        return -1;
    return result == CURLE_OK ? 0
                              : error_set(err, ERROR_UNAVAILABLE, "asking the indexer: %s",
                                          curl_easy_strerror(result));
}

static json_t *find_ixo_document(const struct ucan_settings *settings, const char *did,
                                 struct error *err)
{
    auto_buf struct buf question = BUF(KIB), body = BUF(DOCUMENT_MAX);
    json_append(&question, json_pack("{ss s{ss}}", "query", IXO_QUERY, "variables", "id", did));
    if (ask_indexer(settings, &question, &body, err) < 0)
        return NULL;

    json_auto_t *reply = json_read_object(buf_str(&body), body.len, err);
    json_t *document = NULL;
    if (reply && json_unpack(reply, "{s{s{s[O]}}}", "data", "iids", "nodes", &document) < 0)
        error_fill(err, ERROR_NOT_FOUND, "the indexer does not know it");
    return document;
}

static json_t *find_document(const struct ucan_settings *settings, const char *did,
                             struct error *err)
{
    if (text_after(did, "did:web:"))
        return find_web_document(did, err);
    if (text_after(did, "did:ixo:") && settings->ixo_indexer[0])
        return find_ixo_document(settings, did, err);
    error_fill(err, ERROR_UNSUPPORTED,
               "this server knows did:key, did:web and, if ucan.ixo_indexer is set, did:ixo");
    return NULL;
}

int resolver_find(const struct ucan_settings *settings, const char *did, struct did_keys *keys,
                  struct error *err)
{
    if (recall(did, keys))
        return 0;
    json_auto_t *document = find_document(settings, did, err);
    if (!document || did_read_document(did, document, keys, err) < 0)
        return -1;
    remember(did, keys);
    return 0;
}
