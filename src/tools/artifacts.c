#include "tools/artifacts.h"

#include "base/clock.h"
#include "base/text.h"
#include "http/digest.h"
#include "http/json.h"
#include "sandbox/mount.h"
#include "store/sign.h"
#include "tools/settings.h"
#include "tools/workspace.h"

#include <inttypes.h>
#include <sys/stat.h>

#define PURGE_GRACE_MS 60000 /* spares the blobs that a sync is about to refer to */

struct cid cid_of(const struct blob *blob)
{
    uint8_t bytes[36] = {0x01, 0x55, 0x12, 0x20};
    for (size_t i = 0; i < 32; i++)
        bytes[4 + i] = (uint8_t)strtoul(
            (char[]){blob->digest[2 * i], blob->digest[2 * i + 1], '\0'}, NULL, 16);
    auto_buf struct buf text = BUF(KIB);
    text_add_base32(&text, bytes, sizeof bytes);
    struct cid cid;
    text_format(cid.text, sizeof cid.text, "b%s", buf_str(&text));
    return cid;
}

/* `digest` is left empty if it is not one that cid_of could have made. */
static void read_cid(const char *cid, char digest[65])
{
    static const char alphabet[] = TEXT_LOWER "234567";
    uint8_t bytes[38] = {0};
    bool sound = strlen(cid) == 59 && text_after(cid, "bafkrei") && text_made_of(cid, alphabet, 59);
    for (size_t i = 0; sound && i < 58; i++) {
        unsigned pair = (unsigned)(strchr(alphabet, cid[1 + i]) - alphabet) << (11 - 5 * i % 8);
        bytes[5 * i / 8] |= (uint8_t)(pair >> 8);
        bytes[5 * i / 8 + 1] |= (uint8_t)pair;
    }
    text_hex(bytes + 4, sound ? 32 : 0, digest);
}

int artifact_read_path(const char *given, char out[PATH_MAX], struct error *err)
{
    const char *rest = text_is_within(given, WORKSPACE_DATA)        ? given + strlen(WORKSPACE_DATA)
                       : text_is_within(given, "/workspace/output") ? given + strlen("/workspace")
                                                                    : given;
    rest += text_after(rest, "./") ? 2 : *rest == '/';
    bool fits = text_format(out, PATH_MAX, "%s%s", *rest ? "/" : "", rest);
    if (*out && out[strlen(out) - 1] == '/')
        out[strlen(out) - 1] = '\0';
    if (fits && (!*out || text_is_plain_path(out)))
        return 0;
    return error_set(err, ERROR_INVALID, "\"%.200s\" is not a path beneath " WORKSPACE_DATA, given);
}

int artifact_check_length(const char *stored, struct error *err)
{
    bool fits = strlen(WORKSPACE_DATA) + strlen(stored) < PATH_MAX;
    for (const char *at = stored; fits && at; at = strchr(at + 1, '/'))
        fits = strcspn(at + 1, "/") <= NAME_MAX;
    return fits ? 0
                : error_set(err, ERROR_INVALID,
                            "the path, or a name in it, is too long for a sandbox");
}

/* A present version beats any that has ended, and a later one an earlier. */
static int keep_best(const struct artifact_row *row, void *context, struct error *err)
{
    struct artifact *best = context;
    best->has_twin |= best->row.version && !text_equal(best->path, row->path);
    if (best->row.version && !best->row.ended_ms && row->ended_ms)
        return 0;
    best->row = *row;
    best->row.key = NULL;
    best->row.path = best->path;
    text_format(best->path, sizeof best->path, "%s", row->path);
    return 0;
}

static int note_any(const struct artifact_row *row, void *found, struct error *err)
{
    *(bool *)found = true;
    return 0;
}

static bool has_any(const struct artifact_query *query)
{
    bool found = false;
    (void)store_each_artifact(query, note_any, &found, &(struct error){0});
    return found;
}

bool artifacts_exist(int64_t tenant, const char *key)
{
    return has_any(&(struct artifact_query){tenant, key, .after_path = "", .limit = 1});
}

bool artifact_is_directory(int64_t tenant, const char *key, const char *stored)
{
    return !*stored ||
           has_any(&(struct artifact_query){tenant, key, .under = stored, .after_path = stored,
                                            .directories_too = true, .limit = 1});
}

int artifact_find(int64_t tenant, const char *key, const char *path, const char *cid,
                  struct artifact *found, struct error *err)
{
    char stored[PATH_MAX], digest[65];
    if (!path && !cid)
        return error_set(err, ERROR_INVALID, "give the artifact's \"path\" or its \"cid\"");
    if (path && artifact_read_path(path, stored, err) < 0)
        return -1;
    read_cid(cid ? cid : "", digest);

    *found = (struct artifact){0};
    const struct artifact_query query = {tenant, key, path ? stored : NULL,
                                         .digest = cid ? digest : NULL, .ended_too = cid};
    if (store_each_artifact(&query, keep_best, found, err) < 0)
        return -1;
    if (found->row.version)
        return 0;
    if (path && cid)
        return error_set(err, ERROR_NOT_FOUND,
                         "artifact %.70s not found at %.200s: the path must be one that it has had",
                         cid, path);
    if (path && artifact_is_directory(tenant, key, stored))
        return error_set(err, ERROR_INVALID, "%.300s is a directory: name a file in it", path);
    return error_set(err, ERROR_NOT_FOUND, "artifact %.200s not found under the key \"%.100s\"",
                     cid ? cid : path, key);
}

