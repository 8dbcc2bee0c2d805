/* Connecting and listing are done by an attempt, which has a thread and a deadline of its own. So a
 * server that is slow to start gets there even if those who were waiting for it have left. */
#include "tools/upstream/tenancy.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/thread.h"
#include "http/json.h"
#include "sandbox/sandbox.h"
#include "tools/upstream/secrets.h"
#include "tools/upstream/toolset.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#define LEAST_OPEN_MS 30000
#define LEAST_RELIST_MS 2000
#define LONGEST_RELIST_MS 30000
#define FIRST_WAIT_MS 15000 /* how long listings wait for a server's first attempt */
#define RETRY_WAIT_MS 1000  /* and for a later one */
#define LONGEST_PEACE_MS 30000
#define FORGET_MS ((int64_t)24 * 3600 * 1000)
#define LEAST_AGE_MS 1000 /* of a list that is fetched again because its server says so */
#define TEND_EVERY_MS 200

struct tenancy {
    struct entry *entry;
    int64_t tenant;
    struct session *session; /* or NULL, as the next may be */
    struct toolset *toolset;
    int users;         /* calls that are under way. It is freed only with none, and no attempt */
    int attempt;       /* an eventfd that is written as the one under way ends, or -1 */
    int failures;      /* of attempts, in a row */
    struct error last; /* failure, or empty */
    int64_t used_ms, begun_ms, ended_ms; /* the last two are of an attempt */
    LIST_ENTRY(tenancy) next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, tenancy) tenancies;

static bool is_connected(const struct tenancy *tenancy)
{
    return tenancy->session && !tenancy->session->carrier->is_broken;
}

static void disconnect(struct tenancy *tenancy)
{
    if (tenancy->session)
        session_release(TAKE(tenancy->session));
}

static struct session *borrow_session(const struct tenancy *tenancy)
{
    HOLD(&lock);
    return is_connected(tenancy) ? session_retain(tenancy->session) : NULL;
}

/* Takes the toolset, which is NULL after a failure. */
static void end_attempt(struct tenancy *tenancy, struct session *session, struct toolset *toolset,
                        const struct error *failure)
{
    HOLD(&lock);
    disconnect(tenancy);
    if (toolset) {
        tenancy->session = session_retain(session);
        release_toolset(&tenancy->toolset);
        tenancy->toolset = toolset;
    } else {
        tenancy->last = *failure;
    }
    tenancy->failures = toolset ? 0 : tenancy->failures + 1;
    tenancy->ended_ms = clock_steady_ms();
    eventfd_write(tenancy->attempt, 1);
    fd_close(&tenancy->attempt);
}

static void give_up_session(struct tenancy *tenancy)
{
    HOLD(&lock);
    disconnect(tenancy);
}

static void *attempt(void *argument)
{
    struct tenancy *tenancy = argument;
    struct entry *entry = tenancy->entry;
    struct error err;
    struct toolset *toolset = NULL;
    auto_session struct session *session = borrow_session(tenancy);
    if (session) {
        int64_t ms = MIN(MAX(entry->timeout_ms, LEAST_RELIST_MS), LONGEST_RELIST_MS);
        session->carrier->tools_changed = false;
        toolset = toolset_fetch(session, WAIT_MS(ms), &err);
    }
    if (!toolset) {
        const struct wait wait = WAIT_MS(MAX(entry->timeout_ms, LEAST_OPEN_MS));
        give_up_session(tenancy);
        release_session(&session);
        session = session_open(entry, tenancy->tenant, wait, &err);
        toolset = session ? toolset_fetch(session, wait, &err) : NULL;
    }
    if (!toolset) {
        secrets_hide_in_error(entry->secrets, &err);
        log_warning("connecting to the MCP server \"%s\": %s", entry->name, err.message);
    }
    end_attempt(tenancy, session, toolset, &err);
    return NULL;
}

/* The functions from here to tenancy_prepare are called under the lock. */

static void begin_attempt(struct tenancy *tenancy)
{
    if (tenancy->attempt >= 0)
        return;
    tenancy->begun_ms = clock_steady_ms();
    if ((tenancy->attempt = eventfd(0, EFD_CLOEXEC)) < 0)
        error_system(&tenancy->last, "making an eventfd");
    else if (thread_start(attempt, tenancy, &tenancy->last) < 0)
        fd_close(&tenancy->attempt);
}

