#include "auth/pairs.h"

#include <openssl/hmac.h>
#include <time.h>

#include "base/random.h"
#include "base/text.h"
#include "http/digest.h"

#define SCHEME "SDK-HMAC-SHA256"
#define SKEW_MS ((int64_t)15 * 60 * 1000)

static void keep(const struct pair *pair, void *found)
{
    *(struct pair *)found = *pair;
}

static int find(const char *which, struct pair *pair, struct error *err)
{
    *pair = (struct pair){0};
    return store_each_pair(which, keep, pair, err) < 0 ? -1 : pair->access_key[0] != '\0';
}

int pair_create(const char *name, const char *tenant_name, struct pair *pair, struct error *err)
{
    int taken = key_check_names(name, tenant_name, err) < 0 ? -1 : find(name, pair, err);
    if (taken)
        return taken < 0 ? -1
                         : error_set(err, ERROR_EXISTS, "there is a pair called %s already", name);

    *pair = (struct pair){.created_ms = clock_now_ms()};
    random_text(pair->access_key, ACCESS_KEY_LEN, TEXT_UPPER TEXT_DIGITS);
    random_text(pair->secret_key, SECRET_KEY_LEN, TEXT_LOWER TEXT_UPPER TEXT_DIGITS);
    text_format(pair->name, sizeof pair->name, "%s", name);
    text_format(pair->tenant_name, sizeof pair->tenant_name, "%s",
                tenant_name ? tenant_name : name);
    if (store_add_pair(pair, !tenant_name, err) == 0)
        return 0;
    if (tenant_name || err->kind != ERROR_EXISTS)
        return -1;
    text_format(pair->tenant_name, sizeof pair->tenant_name, "%s-%.8s", name,
                digest_of(pair->access_key, ACCESS_KEY_LEN).hex);
    return store_add_pair(pair, true, err);
}

int pair_remove(const char *which, struct error *err)
{
    struct pair pair;
    int found = find(which, &pair, err);
    if (found == 0)
        return error_set(err, ERROR_NOT_FOUND, "no pair has the access key or name \"%s\"", which);
    return found < 0 ? -1 : store_delete_pair(pair.access_key, err);
}

static int by_name_and_value(const void *a, const void *b)
{
    const struct query_pair *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    return order ? order : strcmp(first->value, second->value);
}

/* The method, the path, the sorted query, the signed headers, their names and the body's hash. */
static void write_canonical(const struct signed_request *request, const char *names,
                            struct buf *out)
{
    struct query query = *request->query;
    qsort(query.pairs, query.count, sizeof query.pairs[0], by_name_and_value);
    buf_printf(out, "%s\n%s/\n", request->method, request->path);
    for (size_t i = 0; i < query.count; i++) {
        buf_add_str(out, i ? "&" : "");
        text_percent_encode(out, query.pairs[i].name);
        buf_add_str(out, "=");
        text_percent_encode(out, query.pairs[i].value);
    }
    buf_add_str(out, "\n");

    char list[KIB];
    text_format(list, sizeof list, "%s", names);
    for (char *rest = list, *name; (name = strsep(&rest, ";"));) {
        const char *value = http_find_header(request->headers, name);
        buf_printf(out, "%s:%s\n", name, value ? value : "");
    }
    buf_printf(out, "\n%s\n%s", names, digest_of(request->body.bytes, request->body.len).hex);
}

static bool is_signed_by(const struct pair *pair, const struct signed_request *request,
                         const char *names, const char *date, const char *signature)
{
    auto_buf struct buf canonical = BUF(MIB), text = BUF(KIB);
    write_canonical(request, names, &canonical);
    buf_printf(&text, SCHEME "\n%s\n%s", date, digest_of(buf_str(&canonical), canonical.len).hex);

    struct digest expected;
    if (canonical.failed || text.failed ||
        !HMAC(EVP_sha256(), pair->secret_key, SECRET_KEY_LEN, (const uint8_t *)text.data, text.len,
              expected.bytes, NULL))
        return false;
    text_hex(expected.bytes, sizeof expected.bytes, expected.hex);
    return secret_equal(signature, expected.hex);
}

static bool is_recent(const char *date)
{
    struct tm parts = {0};
    const char *rest = date && strlen(date) == 16 ? strptime(date, "%Y%m%dT%H%M%SZ", &parts) : NULL;
    return rest && !*rest && llabs(timegm(&parts) * 1000 - clock_now_ms()) <= SKEW_MS;
}

int pair_check(const struct signed_request *request, struct pair *pair, struct error *err)
{
    char access_key[64], names[KIB], signature[80];
    const char *authorization = http_find_header(request->headers, "Authorization");
    const char *date = http_find_header(request->headers, "X-Sdk-Date");
    if (!authorization ||
        sscanf(authorization, SCHEME " Access=%63[^,], SignedHeaders=%1023[^,], Signature=%79s",
               access_key, names, signature) != 3)
        return error_set(
            err, ERROR_UNAUTHENTICATED,
            "the request must be signed with an access key and a secret key, by " SCHEME);
    if (!is_recent(date))
        return error_set(
            err, ERROR_UNAUTHENTICATED,
            "X-Sdk-Date must be like 20250131T120000Z, and within 15 minutes of the server's %s",
            clock_format(clock_now_ms()).text);

    int found = find(access_key, pair, err);
    if (found < 0)
        return -1;
    if (!found || !text_equal(pair->access_key, access_key) ||
        !is_signed_by(pair, request, names, date, signature))
        return error_set(
            err, ERROR_UNAUTHENTICATED,
            "the access key is unknown, or the signature is not that of this request and its body");
    return store_check_tenant(pair->tenant, err);
}
