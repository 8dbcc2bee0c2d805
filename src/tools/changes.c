#include "tools/changes.h"

#include "base/text.h"
#include "sandbox/mount.h"
#include "store/notes.h"
#include "tools/workspace.h"

#include <inttypes.h>
#include <sys/stat.h>

#define ENTRY_COST 256 /* in memory, beside its name */
#define STAMP_LEN 16   /* in a note, before the digest */

/* What a package manager or an interpreter can make again. */
static const char *const skipped[] = {
    "node_modules", ".venv",   "venv",        "__pycache__",   ".cache",      ".npm", ".pnpm-store",
    ".tox",         ".gradle", ".mypy_cache", ".pytest_cache", ".ruff_cache", NULL,
};

static struct ration memory = {
    .for_all = 1024 * MIB,
    .for_one = 256 * MIB,
    .none_left = "the server is comparing too many files at once: try again shortly",
    .none_yours = "there are too many files to compare: move some out of " WORKSPACE_DATA,
};

void changes_free(struct changes *changes)
{
    json_decref(changes->changed);
    json_decref(changes->gone);
    if (changes->memory.ration)
        share_return(&changes->memory);
}

bool changes_skip(const char *name)
{
    for (const char *at = name; (at = strchr(at, '/')); at++)
        for (size_t i = 0; skipped[i]; i++)
            if (text_after(at + 1, skipped[i]) && at[1 + strlen(skipped[i])] == '/')
                return true;
    return false;
}

int changes_note_held(const char *sandbox, const char *name, int64_t stamp, const char *digest,
                      struct error *err)
{
    char value[96];
    text_format(value, sizeof value, "%016" PRIx64 "%s", (uint64_t)stamp, digest);
    return store_set_note((struct note_name){sandbox, NOTE_HELD, name}, value, err);
}

int changes_find_held(const char *sandbox, const char *name, char digest[65], struct error *err)
{
    auto_buf struct buf value = BUF(KIB);
    int held = store_get_note((struct note_name){sandbox, NOTE_HELD, name}, &value, err);
    if (held > 0)
        text_format(digest, 65, "%s", buf_str(&value) + STAMP_LEN);
    return held;
}

struct finding changes_read(const json_t *changed)
{
    return (struct finding){.mode = json_integer_value(json_array_get(changed, 0)),
                            .size = json_integer_value(json_array_get(changed, 1)),
                            .stamp = json_integer_value(json_array_get(changed, 2)),
                            .changed_ms = json_integer_value(json_array_get(changed, 3))};
}

bool changes_is_new(const json_t *changed)
{
    return json_is_true(json_array_get(changed, 4));
}

static bool has_stamp(const char *note, int64_t stamp)
{
    char text[STAMP_LEN + 1];
    text_format(text, sizeof text, "%016" PRIx64, (uint64_t)stamp);
    return note && text_after(note, text);
}

int changes_check_one(struct sandbox *box, const char *name, struct wait wait, struct error *err)
{
    struct finding found;
    auto_buf struct buf note = BUF(KIB);
    auto_operation struct operation op = OPERATION(box, "root", wait);
    struct bulk_reading reading = bulk_begin_reading(&op, WORKSPACE_DATA);
    bulk_add_name(&reading, name);
    if (bulk_next_file(&reading, &found, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    if (store_get_note((struct note_name){sandbox_info(box)->id, NOTE_HELD, name}, &note, err) < 0)
        return -1;
    return found.mode && !has_stamp(buf_str(&note), found.stamp);
}

static int charge(struct changes *changes, const char *name, struct error *err)
{
    return share_resize(&changes->memory,
                        changes->memory.amount + ENTRY_COST + (int64_t)strlen(name), err);
}

static int add_held(const char *name, const char *value, void *context, struct error *err)
{
    struct changes *changes = context;
    return json_object_set_new_nocheck(changes->gone, name, json_string(value)) < 0
               ? error_no_memory(err)
               : charge(changes, name, err);
}

/* A file that was itself seen to change is read whatever its stamp: time may not have moved. */
static int compare(const struct finding *found, const char *scope, struct changes *changes,
                   struct error *err)
{
    const char *before = json_string_value(json_object_get(changes->gone, found->name));
    bool is_new = !before, is_same = has_stamp(before, found->stamp) &&
                                     (S_ISDIR(found->mode) || !text_equal(found->name, scope));
    json_object_del(changes->gone, found->name);
    if (is_same ||
        json_object_set_new_nocheck(changes->changed, found->name,
                                    json_pack("[IIIIb]", found->mode, found->size, found->stamp,
                                              found->changed_ms, is_new)) == 0)
        return 0;
    return error_no_memory(err);
}

/* All that is held in a scope counts as gone, until it is found. */
static int open_scope(const char *sandbox, const char *scope, json_t *earlier,
                      struct changes *changes, struct error *err)
{
    const char *name;
    json_t *found;
    void *next;
    json_object_foreach_safe(earlier, next, name, found)
    {
        if (text_is_within(name, scope))
            json_object_del(earlier, name);
    }
    return store_each_note((struct note_name){sandbox, NOTE_HELD, scope}, add_held, changes, err);
}

int changes_gather(struct sandbox *box, json_t *earlier, struct wait wait, struct changes *changes,
                   struct error *err)
{
    const struct sandbox_info *info = sandbox_info(box);
    *changes = (struct changes){json_object(), json_object(), {&memory, info->spec.tenant, 0}};
    auto_operation struct operation op = OPERATION(box, "root", wait);
    bulk_begin_changes(&op, WORKSPACE_DATA, skipped, !earlier);

    char scope[PATH_MAX] = "";
    struct finding found;
    int result;
    while ((result = bulk_next_change(&op, wait.deadline, &found, err)) > 0) {
        if (found.is_scope)
            text_format(scope, sizeof scope, "%s", found.name);
        if (charge(changes, found.name, err) < 0 ||
            (found.is_scope ? open_scope(info->id, scope, earlier, changes, err)
                            : compare(&found, scope, changes, err)) < 0)
            return -1;
    }
    if (earlier && json_object_update_missing(changes->changed, earlier) < 0)
        return error_no_memory(err);

    const char *name;
    json_t *held;
    json_object_foreach (changes->gone, name, held)
        json_string_set(held, json_string_value(held) + STAMP_LEN);
    return result;
}
