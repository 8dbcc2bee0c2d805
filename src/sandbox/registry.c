#include "sandbox/registry.h"

#include <assert.h>
#include <search.h>

#include "base/lock.h"
#include "base/text.h"
#include "egress/policy.h"

pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(age_order, sandbox) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static void *by_id;
static size_t sandbox_count;

/* A sandbox starts with its id, so an id alone serves as a key. */
static int compare_ids(const void *a, const void *b)
{
    static_assert(offsetof(struct sandbox, info.id) == 0, "the id must come first");
    return strcmp(a, b);
}

static bool is_older(const struct sandbox_info *a, const struct sandbox_info *b)
{
    return a->started_ms != b->started_ms ? a->started_ms < b->started_ms
                                          : strcmp(a->id, b->id) < 0;
}

struct sandbox *sandbox_retain(struct sandbox *box)
{
    box->references++;
    return box;
}

void sandbox_release(struct sandbox *box)
{
    if (--box->references > 0)
        return;
    fd_close(&box->exit_fd);
    json_decref(box->settings);
    json_decref(box->secrets);
    pthread_mutex_destroy(&box->changing);
    release_policy(&box->policy);
    free(box->gauge.samples);
    free(box);
}

int registry_add(struct sandbox *box, struct error *err)
{
    if (!tsearch(box, &by_id, compare_ids))
        return error_no_memory(err);
    struct sandbox *before = TAILQ_LAST(&by_age, age_order);
    while (before && is_older(&box->info, &before->info))
        before = TAILQ_PREV(before, age_order, by_age);
    if (before)
        TAILQ_INSERT_AFTER(&by_age, before, box, by_age);
    else
        TAILQ_INSERT_HEAD(&by_age, box, by_age);
    sandbox_count++;
    sandbox_retain(box);
    return 0;
}

void registry_remove(struct sandbox *box)
{
    tdelete(box, &by_id, compare_ids);
    TAILQ_REMOVE(&by_age, box, by_age);
    sandbox_count--;
    sandbox_release(box);
}

struct sandbox *registry_first(void)
{
    return TAILQ_FIRST(&by_age);
}

int sandbox_not_running(struct error *err)
{
    return error_set(err, ERROR_NOT_RUNNING, "the sandbox is no longer running");
}

static bool is_seen(const struct sandbox *box)
{
    return box->info.spec.role == ROLE_TENANT && box->status.state != SANDBOX_STARTING &&
           box->status.state != SANDBOX_ENDED;
}

static struct sandbox *look_up(const char *id)
{
    HOLD(&registry_lock);
    struct sandbox **slot = tfind(id, &by_id, compare_ids);
    return slot && is_seen(*slot) ? sandbox_retain(*slot) : NULL;
}

void sandbox_not_found(const char *id, struct error *err)
{
    error_fill(err, ERROR_NOT_FOUND,
               "sandbox \"%s\" was not found: it may have expired or been killed", id);
}

struct sandbox *sandbox_find(int64_t tenant, const char *id, struct error *err)
{
    auto_sandbox struct sandbox *box = look_up(id);
    if (box && box->info.spec.tenant == tenant)
        return TAKE(box);
    sandbox_not_found(id, err);
    return NULL;
}

struct sandbox *sandbox_find_unchecked(const char *id, struct error *err)
{
    struct sandbox *box = look_up(id);
    if (!box)
        sandbox_not_running(err);
    return box;
}

const struct sandbox_info *sandbox_info(const struct sandbox *box)
{
    return &box->info;
}

struct sandbox_status sandbox_status(const struct sandbox *box)
{
    HOLD(&registry_lock);
    return box->status;
}

int sandbox_search(const struct sandbox_search *search, struct sandbox_list *found,
                   struct error *err)
{
    HOLD(&registry_lock);
    *found = (struct sandbox_list){
        .items = calloc(MIN(search->limit, sandbox_count) + 1, sizeof(struct sandbox *))};
    if (!found->items)
        return error_no_memory(err);

    struct sandbox *box =
        search->oldest_first ? TAILQ_FIRST(&by_age) : TAILQ_LAST(&by_age, age_order);
    while (box && found->count < search->limit) {
        if ((search->unseen_too || is_seen(box)) &&
            (search->tenant == ANY_TENANT || search->tenant == box->info.spec.tenant) &&
            (!search->wants || search->wants(&box->info, box->status, search->context)))
            found->items[found->count++] = sandbox_retain(box);
        box = search->oldest_first ? TAILQ_NEXT(box, by_age) : TAILQ_PREV(box, age_order, by_age);
    }
    return 0;
}

void sandbox_list_free(struct sandbox_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        sandbox_release(list->items[i]);
    free(list->items);
    *list = (struct sandbox_list){0};
}
