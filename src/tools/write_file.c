/* sandbox_write_file and sandbox_edit_file. */
#include "base/text.h"
#include "http/digest.h"
#include "http/json.h"
#include "sandbox/files.h"
#include "store/values.h"
#include "tools/changes.h"
#include "tools/mask.h"
#include "tools/place.h"
#include "tools/sync.h"

#include <strings.h>

#define EDITED_MAX (16 * MIB)
#define WRITTEN_MAX (32 * MIB)

static int put(struct call *call, const struct place *place, struct span contents,
               struct error *err)
{
    struct file_entry written;
    auto_operation struct operation op = call_operation(call);
    op.wait.caller = -1; /* a file is not left half written for the caller's having gone */
    if (files_write(&op, place->path, NULL, &SPAN_SOURCE(contents.bytes, contents.len).source,
                    &written, err) < 0 ||
        place_note_seen(call, place, digest_of(contents.bytes, contents.len).hex, err) < 0)
        return -1;
    const char *name = text_after(place->path, WORKSPACE_DATA);
    const char *note =
        name && changes_skip(name)
            ? "this directory is not kept as artifacts, so the file goes with the sandbox"
            : NULL;
    return call_answer(call,
                       json_pack("{so sI ss*}", "path", json_text(place->path), "bytesWritten",
                                 (json_int_t)contents.len, "note", note),
                       err);
}

static int load(const struct call *call, const struct place *place, struct buf *text,
                struct error *err)
{
    struct download file;
    auto_operation struct operation op = call_operation(call);
    if (files_read(&op, place->path, WHOLE_FILE, &file, err) < 0 ||
        call_reserve(call, 2 * (size_t)MIN(file.size, (int64_t)EDITED_MAX), err) < 0)
        return -1;
    return source_fill(&file.contents, text, SIZE_MAX, "the file to edit", err);
}

static bool has_secret(const struct call *call, const struct buf *text)
{
    return mask_would_change(call->masked, (struct span){buf_str(text), text->len});
}

static int refuse_mask(struct error *err)
{
    return error_set(err, ERROR_INVALID,
                     "the file holds a secret, and " MASK " only stands in for it: use "
                     "sandbox_edit_file on the text around it, or sandbox_run");
}

/* A model that has read a file with its secrets masked must not write that back over them. */
static int check_spares_secrets(const struct call *call, const struct place *place,
                                struct span contents, struct error *err)
{
    auto_buf struct buf before = BUF(EDITED_MAX);
    if (json_array_size(call->masked) == 0 ||
        !memmem(contents.bytes, contents.len, MASK, strlen(MASK)) ||
        load(call, place, &before, err) < 0)
        return 0;
    return has_secret(call, &before) ? refuse_mask(err) : 0;
}

/* Programs that write base64 often break it into lines. */
static int decode(struct span text, struct buf *out, struct error *err)
{
    auto_buf struct buf joined = BUF(WRITTEN_MAX);
    for (size_t at = 0, len; at < text.len; at += len + 1) {
        len = strcspn(text.bytes + at, "\r\n ");
        buf_add(&joined, text.bytes + at, len);
    }
    if (text_decode_base64(out, buf_str(&joined), joined.len) && !joined.failed)
        return 0;
    return error_set(err, ERROR_INVALID,
                     "the content is not base64, as \"encoding\" says that it is");
}

static int write_file(struct call *call, struct error *err)
{
    const char *blob = call_nonempty(call, "blob_id"), *encoding = call_nonempty(call, "encoding");
    const char *content = (blob ? call_nonempty : call_string)(call, "content");
    bool is_base64 = encoding && strcasecmp(encoding, "base64") == 0;
    if (!content == !blob)
        return error_set(err, ERROR_INVALID, "give either \"content\" or \"blob_id\"");
    if (encoding && !is_base64 && strcasecmp(encoding, "utf8") != 0 &&
        strcasecmp(encoding, "utf-8") != 0)
        return error_set(err, ERROR_INVALID, "\"encoding\" must be utf8 or base64");

    auto_buf struct buf value = BUF(VALUE_MAX), decoded = BUF(WRITTEN_MAX);
    if (blob && store_reveal_value(call->caller->selection.tenant, blob, &value, err) < 0)
        return -1;
    struct span contents =
        blob ? (struct span){buf_str(&value), value.len} : (struct span){content, strlen(content)};
    if (is_base64 && decode(contents, &decoded, err) < 0)
        return -1;
    contents = is_base64 ? (struct span){buf_str(&decoded), decoded.len} : contents;

    /* A path stops being withheld only once what was there has been replaced. */
    struct place place;
    auto_turn struct workspace *turn = workspace_take_turn(&call->visit, err);
    if (!turn || place_find_writable(call, &place, err) < 0 ||
        check_spares_secrets(call, &place, contents, err) < 0 ||
        (blob && sync_withhold(call->visit.box, place.path, &contents, err) < 0) ||
        put(call, &place, contents, err) < 0)
        return -1;
    return blob || sync_withhold(call->visit.box, place.path, NULL, err) >= 0 ? 0 : -1;
}

