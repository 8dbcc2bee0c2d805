#include "sandbox/files.h"

#include "base/text.h"

#include "http/json.h"
#include <limits.h>

#define TRANSFER_PATIENCE_MS 60000
#define A_PIECE "a piece of the file"

static bool read_entry(const struct frame *frame, struct file_entry *entry)
{
    *entry = (struct file_entry){
        .path = frame_str(frame, GUEST_PATH),
        .mode = frame_int(frame, GUEST_MODE, 0),
        .size = frame_int(frame, GUEST_SIZE, 0),
        .owner = frame_str(frame, GUEST_OWNER),
        .group = frame_str(frame, GUEST_GROUP),
        .uid = frame_int(frame, GUEST_UID, 0),
        .gid = frame_int(frame, GUEST_GID, 0),
        .accessed_ms = MAX(0, frame_int(frame, GUEST_ACCESSED_MS, 0)),
        .changed_ms = MAX(0, frame_int(frame, GUEST_CHANGED_MS, 0)),
        .modified_ms = frame_int(frame, GUEST_MODIFIED_MS, 0),
        .target = frame_str(frame, GUEST_TARGET),
        .target_mode = frame_int(frame, GUEST_TARGET_MODE, 0),
        .source = *frame,
    };
    return entry->path && entry->path[0] == '/' && entry->owner && entry->group &&
           entry->modified_ms >= 0;
}

json_t *file_entry_metadata(const struct file_entry *entry)
{
    json_t *metadata = json_object();
    frame_foreach (&entry->source, GUEST_METADATA, pair)
        json_set_pair(metadata, pair.value, ':');
    return metadata;
}

int files_next_entry(struct operation *op, struct file_entry *entry, struct error *err)
{
    struct frame frame;
    int result = operation_next(op, &frame, err);
    if (result > 0 && (frame.type != GUEST_ENTRY || !read_entry(&frame, entry)))
        return operation_unexpected(err);
    return result;
}

static int expect_entry(struct operation *op, struct file_entry *entry, struct error *err)
{
    int result = files_next_entry(op, entry, err);
    return result > 0 ? 0 : result < 0 ? -1 : operation_unexpected(err);
}

int files_stat(struct operation *op, const char *path, struct file_entry *entry, struct error *err)
{
    operation_begin_at(op, GUEST_STAT, path);
    return expect_entry(op, entry, err);
}

int files_resolve(struct operation *op, const char *path, char *real, struct error *err)
{
    struct frame found;
    operation_begin_at(op, GUEST_RESOLVE, path);
    if (operation_expect(op, GUEST_FOUND, &found, err) < 0)
        return -1;
    const char *name = frame_str(&found, GUEST_NAME);
    return name && text_format(real, PATH_MAX, "%s", name) ? 0 : operation_unexpected(err);
}

int files_make_dir(struct operation *op, const char *path, struct file_entry *entry,
                   struct error *err)
{
    operation_begin_at(op, GUEST_MAKE_DIR, path);
    return expect_entry(op, entry, err);
}

int files_move(struct operation *op, const char *from, const char *to, struct file_entry *entry,
               struct error *err)
{
    frame_put_str(operation_begin_at(op, GUEST_MOVE, from), GUEST_TARGET, to);
    return expect_entry(op, entry, err);
}

int files_remove(struct operation *op, const char *path, struct error *err)
{
    operation_begin_at(op, GUEST_REMOVE, path);
    return operation_complete(op, err);
}

void files_begin_list(struct operation *op, const char *path, int64_t depth)
{
    frame_put_int(operation_begin_at(op, GUEST_LIST_DIR, path), GUEST_DEPTH, depth);
}

static void renew_patience(struct operation *op)
{
    op->wait.deadline = clock_steady_ms() + TRANSFER_PATIENCE_MS;
}

