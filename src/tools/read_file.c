/* sandbox_read_file. */
#include "base/text.h"
#include "http/digest.h"
#include "http/json.h"
#include "sandbox/files.h"
#include "tools/artifacts.h"
#include "tools/mask.h"
#include "tools/output.h"
#include "tools/place.h"

#define USUAL_LINES 2000
#define SNIFFED (8 * KIB)
#define FILE_MAX ((int64_t)(256 * MIB))

struct excerpt {
    int64_t first, last; /* the lines that are wanted, from 1 */
    int64_t line_count;  /* of the whole file */
    bool is_in_line;
    struct buf text;
    char digest[65];
};

static void take_lines(struct excerpt *excerpt, struct span piece)
{
    for (const char *at = piece.bytes, *end = at + piece.len; at < end;) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at)),
                   *next = line_end ? line_end + 1 : end;
        excerpt->line_count += !excerpt->is_in_line;
        excerpt->is_in_line = !line_end;
        if (excerpt->line_count >= excerpt->first && excerpt->line_count <= excerpt->last)
            buf_add(&excerpt->text, at,
                    MIN((size_t)(next - at), excerpt->text.limit - excerpt->text.len));
        at = next;
    }
}

/* All of it is read, to count its lines and to know later whether it has changed. */
static int scan(const struct call *call, const char *path, struct excerpt *excerpt,
                struct error *err)
{
    struct download file;
    auto_operation struct operation op = call_operation(call);
    auto_hasher struct hasher hasher = {0};
    if (hasher_begin(&hasher, err) < 0)
        return -1;
    if (files_read(&op, path, WHOLE_FILE, &file, err) < 0)
        return -1;

    struct span piece;
    int more;
    for (int64_t seen = 0; (more = source_read(&file.contents, &piece, err)) > 0;
         seen += (int64_t)piece.len) {
        if (MAX(file.size, seen) > FILE_MAX)
            return error_set(err, ERROR_TOO_LARGE,
                             "%.300s is larger than 256 MiB: use sandbox_run, with head or sed",
                             path);
        if (seen < (int64_t)SNIFFED &&
            memchr(piece.bytes, '\0', MIN(piece.len, SNIFFED - (size_t)seen)))
            return error_set(err, ERROR_INVALID,
                             "%.300s is not text: look at it with sandbox_run, or share it with "
                             "artifact_get_presigned_url",
                             path);
        size_t before = excerpt->text.len;
        hasher_add(&hasher, piece.bytes, piece.len);
        take_lines(excerpt, piece);
        const struct span taken = {buf_str(&excerpt->text) + before, excerpt->text.len - before};
        if (call_reserve(call, output_cost(taken), err) < 0)
            return -1;
    }
    memcpy(excerpt->digest, hasher_end(&hasher).hex, sizeof excerpt->digest);
    return more;
}

static int64_t count_lines(struct span text)
{
    int64_t count = text.len > 0 && text.bytes[text.len - 1] != '\n';
    for (size_t i = 0; i < text.len; i++)
        count += text.bytes[i] == '\n';
    return count;
}

/* It is cut at the end of a line, unless one line is too long by itself. */
static int answer(struct call *call, const char *path, struct excerpt *excerpt, struct error *err)
{
    auto_buf struct buf clean = BUF(16 * excerpt->text.limit);
    bool is_masked =
        mask_would_change(call->masked, (struct span){buf_str(&excerpt->text), excerpt->text.len});
    mask_stream(call->masked, &excerpt->text, true, &clean);
    struct span shown = {buf_str(&clean), clean.len};
    const char *line_end = memrchr(shown.bytes, '\n', MIN(shown.len, call_cap(call)));
    bool is_cut = shown.len > call_cap(call);
    if (is_cut)
        shown.len = line_end ? (size_t)(line_end + 1 - shown.bytes)
                             : output_boundary(shown, call_cap(call));

    int64_t next = excerpt->first + count_lines(shown);
    json_t *content = output_string(shown);
    const char *note =
        excerpt->line_count == 0 ? "the file is empty"
        : is_masked              ? "secrets are shown as " MASK ", which is not what the file holds"
        : is_cut && !line_end ? "this line is too long to show whole: see the rest with sandbox_run"
        : json_string_length(content) != shown.len
            ? "the file is not UTF-8, so some bytes are shown as U+FFFD: do not write this back"
            : NULL;
    return call_answer(
        call,
        json_pack("{so so sI sI sb so* ss*}", "path", json_text(path), "content", content, "offset",
                  excerpt->first, "totalLines", excerpt->line_count, "truncated",
                  is_cut || next <= excerpt->line_count, "nextOffset",
                  next <= excerpt->line_count ? json_integer(next) : NULL, "note", note),
        err);
}

static void release_excerpt(struct excerpt *excerpt)
{
    buf_free(&excerpt->text);
}

/* The artifact tools have shorter paths, and know of files that the sandbox lacks. */
static int mention_artifact(const struct call *call, struct error *err)
{
    struct artifact found;
    const struct selection *selection = &call->caller->selection;
    const struct error cause = *err;
    if (artifact_find(selection->tenant, selection->key, call_string(call, "path"), NULL, &found,
                      &(struct error){0}) < 0)
        return -1;
    return error_set(err, cause.kind,
                     "%.200s. The artifact of that name belongs at " WORKSPACE_DATA
                     "%.150s, and load_artifact puts it there",
                     cause.message, found.path);
}

static int read_file(struct call *call, struct error *err)
{
    struct place place;
    int64_t first = MAX(1, call_number(call, "offset", 1)), limit = call_number(call, "limit", 0);
    AUTO(release_excerpt)
    struct excerpt excerpt = {first, first - 1 + (limit ? limit : USUAL_LINES),
                              .text = BUF(call_cap(call) + MASK_MARGIN)};
    if (place_find(call, &place, err) < 0 || scan(call, place.path, &excerpt, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? mention_artifact(call, err) : -1;
    if (first > MAX(excerpt.line_count, 1))
        return error_set(err, ERROR_INVALID,
                         "the offset %jd is past the end of the file, which has %jd lines",
                         (intmax_t)first, (intmax_t)excerpt.line_count);
    return place_note_seen(call, &place, excerpt.digest, err) < 0
               ? -1
               : answer(call, place.path, &excerpt, err);
}

const struct tool read_tools[] = {
    {"sandbox_read_file",
     "Read a text file in the sandbox. If there is more than it returns, nextOffset says where to "
     "go on.",
     {{"path", "string", true, "Absolute, or relative to the working directory."},
      {"offset", "integer", false, "The first line to return, counting from 1."},
      {"limit", "integer", false, "How many lines. The default is 2000."}},
     read_file,
     NEEDS_SANDBOX,
     FOR_ALL,
     EFFECT_READS,
     TO_CONTROL},
    {0},
};
