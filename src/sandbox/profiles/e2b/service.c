#include "sandbox/profiles/e2b/service.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "http/json.h"
#include "store/remotes.h"
#include "store/sign.h"

/* With no dot, as another hutch keeps "hutch.*" for its own options. */
#define OWNER_TAG "hutch-owner"
#define ID_TAG "hutch-sandbox"
#define PAGES_MAX 1000
#define NAME_CHARACTERS TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-_"

static const struct e2b_settings *settings;
static struct endpoint api;
static char key[KIB];

static bool fits_a_header(const char *text)
{
    while (isgraph((unsigned char)*text))
        text++;
    return !*text;
}

static int read_key(struct error *err)
{
    auto_buf struct buf text = BUF(sizeof key - 1);
    const char *path = settings->api_key_file, *variable = settings->api_key_env;
    if (!!*settings->api_key + !!*path + !!*variable != 1)
        return error_set(err, ERROR_INVALID,
                         "e2b needs exactly one of api_key_file, api_key_env and api_key");
    if (*path) {
        auto_free char *real = realpath(path, NULL); /* a mounted secret is often a link */
        if (file_read(AT_FDCWD, real ? real : path, &text, err) < 0)
            return error_wrap(err, "e2b.api_key_file");
    } else {
        const char *given = *variable ? getenv(variable) : settings->api_key;
        if (!given)
            return error_set(err, ERROR_INVALID,
                             "the variable that e2b.api_key_env names is not set");
        buf_add_str(&text, given);
    }
    if (*variable)
        unsetenv(variable); /* or the programs that the server starts would have it */

    while (text.len > 0 && isspace((unsigned char)text.data[text.len - 1]))
        text.len--;
    text_format(key, sizeof key, "%.*s", (int)text.len, buf_str(&text));
    return *key && fits_a_header(key)
               ? 0
               : error_set(err, ERROR_INVALID, "the key for e2b must be one word of ASCII");
}

/* A domain that only the service has named is dialled as a tenant's would be. */
int remote_find_port(const struct remote *remote, int port, struct endpoint *endpoint,
                     struct error *err)
{
    if (*settings->sandbox_url)
        return endpoint_read(settings->sandbox_url, endpoint, err);
    char url[2 * DOMAIN_SIZE], plain[DOMAIN_SIZE];
    bool is_operators = !*remote->domain || text_equal(remote->domain, settings->domain);
    if (!is_operators && !domain_read(remote->domain, strlen(remote->domain), plain))
        return error_set(err, ERROR_INVALID, "that is not a domain");
    text_format(url, sizeof url, "https://%d-%s.%s", port, remote->remote_id,
                is_operators ? settings->domain : plain);
    if (endpoint_read(url, endpoint, err) < 0)
        return -1;
    endpoint->to.is_operators = is_operators;
    return 0;
}

int service_prepare(const struct e2b_settings *given, struct error *err)
{
    struct endpoint sample;
    settings = given;
    if (!*settings->api_url || !*settings->sandbox_url == !*settings->domain)
        return error_set(err, ERROR_INVALID,
                         "e2b needs api_url, and exactly one of sandbox_url and domain");
    if (endpoint_read(settings->api_url, &api, err) < 0)
        return error_wrap(err, "e2b.api_url");
    if (remote_find_port(&(struct remote){.remote_id = "i"}, ENVD_PORT, &sample, err) < 0 ||
        (*settings->domain && *sample.prefix))
        return *settings->domain
                   ? error_set(err, ERROR_INVALID, "e2b.domain must be like sandboxes.example.com")
                   : error_wrap(err, "e2b.sandbox_url");
    return read_key(err);
}

int64_t service_timeout_s(void)
{
    return settings->timeout_s;
}