/* Returns how many there were. */
static int64_t replace(const struct buf *text, const char *old, const char *new, struct buf *out)
{
    int64_t count = 0;
    const char *at = buf_str(text), *end = at + text->len;
    for (const char *found; (found = memmem(at, (size_t)(end - at), old, strlen(old))); count++) {
        buf_add(out, at, (size_t)(found - at));
        buf_add_str(out, new);
        at = found + strlen(old);
    }
    buf_add(out, at, (size_t)(end - at));
    return count;
}

static int edit_file(struct call *call, struct error *err)
{
    const char *old = call_string(call, "old_string"), *new = call_string(call, "new_string");
    if (!*old)
        return error_set(
            err, ERROR_INVALID,
            "\"old_string\" is empty: to make or replace a whole file, use sandbox_write_file");

    struct place place;
    auto_buf struct buf before = BUF(EDITED_MAX), after = BUF(WRITTEN_MAX);
    auto_turn struct workspace *turn = workspace_take_turn(&call->visit, err);
    if (!turn || place_find_writable(call, &place, err) < 0 ||
        load(call, &place, &before, err) < 0 ||
        place_check_seen(call, &place, digest_of(buf_str(&before), before.len).hex, err) < 0)
        return -1;

    int64_t count = replace(&before, old, new, &after);
    if (count == 0 && strstr(old, MASK) && has_secret(call, &before))
        return refuse_mask(err);
    if (count == 0)
        return error_set(err, ERROR_NOT_FOUND,
                         "\"old_string\" was not found in the file: it must match exactly%s",
                         strchr(old, '\n') && strstr(buf_str(&before), "\r\n")
                             ? ", and the file's lines end in \\r\\n"
                             : ", spaces and all");
    if (count > 1 && !call_flag(call, "replace_all"))
        return error_set(err, ERROR_INVALID,
                         "\"old_string\" is in the file %jd times: take in more of the text around "
                         "it, or set replace_all",
                         (intmax_t)count);
    const struct span edited = {buf_str(&after), after.len};
    if (buf_check(&after, "the edited file", err) < 0 ||
        (sync_is_withheld(call->visit.box, place.path) &&
         sync_withhold(call->visit.box, place.path, &edited, err) < 0) ||
        put(call, &place, edited, err) < 0)
        return -1;
    return call_answer(call, json_pack("{sI}", "replacements", count), err);
}

#define PATH                                                                                       \
    {                                                                                              \
        "path", "string", true, "Relative to the working directory, or absolute and beneath it."   \
    }

const struct tool write_tools[] = {
    {"sandbox_write_file",
     "Make or replace a file beneath the working directory, and any directories above it.",
     {PATH,
      {"content", "string", false, "All that the file is to hold."},
      {"encoding", "string", false, "utf8, the default, or base64 for a file that is not text."},
      {"blob_id", "string", false,
       "In place of content: the id of a value that the user has stored, such as a token. That "
       "file is not kept as an artifact."}},
     write_file,
     NEEDS_SANDBOX,
     FOR_ALL,
     EFFECT_DESTROYS,
     TO_CONTROL},
    {"sandbox_edit_file",
     "Replace exact text in a file beneath the working directory. Read or write the file first: "
     "the edit is refused if it has changed since.",
     {PATH,
      {"old_string", "string", true,
       "The text to replace, which must be there exactly once unless replace_all is set."},
      {"new_string", "string", true, "What to put in its place, taken literally."},
      {"replace_all", "boolean", false, "Replace it wherever it is."}},
     edit_file,
     NEEDS_SANDBOX,
     FOR_ALL,
     EFFECT_DESTROYS,
     TO_CONTROL},
    {0},
};
