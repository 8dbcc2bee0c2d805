#include "api/e2b/entry.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "http/json.h"

static const char *const change_names[] = {
    [CHANGE_CREATE] = "EVENT_TYPE_CREATE", [CHANGE_WRITE] = "EVENT_TYPE_WRITE",
    [CHANGE_REMOVE] = "EVENT_TYPE_REMOVE", [CHANGE_RENAME] = "EVENT_TYPE_RENAME",
    [CHANGE_CHMOD] = "EVENT_TYPE_CHMOD",
};

static json_t *name_of(const struct file_entry *entry)
{
    const char *name = strrchr(entry->path, '/') + 1;
    return json_text(*name ? name : "/");
}

static json_t *permissions_of(int64_t mode)
{
    char text[] = "-rwxrwxrwx";
    text[0] = "?pc?d?D?-?L?S???"[(mode & S_IFMT) >> 12];
    for (int bit = 0; bit < 9; bit++)
        if (!(mode & 0400 >> bit))
            text[1 + bit] = '-';
    return json_string(text);
}

/* A link has the type and mode of its target. SDKs hide an entry with no type, so all have one. */
json_t *entry_describe(const struct file_entry *entry)
{
    int64_t mode = entry->target_mode ? entry->target_mode : entry->mode;
    const char *type = S_ISDIR(mode)   ? "FILE_TYPE_DIRECTORY"
                       : S_ISLNK(mode) ? "FILE_TYPE_SYMLINK"
                                       : "FILE_TYPE_FILE";
    int64_t size =
        S_ISDIR(mode) && entry->size == 0 ? 4096 : entry->size; /* as on most file systems */

    return json_pack("{so so ss so sI so so so ss so so* so*}", "name", name_of(entry), "path",
                     json_text(entry->path), "type", type, "size", json_sprintf("%" PRId64, size),
                     "mode", mode & 0777, "permissions", permissions_of(entry->mode), "owner",
                     json_text(entry->owner), "group", json_text(entry->group), "modifiedTime",
                     clock_format(entry->modified_ms).text, "metadata", file_entry_metadata(entry),
                     "symlinkTarget", entry->target ? json_text(entry->target) : NULL, "isSymlink",
                     entry->target ? json_true() : NULL);
}

json_t *entry_describe_upload(const struct file_entry *entry)
{
    json_auto_t *metadata = file_entry_metadata(entry);
    return json_pack("{so so ss sO*}", "name", name_of(entry), "path", json_text(entry->path),
                     "type", "file", "metadata", json_object_size(metadata) ? metadata : NULL);
}

json_t *entry_describe_change(const struct file_change *change)
{
    return json_pack("{so ss so*}", "name", json_text(change->name), "type",
                     change_names[change->kind], "entry",
                     change->has_entry ? entry_describe(&change->entry) : NULL);
}
