/* The tools for finding, sharing and loading artifacts. */
#include "base/text.h"
#include "http/json.h"
#include "sandbox/mount.h"
#include "tools/artifacts.h"
#include "tools/restore.h"
#include "tools/sync.h"
#include "tools/tool.h"

#define PAGE_SIZE_USUAL 100
#define PAGE_SIZE_MAX 1000
#define IN_FOLDER "this sandbox works in a folder of the host's, which has no artifacts"

struct listing {
    json_t *items;
    int64_t room;
    int64_t last;
    bool has_more;
};

static int add_to_listing(const struct artifact_row *row, void *context, struct error *err)
{
    struct listing *listing = context;
    if ((listing->has_more = listing->room-- == 0))
        return 0;
    listing->last = row->version;
    return json_array_append_new(listing->items, artifact_describe(row)) < 0 ? error_no_memory(err)
                                                                             : 0;
}

static bool is_in_folder(const struct call *call)
{
    return call->caller->selection.folders ||
           (call->visit.box && mounts_have_folder(sandbox_info(call->visit.box)->spec.mounts));
}

static int list(struct call *call, struct error *err)
{
    const struct selection *selection = &call->caller->selection;
    const char *cursor = call_string(call, "cursor"), *prefix = call_string(call, "path");
    char under[PATH_MAX];
    json_auto_t *items = json_array();
    struct listing listing = {
        items, .room = MAX(1, MIN(call_number(call, "limit", PAGE_SIZE_USUAL), PAGE_SIZE_MAX))};
    struct artifact_query query = {selection->tenant, selection->key, .under = under,
                                   .ended_too = call_flag(call, "include_history"),
                                   .limit = listing.room + 1};
    if (cursor && *cursor && !text_to_int(cursor, 0, INT64_MAX, &query.after))
        return error_set(err, ERROR_INVALID,
                         "\"cursor\" must be the nextCursor of an earlier result");
    if (artifact_read_path(prefix ? prefix : "", under, err) < 0 ||
        store_each_artifact(&query, add_to_listing, &listing, err) < 0)
        return -1;
    return call_answer(
        call,
        json_pack("{sO so? ss*}", "artifacts", items, "nextCursor",
                  listing.has_more ? json_sprintf("%jd", (intmax_t)listing.last) : NULL, "note",
                  is_in_folder(call) ? IN_FOLDER : NULL),
        err);
}

static const char *advise(const struct call *call, const char *path)
{
    char stored[PATH_MAX];
    if (is_in_folder(call))
        return IN_FOLDER;
    if (!path || artifact_read_path(path, stored, &(struct error){0}) < 0)
        return "artifact_list with include_history shows what there is";
    if (changes_skip(stored))
        return "directories such as node_modules and venv are not kept, so copy it out of there";
    if (call->visit.box && sync_is_withheld(call->visit.box, stored))
        return "a file that was written from a blob is not kept";
    return "only files in " WORKSPACE_DATA " are kept. artifact_list shows what there is, and with "
           "include_history what can be recovered";
}

static int find(const struct call *call, struct artifact *found, struct error *err)
{
    const struct selection *selection = &call->caller->selection;
    const char *path = call_nonempty(call, "path"), *cid = call_nonempty(call, "cid");
    if (artifact_find(selection->tenant, selection->key, path, cid, found, err) == 0)
        return 0;
    const struct error cause = *err;
    return cause.kind == ERROR_NOT_FOUND ? error_set(err, cause.kind, "%s: %s", cause.message,
                                                     advise(call, cid ? NULL : path))
                                         : -1;
}

static int get(struct call *call, struct error *err)
{
    struct artifact found;
    int64_t lifetime_s =
        MAX(1, MIN(call_number(call, "expires_in", LINK_LIFETIME_S), LINK_LIFETIME_MAX_S));
    return find(call, &found, err) < 0
               ? -1
               : call_answer(call, artifact_describe_with_links(&found.row, lifetime_s), err);
}

static json_t *path_in_sandbox(const char *stored)
{
    auto_buf struct buf path = BUF((size_t)2 * PATH_MAX);
    buf_printf(&path, WORKSPACE_DATA "%s", stored);
    return json_text(buf_str(&path));
}

