#include "template/registry.h"

#include "base/text.h"
#include "egress/fetch.h"
#include "http/digest.h"
#include "http/json.h"

#include <strings.h>

#define DOCKER_HUB "registry-1.docker.io"
#define JSON_MAX (4 * MIB)
#define ANSWER_TIMEOUT_MS 60000
#define ACCEPT                                                                                     \
    "Accept: application/vnd.oci.image.index.v1+json, "                                            \
    "application/vnd.oci.image.manifest.v1+json, "                                                 \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                                  \
    "application/vnd.docker.distribution.manifest.v2+json, */*\r\n"

#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "amd64"
#endif

struct registry {
    struct source checked; /* the body of the last reply */
    int64_t tenant;
    int64_t deadline;
    struct image_name name;
    struct registry_login login;
    const char *scheme;
    bool has_answered;
    struct buf authorization;
    struct fetch fetch;

    struct hasher hasher;
    char expected[72]; /* a digest, or empty */
    int64_t left;      /* of the bytes that it may have */
};

static bool is_digest(const char *text)
{
    const char *hex = text ? text_after(text, "sha256:") : NULL;
    return hex && strlen(hex) == 64 && text_made_of(hex, TEXT_DIGITS "abcdef", 64);
}

int registry_read_name(const char *text, struct image_name *name, struct error *err)
{
    char copy[700], *digest = copy;
    bool fits = text_format(copy, sizeof copy, "%s", text);
    strsep(&digest, "@");

    char *path = copy, *slash = strchr(copy, '/');
    const char *host = "docker.io";
    if (slash && (strcspn(copy, ".:") < (size_t)(slash - copy) || text_after(copy, "localhost/")))
        host = strsep(&path, "/");
    char *tag = path;
    strsep(&tag, ":");

    bool is_hub = text_equal(host, "docker.io") || text_equal(host, "index.docker.io");
    if (!fits || !text_made_of(host, TEXT_LOWER TEXT_UPPER TEXT_DIGITS ".-:[]", 260) ||
        !text_made_of(path, TEXT_LOWER TEXT_DIGITS "._-/", 240) || path[0] == '/' ||
        strstr(path, "..") ||
        (tag && !text_made_of(tag, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "._-", 128)) ||
        (digest && !is_digest(digest)))
        return error_set(err, ERROR_INVALID,
                         "\"%.200s\" is not the name of an image, as python:3.12 and "
                         "registry.example.com/team/app:v1 are",
                         text);
    text_format(name->host, sizeof name->host, "%s", is_hub ? DOCKER_HUB : host);
    text_format(name->repository, sizeof name->repository, "%s%s",
                is_hub && !strchr(path, '/') ? "library/" : "", path);
    text_format(name->version, sizeof name->version, "%s", digest ? digest : tag ? tag : "latest");
    return 0;
}

static int read_checked(struct source *source, struct span *piece, struct error *err)
{
    struct registry *registry = (struct registry *)source;
    int result = source_read(&registry->fetch.body, piece, err);
    if (result > 0 && (registry->left -= (int64_t)piece->len) < 0)
        return error_set(err, ERROR_INVALID, "the registry sent more than it should have");
    if (result > 0)
        hasher_add(&registry->hasher, piece->bytes, piece->len);
    if (result != 0 || !registry->expected[0])
        return result;

    if (text_equal(hasher_end(&registry->hasher).hex, text_after(registry->expected, "sha256:")))
        return 0;
    return error_set(err, ERROR_INVALID, "what the registry sent does not match the digest %s",
                     registry->expected);
}

struct registry *registry_open(int64_t tenant, const char *image, struct registry_login login,
                               int64_t deadline, struct error *err)
{
    auto_registry struct registry *registry = malloc(sizeof *registry);
    if (registry)
        *registry = (struct registry){{read_checked},    tenant,
                                      deadline,          .login = login,
                                      .scheme = "https", .authorization = BUF(32 * KIB),
                                      .fetch = FETCH};
    if (!registry) {
        (void)error_no_memory(err);
        return NULL;
    }
    return registry_read_name(image, &registry->name, err) < 0 ? NULL : TAKE(registry);
}

