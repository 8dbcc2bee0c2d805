#include "sandbox/bulk.h"

#include "base/random.h"
#include "base/text.h"

#define PATIENCE_MS 60000

/* A sandbox that keeps sending is never waited for, so the wait alone would not see the end. */
static int next_frame(struct operation *op, int64_t deadline, struct frame *frame,
                      struct error *err)
{
    op->wait.deadline = MIN(deadline, clock_steady_ms() + PATIENCE_MS);
    return clock_steady_ms() < deadline ? operation_next(op, frame, err)
                                        : error_set(err, ERROR_TIMEOUT, "it is taking too long");
}

static struct finding read_finding(const struct frame *frame)
{
    return (struct finding){
        frame->type == GUEST_SCOPE,       frame_str(frame, GUEST_NAME),
        frame_int(frame, GUEST_MODE, 0),  MAX(frame_int(frame, GUEST_SIZE, 0), 0),
        frame_int(frame, GUEST_STAMP, 0), frame_int(frame, GUEST_CHANGED_MS, INT64_MAX)};
}

void bulk_begin_changes(struct operation *op, const char *root, const char *const *skipped,
                        bool afresh)
{
    struct frame_writer request = operation_begin_at(op, GUEST_CHANGES, root);
    frame_put_int(request, GUEST_FORCE, afresh);
    while (*skipped)
        frame_put_str(request, GUEST_NAME, *skipped++);
}

int bulk_next_change(struct operation *op, int64_t deadline, struct finding *finding,
                     struct error *err)
{
    struct frame frame;
    int result = next_frame(op, deadline, &frame, err);
    if (result <= 0)
        return result;
    *finding = read_finding(&frame);
    const char *name = finding->name;
    bool sound = (finding->is_scope || frame.type == GUEST_FOUND) && name &&
                 ((finding->is_scope && !*name) || text_is_plain_path(name));
    return sound ? 1 : operation_unexpected(err);
}

static int read_contents(struct source *source, struct span *piece, struct error *err)
{
    struct bulk_reading *reading = (struct bulk_reading *)source;
    struct frame frame;
    if (reading->left < 0)
        return 0;
    if (next_frame(reading->op, reading->deadline, &frame, err) < 0)
        return -1;
    if (frame.type == GUEST_CONTENT_END) {
        reading->left = -1;
        return 0;
    }
    const struct field bytes = frame_bytes(&frame, FIELD_BYTES);
    *piece = (struct span){bytes.value, bytes.len};
    bool sound = frame.type == FRAME_DATA && bytes.len > 0 && (int64_t)bytes.len <= reading->left;
    reading->left -= (int64_t)bytes.len;
    return sound ? 1 : operation_unexpected(err);
}

struct bulk_reading bulk_begin_reading(struct operation *op, const char *root)
{
    return (struct bulk_reading){
        {read_contents}, op, operation_begin_at(op, GUEST_READ_MANY, root), -1, op->wait.deadline};
}

void bulk_add_name(struct bulk_reading *reading, const char *name)
{
    frame_put_str(reading->request, GUEST_NAME, name);
}

int bulk_next_file(struct bulk_reading *reading, struct finding *finding, struct error *err)
{
    struct span unread;
    struct frame frame;
    int result;
    while ((result = source_read(&reading->contents, &unread, err)) > 0)
        continue;
    if (result < 0 || next_frame(reading->op, reading->deadline, &frame, err) < 0)
        return -1;
    *finding = read_finding(&frame);
    reading->left = finding->size;
    return frame.type == GUEST_CONTENT ? 0 : operation_unexpected(err);
}

void bulk_begin_file(struct operation *op, const char *path)
{
    operation_begin_at(op, GUEST_WRITE, path);
}

void bulk_begin_restore(struct operation *op, const char *directory, bool replaces)
{
    char name[9], aside[PATH_MAX];
    random_text(name, sizeof name - 1, TEXT_LOWER);
    text_format(aside, sizeof aside, "%s.part-%s", directory, name);
    struct frame_writer request = operation_begin_at(op, GUEST_UNPACK_COPY, directory);
    frame_put_str(request, GUEST_TARGET, aside);
    frame_put_int(request, GUEST_FORCE, replaces);
}

int bulk_write(struct operation *op, struct span bytes, struct error *err)
{
    for (size_t at = 0; at < bytes.len; at += FRAME_CHUNK) {
        frame_put(frame_begin(&op->guest.out, FRAME_DATA), FIELD_BYTES, bytes.bytes + at,
                  MIN(bytes.len - at, FRAME_CHUNK));
        op->wait.deadline = clock_steady_ms() + PATIENCE_MS;
        if (operation_send(op, err) < 0)
            return -1;
    }
    return 0;
}

int bulk_end(struct operation *op, struct error *err)
{
    struct frame frame;
    frame_begin(&op->guest.out, FRAME_DONE);
    return next_frame(op, NEVER, &frame, err) < 0 ? -1 : 0;
}
