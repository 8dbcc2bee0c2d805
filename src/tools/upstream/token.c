#include "tools/upstream/token.h"

#include "base/text.h"
#include "http/json.h"
#include "tools/upstream/secrets.h"

#include <sys/eventfd.h>

#define TOKEN_MAX (16 * KIB)
#define TOKENS_REMEMBERED 8
#define USUAL_LIFE_S 3600
#define MARGIN_MS 30000

int tokens_init(struct tokens *tokens, const struct entry *entry, struct error *err)
{
    *tokens = (struct tokens){entry, eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK), BUF(TOKEN_MAX),
                              .secrets = json_array()};
    return tokens->turn < 0 ? error_system(err, "making an eventfd") : 0;
}

void tokens_free(struct tokens *tokens)
{
    fd_close(&tokens->turn);
    buf_free(&tokens->current);
    json_decref(tokens->secrets);
}

static void add_field(struct buf *form, const char *name, const char *value)
{
    if (value) {
        buf_printf(form, "&%s=", name);
        text_percent_encode(form, value);
    }
}

static void write_request(const struct auth *auth, bool by_header, struct buf *headers,
                          struct buf *form)
{
    buf_add_str(headers, "Content-Type: application/x-www-form-urlencoded\r\n"
                         "Accept: application/json\r\nUser-Agent: hutch/" HUTCH_VERSION "\r\n");
    buf_add_str(form, "grant_type=client_credentials");
    for (size_t i = 0; i < json_array_size(auth->scopes); i++) {
        buf_add_str(form, i == 0 ? "&scope=" : "%20");
        text_percent_encode(form, json_string_value(json_array_get(auth->scopes, i)));
    }
    add_field(form, "audience", auth->audience);
    add_field(form, "resource", auth->resource);
    if (!by_header) {
        add_field(form, "client_id", auth->client_id);
        add_field(form, "client_secret", auth->client_secret);
        return;
    }
    auto_buf struct buf pair = BUF(HTTP_HEAD_MAX);
    text_percent_encode(&pair, auth->client_id);
    buf_add_str(&pair, ":");
    text_percent_encode(&pair, auth->client_secret);
    buf_add_str(headers, "Authorization: Basic ");
    text_add_base64(headers, pair.data, pair.len);
    buf_add_str(headers, "\r\n");
    headers->failed |= pair.failed;
}

/* Returns the status. `*reply` is NULL unless it is JSON. */
static int ask(const struct auth *auth, bool by_header, json_t **reply, struct wait wait,
               struct error *err)
{
    auto_buf struct buf headers = BUF(HTTP_HEAD_MAX), form = BUF(HTTP_HEAD_MAX), body = BUF(MIB);
    auto_pool struct pool pool = POOL(&auth->token_url);
    auto_post struct post post = POST(&pool, wait);
    write_request(auth, by_header, &headers, &form);
    form.failed |= headers.failed;
    if (buf_check(&form, "the request", err) < 0 ||
        post_send(&post, "POST", headers.data, (struct span){form.data, form.len}, err) < 0 ||
        source_fill(&post.reply, &body, SIZE_MAX, "the reply", err) < 0)
        return -1;
    json_decref(*reply);
    *reply = json_read_any(buf_str(&body), body.len, err);
    return post.status;
}

static int renew(struct tokens *tokens, struct wait wait, struct error *err)
{
    const struct auth *auth = &tokens->entry->auth;
    if (!*auth->client_secret)
        return error_set(err, ERROR_INVALID, "\"clientSecret\" is empty: is its variable set?");

    /* Every issuer should take the secret in a header, but some take it only in the form. */
    json_auto_t *reply = NULL;
    int status = ask(auth, true, &reply, wait, err);
    if (status == 400 || status == 401)
        status = ask(auth, false, &reply, wait, err);
    if (status < 0)
        return -1;

    const char *token = json_string_value(json_object_get(reply, "access_token"));
    const char *code = json_string_value(json_object_get(reply, "error"));
    if (status != 200 || !token || !*token || strlen(token) > TOKEN_MAX ||
        post_check_header("Authorization", token, err) < 0)
        /* Only the code is shown: a description might quote the request, in any encoding. */
        return error_set(err, ERROR_INVALID, "%s answered with the status %d and %s",
                         auth->token_url.authority, status,
                         code && text_made_of(code, TEXT_LOWER "_", 64) ? code : "no usable token");

    int64_t life_s = USUAL_LIFE_S;
    (void)member_int(reply, "expires_in", 0, INT32_MAX, &life_s, err);
    tokens->renew_at = clock_steady_ms() + life_s * 1000 - MIN(MARGIN_MS, life_s * 500);
    buf_add_str(&tokens->current, token);
    secrets_add(tokens->secrets, token, strlen(token));
    while (json_array_size(tokens->secrets) > TOKENS_REMEMBERED)
        json_array_remove(tokens->secrets, 0);
    return buf_check(&tokens->current, "the token", err);
}

static int get_in_turn(struct tokens *tokens, struct buf *token, json_t *secrets, struct wait wait,
                       struct error *err)
{
    if (clock_steady_ms() >= tokens->renew_at ||
        text_equal(buf_str(token), buf_str(&tokens->current)))
        buf_clear(&tokens->current);
    if (tokens->current.len == 0 && renew(tokens, wait, err) < 0) {
        err->kind = err->kind == ERROR_CANCELED ? ERROR_CANCELED : ERROR_UNAUTHENTICATED;
        return error_wrap(err, "getting a token");
    }
    buf_clear(token);
    buf_add_str(token, tokens->current.data);
    json_auto_t *copies = json_deep_copy(tokens->secrets);
    return json_array_extend(secrets, copies) < 0 ? error_no_memory(err) : 0;
}

int tokens_get(struct tokens *tokens, struct buf *token, json_t *secrets, struct wait wait,
               struct error *err)
{
    for (eventfd_t one; eventfd_read(tokens->turn, &one) < 0;)
        if (io_wait(tokens->turn, POLLIN, wait, err) < 0)
            return -1;
    int result = get_in_turn(tokens, token, secrets, wait, err);
    eventfd_write(tokens->turn, 1);
    return result;
}