void registry_close(struct registry *registry)
{
    fetch_close(&registry->fetch);
    buf_free(&registry->authorization);
    hasher_free(&registry->hasher);
    free(registry);
}

static int get(struct registry *registry, const char *url, struct error *err)
{
    const struct fetch_request request = {
        .tenant = registry->tenant,
        .url = url,
        .headers = ACCEPT,
        .authorization = registry->authorization.len > 0 ? registry->authorization.data : NULL,
        .needs_tls = true,
        .wait = {MIN(registry->deadline, clock_steady_ms() + ANSWER_TIMEOUT_MS), -1},
    };
    if (fetch_open(&registry->fetch, &request, err) < 0)
        return -1;
    registry->fetch.wait.deadline = registry->deadline;
    registry->expected[0] = '\0';
    registry->left = JSON_MAX;
    return hasher_begin(&registry->hasher, err);
}

static json_t *read_json(struct registry *registry, struct error *err)
{
    auto_buf struct buf text = BUF(JSON_MAX);
    if (source_fill(&registry->checked, &text, SIZE_MAX, "the registry's answer", err) < 0)
        return NULL;
    json_t *value = json_read_object(buf_str(&text), text.len, err);
    if (!value)
        error_fill(err, ERROR_INVALID, "%s does not answer as a registry does",
                   registry->name.host);
    return value;
}

/* Appends the value of a parameter such as realm="...". */
static void add_parameter(const char *challenge, const char *name, struct buf *out)
{
    const char *found = strcasestr(challenge, name);
    if (found)
        buf_add(out, found + strlen(name), strcspn(found + strlen(name), "\""));
}

static int fetch_token(struct registry *registry, const char *challenge, struct error *err)
{
    auto_buf struct buf url = BUF(8 * KIB), service = BUF(KIB);
    add_parameter(challenge, "realm=\"", &url);
    add_parameter(challenge, "service=\"", &service);
    if (!text_after(buf_str(&url), "https:") && !text_equal(registry->scheme, "http"))
        return error_set(err, ERROR_INVALID,
                         "the registry asks for a login that is not over HTTPS");
    buf_printf(&url, "%cscope=repository:%s:pull&service=", strchr(buf_str(&url), '?') ? '&' : '?',
               registry->name.repository);
    text_percent_encode(&url, buf_str(&service));
    if (get(registry, buf_str(&url), err) < 0)
        return -1;
    if (registry->fetch.status != 200)
        return 0; /* asking again will fail, and say why */

    json_auto_t *answer = read_json(registry, err);
    const char *token = json_string_value(json_object_get(answer, "token"));
    token = token ? token : json_string_value(json_object_get(answer, "access_token"));
    if (!token || strpbrk(token, "\r\n"))
        return error_set(err, ERROR_INVALID, "the registry's login gave no token");
    buf_clear(&registry->authorization);
    buf_printf(&registry->authorization, "Bearer %s", token);
    return 0;
}

static int log_in(struct registry *registry, struct error *err)
{
    const char *header = http_find_header(&registry->fetch.reply, "WWW-Authenticate");
    auto_free char *challenge = strdup(header ? header : "");
    auto_buf struct buf pair = BUF(16 * KIB);
    buf_clear(&registry->authorization);
    if (registry->login.username) {
        buf_printf(&pair, "%s:%s", registry->login.username,
                   registry->login.password ? registry->login.password : "");
        buf_add_str(&registry->authorization, "Basic ");
        text_add_base64(&registry->authorization, pair.data, pair.len);
    }
    return challenge && strncasecmp(challenge, "Bearer", 6) == 0
               ? fetch_token(registry, challenge, err)
               : 0;
}

/* A registry that the operator has opened a private address for may have no TLS. One that has a bad
 * certificate is not asked again without. */