static bool is_stale(const struct tenancy *tenancy)
{
    int64_t age_ms = clock_steady_ms() - tenancy->ended_ms;
    return age_ms >= upstream_settings->refresh_s * 1000 ||
           (age_ms >= LEAST_AGE_MS && tenancy->session && tenancy->session->carrier->tools_changed);
}

static void tend(struct tenancy *tenancy)
{
    int64_t idle_ms = tenancy->users > 0 ? 0 : clock_steady_ms() - tenancy->used_ms;
    if (tenancy->attempt >= 0)
        return;
    if (tenancy->entry->is_retired || idle_ms >= upstream_settings->idle_s * 1000 ||
        !is_connected(tenancy))
        disconnect(tenancy);

    /* A server that does one thing at a time would seem dead if it were asked during a call. */
    if (tenancy->users > 0)
        return;
    if (tenancy->session && is_stale(tenancy))
        begin_attempt(tenancy);
    if (!tenancy->session && (tenancy->entry->is_retired || idle_ms >= FORGET_MS)) {
        LIST_REMOVE(tenancy, next);
        entry_release(tenancy->entry);
        release_toolset(&tenancy->toolset);
        free(tenancy);
    }
}

/* Its thread lasts for as long as there are tenancies. */
static bool is_tended;

static void *tend_all(void *unused)
{
    for (;;) {
        clock_sleep_ms(TEND_EVERY_MS);
        HOLD(&lock);
        for (struct tenancy *tenancy = LIST_FIRST(&tenancies), *after; tenancy; tenancy = after) {
            after = LIST_NEXT(tenancy, next);
            tend(tenancy);
        }
        if (!(is_tended = !LIST_EMPTY(&tenancies)))
            return NULL;
    }
}

static struct tenancy *find(const struct entry *entry, int64_t tenant)
{
    struct tenancy *tenancy, *latest = NULL;
    LIST_FOREACH (tenancy, &tenancies, next)
        if (tenancy->entry == entry && (tenancy->tenant == tenant || tenant == ANY_TENANT) &&
            (!latest || tenancy->used_ms > latest->used_ms))
            latest = tenancy;
    return latest;
}

static struct tenancy *find_or_make(struct entry *entry, int64_t tenant, struct error *err)
{
    struct tenancy *tenancy = find(entry, tenant);
    if (tenancy)
        return tenancy;
    if (!is_tended && thread_start(tend_all, NULL, err) < 0)
        return NULL;
    is_tended = true;
    if (!(tenancy = malloc(sizeof *tenancy))) {
        error_no_memory(err);
        return NULL;
    }
    *tenancy =
        (struct tenancy){entry_retain(entry), tenant, .attempt = -1, .used_ms = clock_steady_ms()};
    LIST_INSERT_HEAD(&tenancies, tenancy, next);
    return tenancy;
}

/* A descriptor to wait on, or -1. */
static int watch_attempt(const struct tenancy *tenancy)
{
    return tenancy->attempt < 0 ? -1 : fcntl(tenancy->attempt, F_DUPFD_CLOEXEC, 0);
}

void tenancy_prepare(struct entry *entry, int64_t tenant, bool is_urgent)
{
    struct error err;
    HOLD(&lock);
    struct tenancy *tenancy = find_or_make(entry, tenant, &err);
    if (!tenancy || tenancy->session)
        return;
    int64_t peace_ms = MIN(LONGEST_PEACE_MS, (int64_t)250 << MIN(tenancy->failures, 10));
    bool has_rested = !tenancy->failures || clock_steady_ms() - tenancy->ended_ms >= peace_ms;
    if (tenancy->toolset ? is_stale(tenancy) : is_urgent || has_rested)
        begin_attempt(tenancy);

    /* A refresh is no use of the server, so a session that is opened for one closes after it. */
    if (!tenancy->toolset)
        tenancy->used_ms = clock_steady_ms();
}

static struct toolset *borrow_toolset(const struct entry *entry, int64_t tenant)
{
    HOLD(&lock);
    const struct tenancy *tenancy = find(entry, tenant);
    return tenancy && tenancy->toolset ? toolset_retain(tenancy->toolset) : NULL;
}

/* If there are no tools yet, returns any attempt, and says until when it is worth waiting for. */
static int watch_for_tools(const struct entry *entry, int64_t tenant, int64_t *patience)
{
    HOLD(&lock);
    const struct tenancy *tenancy = find(entry, tenant);
    if (!tenancy || tenancy->toolset)
        return -1;
    *patience = tenancy->begun_ms + (tenancy->failures ? RETRY_WAIT_MS : FIRST_WAIT_MS);
    return watch_attempt(tenancy);
}

