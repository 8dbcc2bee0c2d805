/* E2B's control plane, for a sandbox that exists. */
#include "api/e2b/describe.h"
#include "api/e2b/spec.h"
#include "api/services.h"
#include "sandbox/network.h"

/* Finds the sandbox and reads the body, which may have only the members that are `known`. */
static struct sandbox *find_and_read(struct request *req, const char *const *known,
                                     struct error *err)
{
    auto_sandbox struct sandbox *box = request_sandbox(req, err);
    if (!box || request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_known(req->body, known, err) < 0)
        return NULL;
    return TAKE(box);
}

/* `seconds` is what an absent timeout means, or 0 if there must be one. */
static int read_deadline(const struct request *req, int64_t seconds, int64_t *deadline_ms,
                         struct error *err)
{
    if (member_int(req->body, "timeout", 1, req->settings->max_lifetime_s, &seconds, err) < 0)
        return -1;
    *deadline_ms = clock_now_ms() + seconds * 1000;
    return seconds ? 0 : error_set(err, ERROR_INVALID, "\"timeout\" is required");
}

static int get(struct request *req, struct error *err)
{
    return reply_json(req, 200,
                      req->pass.id[0] ? describe_for_grantee(req->subject, &req->pass)
                                      : describe_in_detail(req->subject, req->controls_subject));
}

/* SDKs always send a timeout, which a grantee has no say in. */
static int connect_grantee(struct request *req, const struct sandbox *box, struct error *err)
{
    enum sandbox_state state = sandbox_status(box).state;
    if (state == SANDBOX_STOPPED ||
        (state == SANDBOX_FROZEN && !sandbox_info(box)->spec.wakes_on_traffic))
        return error_set(
            err, ERROR_FORBIDDEN,
            "the sandbox is paused, and a grant does not let this key resume it: ask its owner");
    return reply_json(req, 200, describe_for_grantee(box, &req->pass));
}

static int connect_to(struct request *req, struct error *err)
{
    int64_t deadline_ms;
    bool memory = true;
    auto_sandbox struct sandbox *box =
        find_and_read(req, (const char *[]){"timeout", "memory", NULL}, err);
    if (!box || read_deadline(req, req->settings->default_lifetime_s, &deadline_ms, err) < 0 ||
        member_bool(req->body, "memory", &memory, err) < 0)
        return -1;
    if (!req->controls_subject)
        return connect_grantee(req, box, err);
    int resumed = sandbox_resume(box, deadline_ms, !memory, err);
    return resumed < 0 ? -1 : reply_json(req, resumed ? 201 : 200, describe_for_connecting(box));
}

/* Unlike connect, this may shorten a life. */
static int set_timeout(struct request *req, struct error *err)
{
    int64_t deadline_ms;
    auto_sandbox struct sandbox *box = find_and_read(req, (const char *[]){"timeout", NULL}, err);
    if (!box || read_deadline(req, 0, &deadline_ms, err) < 0 ||
        sandbox_set_deadline(box, deadline_ms, err) < 0)
        return -1;
    return reply_empty(req, 204);
}

static int pause_sandbox(struct request *req, struct error *err)
{
    bool memory = true;
    auto_sandbox struct sandbox *box = find_and_read(req, (const char *[]){"memory", NULL}, err);
    if (!box || member_bool(req->body, "memory", &memory, err) < 0 ||
        sandbox_pause(box, memory ? SANDBOX_FROZEN : SANDBOX_STOPPED, err) < 0)
        return -1;
    return reply_empty(req, 204);
}

static int set_retention(struct request *req, struct error *err)
{
    int64_t seconds = 0;
    auto_sandbox struct sandbox *box =
        find_and_read(req, (const char *[]){"pausedRetentionSeconds", NULL}, err);
    if (!box || spec_read_retention(req->body, &seconds, err) < 0 ||
        sandbox_set_retention(box, seconds, err) < 0)
        return -1;
    return reply_empty(req, 204);
}

/* Whatever the body omits is cleared. */
static int set_network(struct request *req, struct error *err)
{
    static const char *const known[] = {
        "allowOut", "denyOut", "rules", "egressProxy", "allow_internet_access", NULL};
    auto_sandbox struct sandbox *box = find_and_read(req, known, err);
    auto_policy struct policy *policy = box ? policy_read(req->body, err) : NULL;
    return !policy || sandbox_set_policy(box, policy, err) < 0 ? -1 : reply_empty(req, 204);
}

static int kill_sandbox(struct request *req, struct error *err)
{
    auto_sandbox struct sandbox *box = request_sandbox(req, err);
    return !box || sandbox_kill(box, err) < 0 ? -1 : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"GET", "/sandboxes/{id}", NEEDS_KEY, TO_SEE, get},
    {"DELETE", "/sandboxes/{id}", NEEDS_KEY, TO_CONTROL, kill_sandbox},
    {"POST", "/sandboxes/{id}/connect", NEEDS_KEY, TO_ATTACH, connect_to},
    {"POST", "/v2/sandboxes/{id}/connect", NEEDS_KEY, TO_ATTACH, connect_to},
    {"POST", "/sandboxes/{id}/resume", NEEDS_KEY, TO_CONTROL, connect_to},
    {"POST", "/sandboxes/{id}/timeout", NEEDS_KEY, TO_CONTROL, set_timeout},
    {"POST", "/sandboxes/{id}/pause", NEEDS_KEY, TO_CONTROL, pause_sandbox},
    {"PUT", "/sandboxes/{id}/paused-retention", NEEDS_KEY, TO_CONTROL, set_retention},
    {"PUT", "/sandboxes/{id}/network", NEEDS_KEY, TO_CONTROL, set_network},
    {0},
};

const struct service e2b_sandboxes_service = {routes, refuse_plainly};
