#include "tools/roster.h"

#include "base/lock.h"
#include "base/text.h"
#include "store/notes.h"

#include <search.h>

#define GLANCE_MS 100 /* at the caller, while waiting for a turn */
#define SECRETS_MAX 200
#define SECRET_BYTES_MAX (256 * KIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static void *by_key;
static LIST_HEAD(, workspace) all = LIST_HEAD_INITIALIZER(all);

static int compare(const void *a, const void *b)
{
    const struct workspace *one = a, *other = b;
    return one->tenant != other->tenant ? (one->tenant < other->tenant ? -1 : 1)
                                        : strcmp(one->key, other->key);
}

static void destroy(struct workspace *workspace)
{
    release_sandbox(&workspace->box);
    json_decref(workspace->secrets);
    json_decref(workspace->unstored);
    free(workspace->key);
    free(workspace);
}

struct workspace *roster_find(int64_t tenant, const char *key, struct error *err)
{
    HOLD(&lock);
    struct workspace **slot =
        tfind(&(struct workspace){.tenant = tenant, .key = (char *)key}, &by_key, compare);
    if (slot) {
        (*slot)->references++;
        return *slot;
    }

    struct workspace *made = malloc(sizeof *made);
    if (made)
        *made = (struct workspace){tenant, strdup(key), .references = 1,
                                   .used_ms = clock_steady_ms(), .secrets = json_object()};
    if (made && made->key && tsearch(made, &by_key, compare)) {
        LIST_INSERT_HEAD(&all, made, link);
        return made;
    }
    if (made)
        destroy(made);
    (void)error_no_memory(err);
    return NULL;
}

static void forget_if_unused(struct workspace *workspace)
{
    enum sandbox_state state = workspace->references > 0 ? SANDBOX_RUNNING
                               : workspace->box          ? sandbox_status(workspace->box).state
                                                         : SANDBOX_ENDED;
    /* The logs of background processes outlast a pause, and so must their masks. */
    if (state == SANDBOX_RUNNING ||
        (state != SANDBOX_ENDED && json_object_size(workspace->secrets) > 0))
        return;
    tdelete(workspace, &by_key, compare);
    LIST_REMOVE(workspace, link);
    destroy(workspace);
}

void roster_release(struct workspace **workspace)
{
    HOLD(&lock);
    if (*workspace) {
        (*workspace)->references--;
        forget_if_unused(TAKE(*workspace));
    }
}

void roster_tidy(void)
{
    HOLD(&lock);
    for (struct workspace *workspace = LIST_FIRST(&all), *next; workspace; workspace = next) {
        next = LIST_NEXT(workspace, link);
        forget_if_unused(workspace);
    }
}

void roster_count_visitor(struct workspace *workspace, int change)
{
    HOLD(&lock);
    workspace->visitors += change;
    workspace->used_ms = clock_steady_ms();
}

int64_t roster_idle_ms(const struct workspace *workspace)
{
    HOLD(&lock);
    return workspace->visitors > 0 ? -1 : clock_steady_ms() - workspace->used_ms;
}

struct workspace *roster_take_turn(struct workspace *workspace, struct wait wait, struct error *err)
{
    HOLD(&lock);
    while (workspace->is_taken) {
        bool canceled = io_ready(wait.caller, POLLRDHUP);
        if (canceled || clock_steady_ms() >= wait.deadline) {
            error_fill(err, canceled ? ERROR_CANCELED : ERROR_TIMEOUT,
                       "another call is still starting the sandbox, or storing its files");
            return NULL;
        }
        int64_t until = clock_now_ms() + GLANCE_MS;
        pthread_cond_timedwait(&turn_ended, &lock,
                               &(struct timespec){until / 1000, until % 1000 * 1000000});
    }
    workspace->is_taken = true;
    return workspace;
}

void workspace_end_turn(struct workspace **workspace)
{
    HOLD(&lock);
    if (*workspace)
        (*workspace)->is_taken = false;
    pthread_cond_broadcast(&turn_ended);
}

static struct note_name readiness(const struct workspace *workspace)
{
    return (struct note_name){sandbox_info(workspace->box)->id, NOTE_STATE, "ready"};
}

int roster_check_ready(const struct workspace *workspace, struct error *err)
{
    return workspace->is_ready ? 1 : store_get_note(readiness(workspace), NULL, err);
}

int roster_note_ready(const struct workspace *workspace, struct error *err)
{
    return store_set_note(readiness(workspace), "", err);
}

const json_t *roster_label(const struct sandbox_info *info, const char *member)
{
    return json_object_get(info->spec.workspace, member);
}

static bool has_key(const struct sandbox_info *info, struct sandbox_status status, const void *key)
{
    return info->spec.workspace && text_equal(json_string_value(roster_label(info, "key")), key);
}

int roster_find_sandbox(struct workspace *workspace, struct error *err)
{
    if (workspace->box && sandbox_status(workspace->box).state != SANDBOX_ENDED)
        return 0;
    auto_sandbox_list struct sandbox_list found = {0};
    const struct sandbox_search search = {
        .tenant = workspace->tenant, .limit = 1, .wants = has_key, .context = workspace->key};
    if (sandbox_search(&search, &found, err) < 0)
        return -1;

    release_sandbox(&workspace->box);
    workspace->box = found.count > 0 ? sandbox_retain(found.items[0]) : NULL;
    json_decref(TAKE(workspace->unstored));
    workspace->is_ready = workspace->was_busy = false;
    workspace->room = 0;
    workspace->look_again_ms = 0;
    workspace->failing_since_ms = 0;
    return 0;
}

static bool is_overfull(json_t *secrets)
{
    size_t bytes = 0;
    const char *secret;
    json_t *unused;
    json_object_foreach (secrets, secret, unused)
        bytes += strlen(secret);
    return json_object_size(secrets) > SECRETS_MAX || bytes > SECRET_BYTES_MAX;
}

/* Those that were given longest ago make way. */
void workspace_remember_secrets(const struct visit *visit, json_t *secrets)
{
    HOLD(&lock);
    json_t *kept = visit->workspace->secrets, *value;
    const char *name;
    json_object_foreach (secrets, name, value) {
        json_object_del(kept, json_string_value(value));
        json_object_set_new_nocheck(kept, json_string_value(value), json_true());
    }
    while (is_overfull(kept))
        json_object_del(kept, json_object_iter_key(json_object_iter(kept)));
}

json_t *workspace_secrets(const struct visit *visit)
{
    HOLD(&lock);
    json_t *list = json_array(), *unused;
    const char *secret;
    json_object_foreach (visit->workspace->secrets, secret, unused)
        json_array_append_new(list, json_string_nocheck(secret));
    return list;
}
