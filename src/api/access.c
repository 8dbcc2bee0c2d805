#include "api/access.h"

#include "api/resolver.h"
#include "auth/signature.h"
#include "auth/ucan.h"
#include "base/text.h"
#include "http/digest.h"
#include "sandbox/permit.h"
#include "template/interpreter.h"

#define SIGNED_BODY_MAX (16 * KIB)
#define TENANT_HEADER "Hutch-Tenant"

static const char *bearer_token(const struct request *req)
{
    static const char bearer[] = "Bearer ";
    const char *authorization = http_header(req->http, "Authorization");
    return authorization && strncasecmp(authorization, bearer, strlen(bearer)) == 0
               ? authorization + strlen(bearer)
               : NULL;
}

static void keep_tenant(const struct tenant *tenant, void *kept)
{
    *(struct tenant *)kept = *tenant;
}

static int refuse_visit(struct error *err)
{
    return error_set(err, ERROR_FORBIDDEN,
                     "only the operator's key may send " TENANT_HEADER
                     " (`hutch env --operator` prints it)");
}

/* There it is an ordinary key that holds everything. That tenant chooses what its sandboxes start
 * from, so none of them may be given the host's folders or the profile `local`. */
static int visit_tenant(struct request *req, const char *name, struct error *err)
{
    if (!req->key.is_operator)
        return refuse_visit(err);
    if (text_equal(name, req->key.tenant_name))
        return 0;
    if (req->route->access == NEEDS_OPERATOR)
        return error_set(err, ERROR_INVALID,
                         "this route is for the whole server: leave out " TENANT_HEADER);

    struct tenant tenant = {0};
    if (store_each_tenant(name, keep_tenant, &tenant, err) < 0)
        return -1;
    if (!tenant.id)
        return error_set(err, ERROR_NOT_FOUND, "there is no tenant called \"%.100s\"", name);
    if (tenant.blocked && !text_equal(req->route->method, "GET") &&
        !text_equal(req->route->method, "DELETE"))
        return error_set(err, ERROR_FORBIDDEN,
                         "%s is blocked, so what it has can only be read or removed: unblock it",
                         name);

    req->is_visit = true;
    req->key.is_operator = false;
    req->tenant = req->key.tenant = tenant.id;
    req->key.tenant_blocked = tenant.blocked;
    text_format(req->key.tenant_name, sizeof req->key.tenant_name, "%s", tenant.name);
    return 0;
}

static int check_key(struct request *req, struct error *err)
{
    const char *secret = http_header(req->http, "X-API-Key");
    if (key_check(secret ? secret : bearer_token(req), &req->key, err) < 0)
        return -1;
    req->tenant = req->key.tenant;
    if (req->route->access == NEEDS_OPERATOR && !req->key.is_operator)
        return error_set(err, ERROR_FORBIDDEN,
                         "only the operator's key may do this (`hutch env --operator` prints it)");
    const char *tenant = http_header(req->http, TENANT_HEADER);
    return tenant ? visit_tenant(req, tenant, err) : 0;
}

static int resolve_did(const char *did, struct did_keys *keys, void *req, struct error *err)
{
    return resolver_find(&((const struct request *)req)->settings->ucan, did, keys, err);
}

/* The tenant has the root's name. A key's tenant can have no ':' in its own, and a DID no '~'. */
static int admit_root(struct request *req, const struct ucan_caller *caller, struct error *err)
{
    const char *did = caller->root.text;
    char name[TENANT_NAME_SIZE];
    if (!text_format(name, sizeof name, "%s", did))
        text_format(name, sizeof name, "%.38s~%.40s", did, digest_of(did, strlen(did)).hex);
    int64_t cap = caller->root_is_trusted ? INT64_MAX : req->settings->ucan.max_tenants;
    return store_admit_did(name, cap, &req->tenant, err);
}

static int check_ucan(struct request *req, const char *token, struct error *err)
{
    const struct did server = did_of_server(req->settings->url);
    const struct ucan_policy policy = {
        .audience = server.text,
        .ability = "sandbox/*",
        .resource = "ixo:sandbox",
        .trusted = req->settings->ucan.trusted,
        .now_s = clock_now_ms() / 1000,
        .resolve = resolve_did,
        .context = req,
    };
    struct ucan_caller caller;
    if (ucan_verify(token, &policy, &caller, err) < 0)
        return -1;
    if (http_header(req->http, TENANT_HEADER))
        return refuse_visit(err);
    if (admit_root(req, &caller, err) < 0)
        return -1;
    req->key = (struct key){.tenant = req->tenant, .rights = EVERY_RIGHT};
    text_format(req->root_did, sizeof req->root_did, "%s", caller.root.text);
    text_format(req->invoker_did, sizeof req->invoker_did, "%s", caller.invoker.text);
    return 0;
}

