#include "egress/names.h"

#include "base/text.h"

#include <zlib.h>

#define NAMINGS_MAX 1024
#define JUDGED_MAX 8 /* this runs on the thread that all sandboxes share, and lists can be long */
#define STAND_IN_NETWORK 240U

struct naming {
    char *name;
    uint32_t address;
};

void names_free(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i].name);
    free(names->items);
}

static void forget(struct names *names, size_t index)
{
    free(names->items[index].name);
    memmove(names->items + index, names->items + index + 1,
            (--names->count - index) * sizeof *names->items);
}

void names_note(struct names *names, const char *name, uint32_t address)
{
    size_t same = 0;
    while (same < names->count &&
           (names->items[same].address != address || !text_equal(names->items[same].name, name)))
        same++;
    if (same < names->count || names->count == NAMINGS_MAX)
        forget(names, same % NAMINGS_MAX);

    struct naming *items = reallocarray(names->items, names->count + 1, sizeof *items);
    if (!items)
        return;
    names->items = items;
    items[names->count] = (struct naming){strdup(name), address};
    names->count += items[names->count].name != NULL;
}

const char *names_find(const struct names *names, uint32_t address, const struct policy *policy)
{
    const char *latest = NULL;
    const struct address real = address_from_v4(address);
    for (size_t i = names->count, judged = 0; judged < JUDGED_MAX && i-- > 0;) {
        const struct naming *naming = &names->items[i];
        if (naming->address != address)
            continue;
        judged++;
        if (policy_judge(policy, naming->name, names_is_stand_in(address) ? NULL : &real) !=
            VERDICT_DENIED)
            return naming->name;
        latest = latest ? latest : naming->name;
    }
    return latest;
}

uint32_t names_hash(const char *text)
{
    return (uint32_t)crc32_z(0, (const Bytef *)text, strlen(text));
}

/* Always the same for a name, so that one kept from before a restart means no other. */
uint32_t names_stand_in(const char *name)
{
    return STAND_IN_NETWORK << 24 | names_hash(name) >> 8;
}

bool names_is_stand_in(uint32_t address)
{
    return address >> 24 == STAND_IN_NETWORK;
}