/* What it replaces is stored first, so that can be had back too. */
static int load_file(struct call *call, struct error *err)
{
    struct artifact found;
    workspace_sync_in_turn(&call->visit);
    if (find(call, &found, err) < 0)
        return -1;
    if (found.has_twin)
        return error_set(err, ERROR_INVALID,
                         "several files have had these contents, such as %.300s: give the "
                         "\"path\" too",
                         found.path);
    int unstored = changes_check_one(call->visit.box, found.path, call_operation(call).wait, err);
    if (unstored > 0)
        return error_set(err, ERROR_EXISTS,
                         "what is now at " WORKSPACE_DATA
                         "%.300s has not been stored, and would be lost: move it aside first",
                         found.path);
    if (unstored < 0 || restore_one(call->visit.box, &found.row, call->caller->socket, err) < 0)
        return -1;
    return call_answer(
        call,
        json_pack("{so sI}", "path", path_in_sandbox(found.path), "size", found.row.blob.size),
        err);
}

static int load(struct call *call, struct error *err)
{
    char stored[PATH_MAX];
    const char *path = call_nonempty(call, "cid") ? NULL : call_nonempty(call, "path");
    if (is_in_folder(call))
        return error_set(err, ERROR_INVALID, IN_FOLDER);
    auto_turn struct workspace *turn = workspace_take_turn(&call->visit, err);
    if (!turn || (path && artifact_read_path(path, stored, err) < 0))
        return -1;
    if (!path || !artifact_is_directory(turn->tenant, turn->key, stored))
        return load_file(call, err);
    return restore_tree(turn, call->visit.box, stored, false, call->caller->socket, err) < 0
               ? -1
               : call_answer(call, json_pack("{so}", "path", path_in_sandbox(stored)), err);
}

#define PATH_HELP "Its path, such as /workspace/data/output/report.pdf or /output/report.pdf."
#define CID_HELP "The content id of a version, from artifact_list."

const struct tool artifact_tools[] = {
    {"artifact_list",
     "List the files that are kept from " WORKSPACE_DATA ", which outlive the sandbox.",
     {{"path", "string", false, "Only this file, or what is in this directory."},
      {"include_history", "boolean", false,
       "Also list deleted and overwritten versions, which have endedAt. load_artifact brings one "
       "back by its cid."},
      {"limit", "integer", false, "How many to list. The default is 100."},
      {"cursor", "string", false, "The nextCursor of the page before."}},
     list,
     NEEDS_FILES,
     FOR_ALL,
     EFFECT_READS,
     TO_READ},
    {"load_artifact",
     "Put a kept file back in the sandbox, at its own path. Give a cid to get a deleted or earlier "
     "version. Given a directory, or / for all, it brings in the files that the sandbox lacks.",
     {{"path", "string", false, PATH_HELP}, {"cid", "string", false, CID_HELP}},
     load,
     NEEDS_SANDBOX,
     FOR_ALL,
     EFFECT_ADDS,
     TO_CONTROL},
    {"artifact_get_by_path",
     "Get a kept file's size, content id and links, by its path.",
     {{"path", "string", true, PATH_HELP}},
     get,
     NEEDS_FILES,
     FOR_ALL,
     EFFECT_READS,
     TO_WORK},
    {"artifact_get_by_cid",
     "Get a kept file's path, size and links, by its content id.",
     {{"cid", "string", true, CID_HELP}},
     get,
     NEEDS_FILES,
     FOR_ALL,
     EFFECT_READS,
     TO_WORK},
    {"artifact_get_presigned_url",
     "Get links to a file in " WORKSPACE_DATA
     " to give to the user. Anyone can open them until they expire.",
     {{"path", "string", true, PATH_HELP},
      {"expires_in", "integer", false,
       "Seconds until they expire. The default is 3 hours, and the most 7 days."}},
     get,
     NEEDS_FILES,
     FOR_ALL,
     EFFECT_READS,
     TO_WORK},
    {0},
};