struct toolset *tenancy_tools(const struct entry *entry, int64_t tenant, bool is_urgent,
                              struct wait wait)
{
    int64_t patience = 0;
    struct error unfinished;
    auto_fd int ending = watch_for_tools(entry, tenant, &patience);
    wait.deadline = is_urgent ? wait.deadline : MIN(wait.deadline, patience);
    if (ending >= 0)
        (void)io_wait(ending, POLLIN, wait, &unfinished);
    return borrow_toolset(entry, tenant);
}

static struct tenancy *enter(struct entry *entry, int64_t tenant, struct error *err)
{
    HOLD(&lock);
    struct tenancy *tenancy = find_or_make(entry, tenant, err);
    if (tenancy)
        tenancy->users++;
    return tenancy;
}

/* After a timeout, an attempt checks that the server still answers, and replaces it if not. */
static void leave(struct tenancy *tenancy, const struct error *failure)
{
    HOLD(&lock);
    tenancy->users--;
    tenancy->used_ms = clock_steady_ms();
    if (!failure || failure->kind == ERROR_CANCELED || failure->kind == ERROR_NOT_FOUND)
        return;
    tenancy->last = *failure;
    if (failure->kind == ERROR_TIMEOUT && is_connected(tenancy))
        begin_attempt(tenancy);
}

static int ensure_attempt(struct tenancy *tenancy)
{
    HOLD(&lock);
    if (is_connected(tenancy))
        return -1;
    begin_attempt(tenancy);
    return watch_attempt(tenancy);
}

static struct session *await_session(struct tenancy *tenancy, struct toolset **toolset,
                                     struct wait wait, struct error *err)
{
    auto_fd int ending = ensure_attempt(tenancy);
    if (ending >= 0 && io_wait(ending, POLLIN, wait, err) < 0) {
        error_prefix(err, "connecting");
        return NULL;
    }
    HOLD(&lock);
    if (tenancy->session) {
        *toolset = toolset_retain(tenancy->toolset);
        return session_retain(tenancy->session);
    }
    *err =
        tenancy->failures ? tenancy->last : (struct error){ERROR_CLOSED, "its connection was lost"};
    return NULL;
}

/* A session may prove to have expired or died. If the server cannot have acted, a new one is made
 * and the call is tried again. */
static json_t *call_with_retry(struct tenancy *tenancy, struct upstream_call *call,
                               struct error *err)
{
    const struct wait wait = {clock_steady_ms() + tenancy->entry->timeout_ms, call->caller};
    for (bool is_first = true;; is_first = false) {
        auto_toolset struct toolset *toolset = NULL;
        auto_session struct session *session = await_session(tenancy, &toolset, wait, err);
        if (!session)
            return NULL;
        json_t *result = toolset_call(toolset, session, call, wait, err);
        if (result || !is_first || call->was_received || !session->carrier->is_broken ||
            err->kind == ERROR_CANCELED)
            return result;
    }
}

json_t *tenancy_call(struct entry *entry, struct upstream_call *call, struct error *err)
{
    struct tenancy *tenancy = enter(entry, call->tenant, err);
    if (!tenancy)
        return NULL;
    json_t *result = call_with_retry(tenancy, call, err);
    if (!result)
        secrets_hide_in_error(entry->secrets, err);
    leave(tenancy, result ? NULL : err);
    return result;
}

static const char *state_of(const struct entry *entry, const struct tenancy *tenancy)
{
    if (entry->is_disabled)
        return "disabled";
    if (tenancy && is_connected(tenancy))
        return "ready";
    if (tenancy && tenancy->attempt >= 0)
        return "connecting";
    return tenancy && tenancy->failures ? "error" : "idle";
}

json_t *tenancy_describe(const struct entry *entry, int64_t tenant)
{
    HOLD(&lock);
    const struct tenancy *tenancy = find(entry, tenant);
    const json_t *tools = tenancy && tenancy->toolset ? tenancy->toolset->tools : NULL;
    return json_pack("{ss so? so?}", "state", state_of(entry, tenancy), "toolCount",
                     tools ? json_integer((json_int_t)json_array_size(tools)) : NULL, "lastError",
                     tenancy && *tenancy->last.message ? json_text(tenancy->last.message) : NULL);
}