static int check_agent(struct request *req, struct error *err)
{
    const char *token = bearer_token(req), *type = http_header(req->http, "X-Auth-Type");
    bool ucan_is_on = json_array_size(req->settings->ucan.trusted) > 0;
    bool says_ucan = type && strcasecmp(type, "ucan") == 0;
    bool seems_ucan = token && !key_has_our_shape(token) && !http_header(req->http, "X-API-Key");
    if (says_ucan && !ucan_is_on)
        return error_set(err, ERROR_UNAUTHENTICATED,
                         "UCAN is off until the operator sets ucan.trusted");
    if (says_ucan && !token)
        return error_set(err, ERROR_UNAUTHENTICATED,
                         "send the invocation as Authorization: Bearer TOKEN");
    return says_ucan || (ucan_is_on && seems_ucan) ? check_ucan(req, token, err)
                                                   : check_key(req, err);
}

static int check_pair(struct request *req, struct error *err)
{
    auto_buf struct buf body = BUF(SIGNED_BODY_MAX);
    if (source_fill(&req->http->body, &body, SIZE_MAX, "the request's body", err) < 0)
        return -1;
    const struct signed_request request = {req->http->method,
                                           req->route->pattern,
                                           &req->query,
                                           req->http->request,
                                           {buf_str(&body), body.len}};
    if (pair_check(&request, &req->pair, err) < 0)
        return -1;
    req->tenant = req->pair.tenant;
    req->body =
        body.len ? json_read_object(body.data, body.len, err) : json_read_object("{}", 2, err);
    return req->body ? 0 : -1;
}

static int check_volume(struct request *req, struct error *err)
{
    if (store_find_volume(EVERY_TENANT, request_param(req, "volume"), NULL, &req->volume, err) < 0)
        return -1;
    if (!secret_equal(bearer_token(req), req->volume.token))
        return error_set(err, ERROR_UNAUTHENTICATED,
                         "send the volume's token, as Authorization: Bearer TOKEN");
    req->tenant = req->volume.tenant;
    return store_check_tenant(req->tenant, err);
}

static int check_upload(struct request *req, struct error *err)
{
    if (upload_read_link(request_param(req, "link"), &req->upload, err) < 0)
        return -1;
    req->tenant = req->upload.tenant;
    return store_check_tenant(req->tenant, err);
}

static int check_artifact_link(struct request *req, struct error *err)
{
    if (artifact_follow_link(request_param(req, "version"), request_query(req, "expires"),
                             request_query(req, "signature"), &req->artifact, err) < 0)
        return -1;
    req->tenant = req->artifact.row.tenant;
    return store_check_tenant(req->tenant, err);
}

/* A signed URL need not name its sandbox, so each one's token is tried, and then each pass. */
static struct sandbox *find_signer(const struct signed_url *url, struct pass *pass,
                                   struct error *err)
{
    auto_sandbox_list struct sandbox_list all = {0};
    if (sandbox_search(EVERY_SANDBOX, &all, err) < 0)
        return NULL;
    for (size_t i = 0; i < all.count; i++)
        if (signature_matches(url, sandbox_info(all.items[i])->token))
            return sandbox_find_unchecked(sandbox_info(all.items[i])->id, err);
    return pass_find_signer(NULL, url, pass, err);
}

static int check_signature(struct request *req, struct error *err)
{
    const struct signed_url url = {
        .signature = query_get(&req->query, "signature"),
        .path = query_get(&req->query, "path"),
        .operation = text_equal(req->route->method, "GET") ? "read" : "write",
        .user = query_get(&req->query, "username"),
        .expiry = query_get(&req->query, "signature_expiration"),
    };
    if (!req->box && !(req->box = find_signer(&url, &req->pass, err)))
        return -1;
    req->sandbox_id = sandbox_info(req->box)->id;
    if (!req->pass.id[0] && !signature_matches(&url, sandbox_info(req->box)->token)) {
        auto_sandbox struct sandbox *same =
            pass_find_signer(req->sandbox_id, &url, &req->pass, err);
        if (!same)
            return -1;
    }

    /* With a ':' in the user's name, the signed text could be split another way. */
    int64_t expiry_s = INT64_MAX;
    if ((url.user && strchr(url.user, ':')) ||
        (url.expiry && !text_to_int(url.expiry, INT64_MIN, INT64_MAX, &expiry_s)))
        return error_set(err, ERROR_UNAUTHENTICATED, "invalid signature");
    if (expiry_s < clock_now_ms() / 1000)
        return error_set(err, ERROR_UNAUTHENTICATED, "signature is already expired");
    return 0;
}

/* The interpreter runs code, so its port is never public. */
static int check_traffic(struct request *req, const char *token, struct error *err)
{
    const struct sandbox_info *info = sandbox_info(req->box);
    const char *traffic_token = http_header(req->http, "E2b-Traffic-Access-Token");
    if ((!info->spec.private_traffic && req->port != INTERPRETER_PORT) ||
        secret_equal(token, info->token) || secret_equal(traffic_token, info->traffic_token) ||
        pass_recognise(req->box, token, traffic_token, &req->pass))
        return 0;
    return error_set(
        err, ERROR_FORBIDDEN,
        "this port is private: send the sandbox's trafficAccessToken in E2b-Traffic-Access-Token");
}

