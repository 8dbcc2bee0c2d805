#include "tools/place.h"

#include "base/text.h"
#include "sandbox/files.h"
#include "store/notes.h"

#define SEEN_MAX 5000 /* files; after which all must be read again before an edit */

int place_find(const struct call *call, struct place *place, struct error *err)
{
    char whole[PATH_MAX];
    const char *given = call_string(call, "path");
    bool is_whole = given[0] == '/' || text_after(given, "~/");
    if (!*given || !text_format(whole, sizeof whole, "%s%s%s",
                                is_whole ? "" : workspace_directory(call->visit.box),
                                is_whole ? "" : "/", given))
        return error_set(err, ERROR_INVALID, "\"path\" must name a file, in under %d bytes",
                         PATH_MAX);
    auto_operation struct operation op = call_operation(call);
    return files_resolve(&op, whole, place->path, err);
}

int place_find_writable(const struct call *call, struct place *place, struct error *err)
{
    const char *directory = workspace_directory(call->visit.box);
    if (place_find(call, place, err) < 0)
        return -1;
    if (strrchr(call_string(call, "path"), '\0')[-1] == '/')
        return error_set(err, ERROR_INVALID, "\"path\" must name a file, and so not end in /");
    const char *rest = text_after(place->path, directory);
    if (rest && *rest == '/')
        return 0;
    return error_set(
        err, ERROR_FORBIDDEN,
        "%.300s is outside %s, and this tool writes only beneath that: choose a path there, or use "
        "sandbox_run",
        place->path, directory);
}

static struct note_name sighting(const struct call *call, const struct place *place)
{
    return (struct note_name){sandbox_info(call->visit.box)->id, NOTE_SEEN, place->path};
}

int place_note_seen(const struct call *call, const struct place *place, const char *digest,
                    struct error *err)
{
    const struct note_name name = sighting(call, place);
    int count = store_count_notes(name.sandbox, NOTE_SEEN, err);
    if (count < 0 || (count >= SEEN_MAX && store_clear_notes(name.sandbox, NOTE_SEEN, err) < 0))
        return -1;
    return store_set_note(name, digest, err) < 0 ? -1 : 0;
}

int place_check_seen(const struct call *call, const struct place *place, const char *digest,
                     struct error *err)
{
    auto_buf struct buf seen = BUF(KIB);
    int noted = store_get_note(sighting(call, place), &seen, err);
    if (noted < 0 || (noted && text_equal(buf_str(&seen), digest)))
        return MIN(noted, 0);
    return error_set(err, ERROR_EXISTS,
                     "%.300s %s: read it with sandbox_read_file, and then edit it", place->path,
                     noted ? "has changed since it was last read" : "has not been read yet");
}
