#include "sandbox/registry.h"

#include <assert.h>
#include <search.h>
#include <zlib.h>

#include "base/lock.h"
#include "egress/policy.h"

/* A search passes over most entries without fetching their sandboxes from memory. */
struct listed {
    struct sandbox *box;
    uint64_t pair_bits; /* of all its metadata, which never changes */
};

pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct listed *by_age;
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

/* Three bits of 64, so that another sandbox with five pairs has all three once in a hundred. */
uint64_t sandbox_pair_bits(const char *name, const char *value)
{
    uLong crc = crc32_z(0, (const Bytef *)name, strlen(name) + 1);
    crc = crc32_z(crc, (const Bytef *)value, strlen(value));
    return 1ULL << crc % 64 | 1ULL << (crc >> 6) % 64 | 1ULL << (crc >> 12) % 64;
}

static uint64_t bits_of(json_t *metadata)
{
    uint64_t bits = 0;
    const char *name;
    json_t *value;
    json_object_foreach (metadata, name, value)
        bits |= json_is_string(value) ? sandbox_pair_bits(name, json_string_value(value)) : 0;
    return bits;
}

static size_t count_older(const struct sandbox *box)
{
    size_t low = 0;
    for (size_t high = sandbox_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (is_older(&by_age[middle].box->info, &box->info))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int registry_add(struct sandbox *box, struct error *err)
{
    struct listed *larger = reallocarray(by_age, sandbox_count + 1, sizeof *by_age);
    if (larger)
        by_age = larger;
    if (!larger || !tsearch(box, &by_id, compare_ids))
        return error_no_memory(err);
    size_t at = count_older(box);
    memmove(by_age + at + 1, by_age + at, (sandbox_count++ - at) * sizeof *by_age);
    by_age[at] = (struct listed){sandbox_retain(box), bits_of(box->info.spec.metadata)};
    return 0;
}

void registry_remove(struct sandbox *box)
{
    tdelete(box, &by_id, compare_ids);
    size_t at = count_older(box);
    memmove(by_age + at, by_age + at + 1, (--sandbox_count - at) * sizeof *by_age);
    sandbox_release(box);
}

struct sandbox *registry_at(size_t index)
{
    return index < sandbox_count ? by_age[index].box : NULL;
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

    for (size_t i = 0; i < sandbox_count && found->count < search->limit; i++) {
        const struct listed *entry = &by_age[search->oldest_first ? i : sandbox_count - 1 - i];
        struct sandbox *box = entry->box;
        if ((entry->pair_bits & search->pair_bits) == search->pair_bits &&
            (search->unseen_too || is_seen(box)) &&
            (search->tenant == ANY_TENANT || search->tenant == box->info.spec.tenant) &&
            (!search->wants || search->wants(&box->info, box->status, search->context)))
            found->items[found->count++] = sandbox_retain(box);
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