/* A paused sandbox looks like none at all, except to traffic that will wake it. Asking whether it
 * is running is not such traffic. */
static int find_sandbox(struct request *req, struct error *err)
{
    if (!(req->box = sandbox_find_unchecked(req->sandbox_id, err)))
        return -1;
    bool may_wake =
        sandbox_info(req->box)->spec.wakes_on_traffic && req->route->access != NEEDS_SANDBOX_ID;
    if (may_wake || sandbox_status(req->box).state == SANDBOX_RUNNING)
        return 0;
    return error_set(err, ERROR_NOT_RUNNING, "the sandbox is paused");
}

static int check_sandbox(struct request *req, struct error *err)
{
    if (req->sandbox_id && find_sandbox(req, err) < 0)
        return -1;

    const char *token = http_header(req->http, "X-Access-Token");
    if (req->route->access == NEEDS_TRAFFIC_TOKEN_IF_PRIVATE)
        return check_traffic(req, token, err);
    if (req->route->access == NEEDS_TOKEN_OR_SIGNATURE && query_get(&req->query, "signature") &&
        !(token && req->box))
        return check_signature(req, err);
    if (!req->box)
        return error_set(err, ERROR_INVALID,
                         "the request names no sandbox: send its id in E2b-Sandbox-Id");
    if (req->route->access != NEEDS_SANDBOX_ID &&
        !secret_equal(token, sandbox_info(req->box)->token) &&
        !pass_recognise(req->box, token, NULL, &req->pass))
        return error_set(err, ERROR_UNAUTHENTICATED,
                         "X-Access-Token must hold the sandbox's envdAccessToken");
    return 0;
}

int access_check(struct request *req, struct error *err)
{
    switch (req->route->access) {
    case OPEN_TO_ALL:
        return 0;
    case NEEDS_KEY:
    case NEEDS_KEY_AND_TIME:
    case NEEDS_OPERATOR:
        return check_key(req, err);
    case NEEDS_AGENT:
        return check_agent(req, err);
    case NEEDS_PAIR:
        return check_pair(req, err);
    case NEEDS_VOLUME_TOKEN:
        return check_volume(req, err);
    case NEEDS_ARTIFACT_LINK:
        return check_artifact_link(req, err);
    case NEEDS_UPLOAD_LINK:
        return check_upload(req, err);
    case NEEDS_SANDBOX_ID:
    case NEEDS_TOKEN:
    case NEEDS_TOKEN_OR_SIGNATURE:
    case NEEDS_TRAFFIC_TOKEN_IF_PRIVATE:
        break;
    }
    if (check_sandbox(req, err) < 0)
        return -1;
    req->tenant = sandbox_info(req->box)->spec.tenant;
    return req->pass.id[0] ? pass_use(&req->pass, req->http->request->transport->fd, err) : 0;
}

/* A hidden sandbox or another tenant's is not found, exactly as one that never was, unless a grant
 * is for this key. A key with neither control nor a pass is left with the reason in `err`. */
static int find_subject(struct request *req, struct error *err)
{
    const char *id = request_param(req, "id");
    struct error failure;
    bool is_own = (req->subject = permit_find(&req->key, id, err)) != NULL;
    if (!is_own && !(req->subject = sandbox_find_unchecked(id, &failure)))
        return -1;
    if (is_own && (req->controls_subject = permit_control(&req->key, req->subject, err) == 0))
        return 0;

    int drawn = pass_draw(&req->key, req->subject, &req->pass, &failure);
    if (drawn < 0)
        *err = failure;
    if (drawn <= 0)
        return drawn == 0 && is_own ? 0 : -1;
    if (permit_spec(&req->key, &sandbox_info(req->subject)->spec, err) < 0) {
        req->pass = (struct pass){0};
        return is_own ? 0 : -1;
    }
    error_fill(err, ERROR_FORBIDDEN,
               "a grant lets this key run commands and use files in the sandbox %s, and no more: "
               "ask its owner",
               id);
    return 0;
}

int access_check_right(struct request *req, struct error *err)
{
    enum access access = req->route->access;
    enum right right = req->route->right;
    if (access != NEEDS_KEY && access != NEEDS_KEY_AND_TIME && access != NEEDS_AGENT)
        return 0;
    if (right < TO_SEE)
        return key_require(&req->key, right, err);
    if (find_subject(req, err) < 0)
        return -1;
    if (req->controls_subject)
        return key_require(&req->key, right, err);
    return right == TO_SEE || (right == TO_ATTACH && req->pass.id[0]) ? 0 : -1;
}