/* Callers promise the length to their clients, so a guest must not send more or less. */
static int read_contents(struct source *source, struct span *piece, struct error *err)
{
    struct download *download = (struct download *)source;
    struct frame frame;
    renew_patience(download->op);
    int result = operation_next(download->op, &frame, err);
    if (result < 0)
        return -1;

    struct field bytes = frame_bytes(&frame, FIELD_BYTES);
    *piece = (struct span){bytes.value, bytes.len};
    download->received += (int64_t)bytes.len;
    int64_t left = download->range.length < 0 ? 0 : download->range.length - download->received;
    bool sound = result == 0 ? left == 0 : frame.type == FRAME_DATA && bytes.len > 0 && left >= 0;
    return sound ? result : operation_unexpected(err);
}

int files_read(struct operation *op, const char *path, struct file_range range,
               struct download *download, struct error *err)
{
    struct frame_writer request = operation_begin_at(op, GUEST_READ, path);
    frame_put_int(request, GUEST_OFFSET, range.offset);
    frame_put_int(request, GUEST_LENGTH, range.length);

    struct frame content;
    if (operation_expect(op, GUEST_CONTENT, &content, err) < 0)
        return -1;
    *download = (struct download){
        .contents = {read_contents},
        .op = op,
        .size = frame_int(&content, GUEST_SIZE, 0),
        .modified_ms = frame_int(&content, GUEST_MODIFIED_MS, 0),
        .range = {frame_int(&content, GUEST_OFFSET, 0), frame_int(&content, GUEST_LENGTH, -1)},
    };
    bool sound = download->range.offset >= 0 && download->range.offset <= download->size &&
                 download->range.length <= download->size - download->range.offset;
    return sound ? 0 : operation_unexpected(err);
}

static void put_metadata(struct frame_writer request, json_t *metadata)
{
    const char *key;
    json_t *value;
    json_object_foreach (metadata, key, value) {
        auto_buf struct buf pair = BUF(FRAME_MAX);
        buf_printf(&pair, "%s:%s", key, json_string_value(value));
        frame_put(request, GUEST_METADATA, pair.data, pair.len);
    }
}

static int send_chunk(struct operation *op, struct span chunk, bool is_last, struct error *err)
{
    if (chunk.len > 0)
        channel_add_data(&op->guest, chunk.bytes, chunk.len);
    if (is_last)
        frame_begin(&op->guest.out, FRAME_DONE);
    renew_patience(op);
    return operation_send(op, err);
}

/* Small pieces are gathered in `room`. A large one is not worth copying. */
static int next_chunk(struct source *contents, struct buf *room, struct span *chunk,
                      struct error *err)
{
    int more = source_read(contents, chunk, err);
    if (more > 0 && chunk->len >= FRAME_CHUNK / 2)
        return 1;
    buf_clear(room);
    if (more > 0) {
        buf_add(room, chunk->bytes, chunk->len);
        more = source_fill(contents, room, FRAME_CHUNK, A_PIECE, err);
    }
    *chunk = (struct span){room->data, room->len};
    return more < 0 || buf_check(room, A_PIECE, err) < 0 ? -1 : more;
}

/* The guest hears nothing until a whole chunk has come, so a small file is written in one go. */
static int send_contents(struct operation *op, struct frame_writer request, struct source *contents,
                         struct error *err)
{
    auto_buf struct buf room = BUF(FRAME_MAX - KIB);
    int more = source_fill(contents, &room, FRAME_CHUNK, A_PIECE, err);
    if (more == 0)
        frame_put_int(request, GUEST_LENGTH, (int64_t)room.len);
    if (more < 0 || send_chunk(op, (struct span){room.data, room.len}, !more, err) < 0)
        return -1;
    if (more)
        channel_widen(&op->guest);
    for (struct span chunk; more;)
        if ((more = next_chunk(contents, &room, &chunk, err)) < 0 ||
            send_chunk(op, chunk, !more, err) < 0)
            return -1;
    return 0;
}

int files_write(struct operation *op, const char *path, json_t *metadata, struct source *contents,
                struct file_entry *entry, struct error *err)
{
    struct frame_writer request = operation_begin_at(op, GUEST_WRITE, path);
    put_metadata(request, metadata);
    return send_contents(op, request, contents, err) < 0 ? -1 : expect_entry(op, entry, err);
}