/* Its refusal of our key is no fault of the tenant's, and its words may quote the key. */
int service_refused(const struct trip *trip, struct error *err)
{
    json_auto_t *said = json_read_object(buf_str(&trip->body), trip->body.len, err);
    const char *message = member_text(said, "message");
    int status = trip->status;
    if (status == 401 || status == 403 || strstr(message, key))
        message = status == 401 || status == 403 ? "it refuses this server's credentials" : "";
    enum error_kind kind = !*message       ? ERROR_UNAVAILABLE
                           : status == 400 ? ERROR_INVALID
                           : status == 404 ? ERROR_NOT_FOUND
                           : status == 409 ? ERROR_EXISTS
                           : status == 429 ? ERROR_LIMIT
                                           : ERROR_UNAVAILABLE;
    error_fill(err, kind, "the remote service answered %d%s%.300s", status, *message ? ": " : "",
               message);
    text_defuse(err->message);
    return -1;
}

int service_call(struct service_call call, json_t **reply, struct error *err)
{
    auto_trip struct trip own = TRIP;
    struct trip *trip = call.trip ? call.trip : &own;
    auto_buf struct buf headers = BUF(2 * KIB), body = BUF(MIB);
    buf_printf(&headers, "X-API-Key: %s\r\n", key);
    if (text_equal(call.method, "POST") || text_equal(call.method, "PUT")) {
        buf_add_str(&headers, "Content-Type: application/json\r\n");
        json_append(&body, call.body);
    }
    const struct trip_request request = {
        call.method, call.path, buf_str(&headers), {{body.data, body.len}}, call.timeout_ms};
    if (buf_check(&body, "the request", err) < 0 || trip_make(trip, &api, &request, err) < 0)
        return -1;
    if (trip->status / 100 != 2)
        return service_refused(trip, err);
    if (reply && !(*reply = json_read_any(buf_str(&trip->body), trip->body.len, err)))
        return error_set(err, ERROR_UNAVAILABLE, "the remote service did not answer in JSON");
    return 0;
}

int service_call_about(const char *remote_id, struct service_call call, json_t **reply,
                       struct error *err)
{
    char path[REMOTE_ID_SIZE + 32];
    text_format(path, sizeof path, "/sandboxes/%s%s", remote_id, call.path);
    call.path = path;
    return service_call(call, reply, err);
}

json_t *service_tags(const char *id)
{
    return json_pack("{ss ss}", OWNER_TAG, store_remote_owner().hex, ID_TAG, id);
}

/* The tags are checked again here: what is listed may be deleted, and a service may ignore the
 * filter. */
static int add_page(json_t *found, const json_t *page, const char *id, struct error *err)
{
    const struct store_signature ours = store_remote_owner();
    if (!json_is_array(page))
        return error_set(err, ERROR_UNAVAILABLE, "the remote service's listing is not a list");
    size_t i;
    const json_t *item;
    json_array_foreach (page, i, item) {
        const json_t *tags = json_object_get(item, "metadata");
        const char *remote_id = member_text(item, "sandboxID");
        if (text_equal(member_text(tags, OWNER_TAG), ours.hex) &&
            (!id || text_equal(member_text(tags, ID_TAG), id)) &&
            text_made_of(remote_id, NAME_CHARACTERS, REMOTE_ID_SIZE - 1) &&
            json_object_set_new(found, remote_id,
                                json_pack("{ss sb}", "id", member_text(tags, ID_TAG), "paused",
                                          text_equal(member_text(item, "state"), "paused"))) < 0)
            return error_no_memory(err);
    }
    return 0;
}