static int ask(struct registry *registry, const char *kind, const char *version, struct error *err)
{
    char url[KIB];
    text_format(url, sizeof url, "%s://%s/v2/%s/%s/%s", registry->scheme, registry->name.host,
                registry->name.repository, kind, version);
    bool is_first = !registry->has_answered;
    registry->has_answered = true;
    if (get(registry, url, err) == 0)
        return 0;
    if (!is_first || !registry->fetch.to.is_opened || err->kind == ERROR_UNAUTHENTICATED ||
        !text_equal(buf_str(&registry->fetch.url), url))
        return -1;
    registry->scheme = "http";
    return ask(registry, kind, version, err);
}

static int request(struct registry *registry, const char *kind, const char *version,
                   struct error *err)
{
    if (ask(registry, kind, version, err) < 0)
        return -1;
    /* Only the registry itself may ask for the login, not wherever it redirects to. */
    if (registry->fetch.status == 401 && !registry->fetch.was_sent_elsewhere &&
        (log_in(registry, err) < 0 || ask(registry, kind, version, err) < 0))
        return -1;

    int status = registry->fetch.status;
    if (status == 401 || status == 403)
        return error_set(err, ERROR_FORBIDDEN, "%s refused access (%d): %s", registry->name.host,
                         status,
                         registry->login.username
                             ? "check the username, the password and the image's name"
                             : "check the image's name, or give credentials if it is private");
    if (status != 200)
        return error_set(err, ERROR_NOT_FOUND, "%s %s (%d)", registry->name.host,
                         status == 404 ? "has no such image" : "did not send it", status);
    if (is_digest(version))
        text_format(registry->expected, sizeof registry->expected, "%s", version);
    return 0;
}

int registry_check_platform(const json_t *platform, struct error *err)
{
    const char *os = json_string_value(json_object_get(platform, "os"));
    const char *architecture = json_string_value(json_object_get(platform, "architecture"));
    if ((!os || text_equal(os, "linux")) &&
        (!architecture || text_equal(architecture, ARCHITECTURE)))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "it is for %.20s/%.20s, and this server is linux/" ARCHITECTURE,
                     os ? os : "linux", architecture ? architecture : "any");
}

static const char *digest_in(const json_t *descriptor, struct error *err)
{
    const char *digest = json_string_value(json_object_get(descriptor, "digest"));
    if (is_digest(digest))
        return digest;
    error_fill(err, ERROR_INVALID, "its manifest is not of a kind that is supported");
    return NULL;
}

json_t *registry_read_manifest(struct registry *registry, struct error *err)
{
    json_auto_t *first = request(registry, "manifests", registry->name.version, err) < 0
                             ? NULL
                             : read_json(registry, err);
    const json_t *choices = json_object_get(first, "manifests");
    if (!choices)
        return TAKE(first);

    for (size_t i = 0; i < json_array_size(choices); i++) {
        const json_t *choice = json_array_get(choices, i);
        if (registry_check_platform(json_object_get(choice, "platform"), err) < 0)
            continue;
        const char *digest = digest_in(choice, err);
        return !digest || request(registry, "manifests", digest, err) < 0
                   ? NULL
                   : read_json(registry, err);
    }
    error_fill(err, ERROR_INVALID, "it has no variant for linux/" ARCHITECTURE);
    return NULL;
}

struct source *registry_open_blob(struct registry *registry, const json_t *descriptor,
                                  struct error *err)
{
    const char *digest = digest_in(descriptor, err);
    if (!digest || request(registry, "blobs", digest, err) < 0)
        return NULL;
    registry->left = MAX(json_integer_value(json_object_get(descriptor, "size")), 0);
    return &registry->checked;
}

json_t *registry_read_json_blob(struct registry *registry, const json_t *descriptor,
                                struct error *err)
{
    return registry_open_blob(registry, descriptor, err) ? read_json(registry, err) : NULL;
}