static struct frame_writer begin_with(struct operation *op, enum guest_frame type, const char *path,
                                      const struct file_attributes *wanted)
{
    struct frame_writer request = operation_begin_at(op, type, path);
    const int64_t numbers[][2] = {{GUEST_UID, wanted->uid},
                                  {GUEST_GID, wanted->gid},
                                  {GUEST_MODE, wanted->mode},
                                  {GUEST_FORCE, wanted->force}};
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (numbers[i][1] >= 0)
            frame_put_int(request, (int)numbers[i][0], numbers[i][1]);
    return request;
}

int files_put(struct operation *op, const char *path, const struct file_attributes *wanted,
              struct source *contents, struct file_entry *entry, struct error *err)
{
    return send_contents(op, begin_with(op, GUEST_PUT, path, wanted), contents, err) < 0
               ? -1
               : expect_entry(op, entry, err);
}

int files_put_dir(struct operation *op, const char *path, const struct file_attributes *wanted,
                  struct file_entry *entry, struct error *err)
{
    begin_with(op, GUEST_PUT_DIR, path, wanted);
    return expect_entry(op, entry, err);
}

int files_change(struct operation *op, const char *path, const struct file_attributes *wanted,
                 struct file_entry *entry, struct error *err)
{
    begin_with(op, GUEST_ALTER, path, wanted);
    return expect_entry(op, entry, err);
}

int files_erase(struct operation *op, const char *path, struct error *err)
{
    operation_begin_at(op, GUEST_ERASE, path);
    return operation_complete(op, err);
}

int files_unpack_layer(struct operation *op, struct source *archive, struct error *err)
{
    return send_contents(op, operation_begin_at(op, GUEST_UNPACK_LAYER, "/"), archive, err) < 0
               ? -1
               : operation_complete(op, err);
}

int files_unpack_copy(struct operation *op, const struct file_copy *copy, struct source *archive,
                      struct error *err)
{
    struct frame_writer request = operation_begin_at(op, GUEST_UNPACK_COPY, copy->destination);
    frame_put_str(request, GUEST_NAME, copy->source);
    frame_put_str(request, GUEST_OWNER, copy->owner);
    frame_put_int(request, GUEST_MODE, copy->mode);
    return send_contents(op, request, archive, err) < 0 ? -1 : operation_complete(op, err);
}

static struct frame_writer begin_watch(struct operation *op, enum guest_frame type,
                                       const struct watch_spec *spec)
{
    struct frame_writer request = operation_begin_at(op, type, spec->path);
    frame_put_int(request, GUEST_RECURSIVE, spec->recursive);
    frame_put_int(request, GUEST_WITH_ENTRY, spec->with_entry);
    frame_put_int(request, GUEST_REMOTE_OK, spec->remote_ok);
    return request;
}

int files_watch(struct operation *op, const struct watch_spec *spec, struct error *err)
{
    struct frame started;
    begin_watch(op, GUEST_WATCH, spec);
    return operation_expect(op, GUEST_STARTED, &started, err);
}

int files_create_watcher(struct operation *op, const struct watch_spec *spec, const char *id,
                         struct error *err)
{
    frame_put_str(begin_watch(op, GUEST_WATCHER_CREATE, spec), GUEST_WATCHER, id);
    return operation_complete(op, err);
}

void files_poll_watcher(struct operation *op, const char *id)
{
    frame_put_str(operation_begin(op, GUEST_WATCHER_POLL), GUEST_WATCHER, id);
}

int files_remove_watcher(struct operation *op, const char *id, struct error *err)
{
    frame_put_str(operation_begin(op, GUEST_WATCHER_REMOVE), GUEST_WATCHER, id);
    return operation_complete(op, err);
}

int files_next_change(struct operation *op, struct file_change *change, struct error *err)
{
    struct frame frame;
    int result = operation_next(op, &frame, err);
    if (result <= 0)
        return result;

    int64_t kind = frame_int(&frame, GUEST_CHANGE, -1);
    *change =
        (struct file_change){.name = frame_str(&frame, GUEST_NAME), .kind = (enum change)kind};
    change->has_entry = read_entry(&frame, &change->entry);
    bool sound =
        frame.type == GUEST_EVENT && change->name && kind >= CHANGE_CREATE && kind <= CHANGE_CHMOD;
    return sound ? 1 : operation_unexpected(err);
}