json_t *service_list(struct trip *trip, const char *id, struct error *err)
{
    json_auto_t *found = json_object();
    const char *next = NULL;
    for (int pages = 0; pages < PAGES_MAX; pages++) {
        json_auto_t *page = NULL;
        auto_buf struct buf path = BUF(16 * KIB);
        buf_printf(&path,
                   "/v2/sandboxes?state=running%%2Cpaused&limit=100&metadata=" OWNER_TAG
                   "%%3D%s%s%s%s",
                   store_remote_owner().hex, id ? "%26" ID_TAG "%3D" : "", id ? id : "",
                   next ? "&nextToken=" : "");
        text_percent_encode(&path, next ? next : "");
        const struct service_call call = {"GET", buf_str(&path), NULL, QUICK_MS, trip};
        if (buf_check(&path, "the next page's token", err) < 0 ||
            service_call(call, &page, err) < 0 || add_page(found, page, id, err) < 0) {
            err->kind = ERROR_UNAVAILABLE;
            return NULL;
        }
        if (!(next = http_find_header(&trip->reply, "X-Next-Token")) || !*next)
            return TAKE(found);
    }
    error_fill(err, ERROR_UNAVAILABLE, "the remote service's listing has no end");
    return NULL;
}

static int read_remote(const char *id, const json_t *made, struct remote *remote, struct error *err)
{
    const struct {
        const char *name;
        char *text;
        size_t size;
    } members[] = {
        {"sandboxID", remote->remote_id, sizeof remote->remote_id},
        {"domain", remote->domain, sizeof remote->domain},
        {"envdAccessToken", remote->envd_token, sizeof remote->envd_token},
        {"trafficAccessToken", remote->traffic_token, sizeof remote->traffic_token},
        {"doorSalt", remote->door_salt, sizeof remote->door_salt},
    };
    bool fits = text_format(remote->id, sizeof remote->id, "%s", id);
    for (size_t i = 0; i < COUNT(members); i++)
        fits &= text_format(members[i].text, members[i].size, "%s",
                            member_text(made, members[i].name)) &&
                fits_a_header(members[i].text);
    return fits && text_made_of(remote->remote_id, NAME_CHARACTERS, SIZE_MAX)
               ? 0
               : error_set(err, ERROR_UNAVAILABLE,
                           "the remote service's account of the sandbox is malformed");
}

int remote_update(const struct remote *remote, struct error *err)
{
    json_auto_t *kept =
        json_pack("{ss ss ss ss ss}", "sandboxID", remote->remote_id, "domain", remote->domain,
                  "envdAccessToken", remote->envd_token, "trafficAccessToken",
                  remote->traffic_token, "doorSalt", remote->door_salt);
    auto_free char *text = json_dumps(kept, JSON_COMPACT);
    return text ? store_set_remote(remote->id, text, err) : error_no_memory(err);
}

int remote_save(const char *id, const json_t *made, struct remote *remote, struct error *err)
{
    return read_remote(id, made, remote, err) < 0 ? -1 : remote_update(remote, err);
}

int remote_load(const char *id, struct remote *remote, struct error *err)
{
    auto_buf struct buf text = BUF(16 * MIB);
    int found = store_get_remote(id, &text, err);
    if (found <= 0)
        return found < 0 ? -1
                         : error_set(err, ERROR_NOT_RUNNING, "the sandbox is no longer running");
    json_auto_t *made = json_read_any(text.data, text.len, err);
    return made ? read_remote(id, made, remote, err) : -1;
}

int remote_ask(const struct remote *remote, int port, struct trip_request request,
               struct trip *trip, struct error *err)
{
    struct endpoint endpoint;
    auto_buf struct buf headers = BUF(8 * KIB);
    buf_printf(&headers, "%sE2b-Sandbox-Id: %s\r\nE2b-Sandbox-Port: %d\r\n", request.headers,
               remote->remote_id, port);
    const char *token = port == ENVD_PORT ? remote->envd_token : remote->traffic_token;
    if (*token)
        buf_printf(&headers, "%s: %s\r\n",
                   port == ENVD_PORT ? "X-Access-Token" : "E2b-Traffic-Access-Token", token);
    request.headers = buf_str(&headers);
    if (remote_find_port(remote, port, &endpoint, err) < 0)
        return error_set(err, ERROR_UNAVAILABLE, "the remote service gave a malformed domain");
    return buf_check(&headers, "the request", err) < 0 ? -1
                                                       : trip_make(trip, &endpoint, &request, err);
}
