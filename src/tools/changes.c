#include "tools/changes.h"

#include "base/text.h"
#include "store/notes.h"
#include "tools/workspace.h"

#include <inttypes.h>
#include <sys/stat.h>

#define FINDINGS_MAX 200000
#define NAMES_MAX (32 * MIB)
#define STAMP_LEN 16 /* in a note, before the digest */

/* What a package manager or an interpreter can make again. */
static const char *const skipped[] = {
    "node_modules", ".venv",   "venv",        "__pycache__",   ".cache",      ".npm", ".pnpm-store",
    ".tox",         ".gradle", ".mypy_cache", ".pytest_cache", ".ruff_cache", NULL,
};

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

static int add_held(const char *name, const char *value, void *held, struct error *err)
{
    return json_object_set_new_nocheck(held, name, json_string(value)) < 0 ? error_no_memory(err)
                                                                           : 0;
}

/* A file that was itself seen to change is read whatever its stamp, whose clock may not have moved.
 */
static int compare(const struct finding *found, const char *scope, json_t *held,
                   struct changes *changes, struct error *err)
{
    char stamp[STAMP_LEN + 1];
    text_format(stamp, sizeof stamp, "%016" PRIx64, (uint64_t)found->stamp);
    const char *before = json_string_value(json_object_get(held, found->name));
    bool is_same = before && text_after(before, stamp) &&
                   (S_ISDIR(found->mode) || !text_equal(found->name, scope));
    json_object_del(held, found->name);
    if (is_same || json_object_set_new_nocheck(changes->changed, found->name,
                                               json_pack("[IIII]", found->mode, found->size,
                                                         found->stamp, found->changed_ms)) == 0)
        return 0;
    return error_no_memory(err);
}

/* All that is held in a scope counts as gone, until it is found. */
int changes_gather(struct sandbox *box, bool afresh, int caller, struct changes *changes,
                   struct error *err)
{
    auto_operation struct operation op = OPERATION(box, "root", ((struct wait){NEVER, caller}));
    bulk_begin_changes(&op, WORKSPACE_DATA, skipped, afresh);

    char scope[PATH_MAX] = "";
    struct finding found;
    size_t count = 0, names_len = 0;
    int result;
    while ((result = bulk_next_change(&op, &found, err)) > 0) {
        if (++count > FINDINGS_MAX || (names_len += strlen(found.name)) > NAMES_MAX)
            return error_set(err, ERROR_TOO_LARGE,
                             "there are more than %d files: move some out of " WORKSPACE_DATA,
                             FINDINGS_MAX);
        if (found.is_scope)
            text_format(scope, sizeof scope, "%s", found.name);
        if (found.is_scope
                ? store_each_note((struct note_name){sandbox_info(box)->id, NOTE_HELD, scope},
                                  add_held, changes->gone, err) < 0
                : compare(&found, scope, changes->gone, changes, err) < 0)
            return -1;
    }

    const char *name;
    json_t *held;
    json_object_foreach (changes->gone, name, held)
        json_string_set(held, json_string_value(held) + STAMP_LEN);
    return result;
}
