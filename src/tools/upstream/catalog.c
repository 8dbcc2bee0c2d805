#include "tools/upstream/catalog.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "sandbox/sandbox.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct set from_file, from_api;

static void keep_unchanged(struct entry *old, struct set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        if (text_equal(set->entries[i]->name, old->name) &&
            json_equal(set->entries[i]->spec, old->spec)) {
            entry_release(set->entries[i]);
            set->entries[i] = entry_retain(old);
            return;
        }
    }
    old->is_retired = true;
}

void catalog_replace(bool is_from_file, struct set *set)
{
    HOLD(&lock);
    struct set *current = is_from_file ? &from_file : &from_api;
    for (size_t i = 0; i < current->count; i++)
        keep_unchanged(current->entries[i], set);
    set_free(current);
    *current = *set;
    set->count = 0;

    for (size_t i = 0; i < from_api.count; i++) {
        const struct entry *winner = set_find_rival(&from_file, from_api.entries[i]);
        from_api.entries[i]->is_retired = winner != NULL;
        if (winner)
            log_warning("the MCP server \"%s\" from the API gives way to the file's \"%s\"",
                        from_api.entries[i]->name, winner->name);
    }
}

static void select_named(const char *name, struct set *found)
{
    HOLD(&lock);
    for (size_t i = 0; i < from_file.count + from_api.count; i++) {
        struct entry *entry =
            i < from_file.count ? from_file.entries[i] : from_api.entries[i - from_file.count];
        if (!entry->is_retired && (!name || text_equal(entry->name, name)))
            found->entries[found->count++] = entry_retain(entry);
    }
}

void catalog_select(int64_t tenant, const char *name, struct set *found)
{
    auto_set struct set named = {0};
    select_named(name, &named);
    for (size_t i = 0; i < named.count; i++)
        if (tenant == ANY_TENANT || entry_admits(named.entries[i], tenant))
            found->entries[found->count++] = entry_retain(named.entries[i]);
}