static int check_not_in_way(const struct artifact_row *other, void *path, struct error *err)
{
    bool is_above = strlen(other->path) < strlen(path);
    if (text_equal(other->path, path) && !S_ISDIR(other->mode))
        return 0;
    return error_set(err, ERROR_EXISTS, "%.300s is a %s: choose another path",
                     is_above ? other->path : (const char *)path, is_above ? "file" : "directory");
}

/* An upload replaces only a file at its own path. */
static int put_row(void *context, struct error *err)
{
    const struct artifact_row *row = context;
    char above[PATH_MAX];
    struct artifact_query query = {row->tenant, row->key, .under = row->path,
                                   .directories_too = true, .limit = 1};
    text_format(above, sizeof above, "%s", row->path);
    do {
        if (store_each_artifact(&query, check_not_in_way, (char *)row->path, err) < 0)
            return -1;
        *strrchr(above, '/') = '\0';
        query = (struct artifact_query){row->tenant, row->key, .path = above};
    } while (*above);
    return store_put_artifact(row, err);
}

int artifact_put(int64_t tenant, const char *key, const char *path, const struct blob *blob,
                 struct artifact *made, struct error *err)
{
    char stored[PATH_MAX];
    if (artifact_read_path(path, stored, err) < 0)
        return -1;
    if (!*stored)
        return error_set(err, ERROR_INVALID,
                         "the path must name a file, as /workspace/output/report.pdf does");
    if (artifact_check_length(stored, err) < 0)
        return -1;
    struct artifact_row row = {
        .tenant = tenant, .key = key, .path = stored, .mode = S_IFREG | 0644, .blob = *blob};
    return store_durably(put_row, &row, err) < 0
               ? -1
               : artifact_find(tenant, key, path, cid_of(blob).text, made, err);
}

int artifact_delete(int64_t tenant, const char *key, const char *path, bool purge,
                    struct error *err)
{
    char stored[PATH_MAX];
    int count = artifact_read_path(path, stored, err) < 0
                    ? -1
                    : store_delete_artifacts(tenant, key, stored, purge, err);
    if (count <= 0)
        return count ? -1 : error_set(err, ERROR_NOT_FOUND, "artifact %.300s not found", path);
    return purge ? blobs_collect(tenant, PURGE_GRACE_MS, err) : 0;
}

json_t *artifact_describe(const struct artifact_row *row)
{
    return json_pack("{so so sI ss ss ss* so*}", "path", json_text(row->path), "filename",
                     json_text(strrchr(row->path, '/') + 1), "size", row->blob.size, "cid",
                     cid_of(&row->blob).text, "storedAt", clock_format(row->created_ms).text,
                     "endedAt", row->ended_ms ? clock_format(row->ended_ms).text : NULL, "isLink",
                     S_ISLNK(row->mode) ? json_true() : NULL);
}

static struct store_signature sign(int64_t version, int64_t expires_s)
{
    char claim[48];
    text_format(claim, sizeof claim, "%" PRId64 " %" PRId64, version, expires_s);
    return store_sign("artifact", claim);
}

/* The name in a link is only for whoever saves the file. */
json_t *artifact_describe_with_links(const struct artifact_row *row, int64_t lifetime_s)
{
    int64_t expires_s = clock_now_ms() / 1000 + lifetime_s;
    auto_buf struct buf url = BUF(4 * KIB);
    buf_printf(&url, "%s/artifacts/%" PRId64 "/", tools_settings->url, row->version);
    text_percent_encode(&url, strrchr(row->path, '/') + 1);
    buf_printf(&url, "?expires=%" PRId64 "&signature=%s", expires_s,
               sign(row->version, expires_s).hex);

    json_auto_t *description = artifact_describe(row);
    json_t *links = json_pack("{ss ss ss+ sI}", "url", buf_str(&url), "previewUrl", buf_str(&url),
                              "downloadUrl", buf_str(&url), "&download=1", "expiresIn", lifetime_s);
    return json_object_update_new(description, links) < 0 ? NULL : TAKE(description);
}

int artifact_follow_link(const char *version, const char *expires, const char *signature,
                         struct artifact *found, struct error *err)
{
    int64_t number, expires_s;
    if (!version || !expires || !text_to_int(version, 1, INT64_MAX, &number) ||
        !text_to_int(expires, 0, INT64_MAX, &expires_s) ||
        !secret_equal(signature, sign(number, expires_s).hex))
        return error_set(err, ERROR_FORBIDDEN, "this link is not one that the server gave");
    if (expires_s < clock_now_ms() / 1000)
        return error_set(err, ERROR_FORBIDDEN, "this link has expired: ask for another");

    *found = (struct artifact){0};
    if (store_each_artifact(&(struct artifact_query){.version = number, .ended_too = true},
                            keep_best, found, err) < 0)
        return -1;
    return found->row.version ? 0
                              : error_set(err, ERROR_NOT_FOUND, "the artifact is no longer kept");
}
