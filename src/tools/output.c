#include "tools/output.h"

#include "base/random.h"
#include "base/text.h"
#include "sandbox/bulk.h"
#include "tools/mask.h"

#define SAVED_MAX ((int64_t)(256 * MIB))
#define COPIES 4 /* of the text, by the time that it has been sent */

struct output output_new(const struct call *call, size_t cap)
{
    return (struct output){call,
                           cap,
                           .pending = BUF(64 * MIB),
                           .head = BUF(cap),
                           .tail = BUF(128 * MIB),
                           .saver = call_operation(call)};
}

void output_free(struct output *output)
{
    buf_free(&output->pending);
    buf_free(&output->head);
    buf_free(&output->tail);
    operation_close(&output->saver);
}

json_t *output_string(struct span bytes)
{
    auto_free char *copy = malloc(bytes.len + 1);
    if (!copy)
        return NULL;
    memcpy(copy, bytes.bytes, bytes.len);
    copy[bytes.len] = '\0';

    auto_buf struct buf text = BUF(3 * bytes.len + 1);
    for (size_t at = 0; at < bytes.len; at += strlen(copy + at) + 1) {
        text_add_utf8(&text, copy + at);
        buf_add(&text, "", at + strlen(copy + at) < bytes.len);
    }
    return text.failed ? NULL : json_stringn_nocheck(buf_str(&text), text.len);
}

/* JSON has six characters for most control characters. */
size_t output_cost(struct span bytes)
{
    size_t controls = 0;
    for (size_t i = 0; i < bytes.len; i++)
        controls += (unsigned char)bytes.bytes[i] < ' ' && bytes.bytes[i] != '\n';
    return COPIES * (bytes.len + 5 * controls);
}

size_t output_boundary(struct span bytes, size_t at)
{
    for (int steps = 0; steps < 3 && at > 0 && at < bytes.len && (bytes.bytes[at] & 0xc0) == 0x80;
         steps++)
        at--;
    return at;
}

/* A failure to save costs only the file. */
static void save(struct output *output, struct span bytes)
{
    struct error err;
    if (!output->path[0]) {
        char name[13];
        random_text(name, sizeof name - 1, TEXT_LOWER TEXT_DIGITS);
        text_format(output->path, sizeof output->path, "%s/output-%s.txt",
                    workspace_scratch(output->saver.box).path, name);
        bulk_begin_file(&output->saver, output->path);
        save(output, (struct span){output->head.data, output->head.len});
    }
    if (!output->save_failure[0] && output->total <= SAVED_MAX &&
        bulk_write(&output->saver, bytes, &err) < 0)
        text_format(output->save_failure, sizeof output->save_failure, "%s", err.message);
}

static int take(struct output *output, bool is_last, struct error *err)
{
    auto_buf struct buf clean = BUF(output->tail.limit);
    mask_stream(output->call->masked, &output->pending, is_last, &clean);
    size_t fitting = MIN(clean.len, output->cap - output->head.len);
    const struct span rest = {buf_str(&clean) + fitting, clean.len - fitting};
    if (fitting > 0 &&
        call_reserve(output->call, output_cost((struct span){buf_str(&clean), fitting}), err) < 0)
        return -1;
    buf_add(&output->head, clean.data, fitting);

    if (rest.len > 0)
        save(output, rest);
    output->total += (int64_t)clean.len;
    buf_add(&output->tail, rest.bytes, rest.len);
    if (output->tail.len > output->cap)
        buf_drop(&output->tail, output->tail.len - output->cap / 2);
    return output->pending.failed || clean.failed || output->head.failed || output->tail.failed
               ? error_no_memory(err)
               : 0;
}

int output_add(struct output *output, struct span bytes, struct error *err)
{
    buf_add(&output->pending, bytes.bytes, bytes.len);
    return take(output, false, err);
}

static void add_notice(struct output *output, int64_t left_out, struct buf *text)
{
    struct error err;
    save(output, (struct span){0});
    if (!output->save_failure[0] && bulk_end(&output->saver, &err) < 0)
        text_format(output->save_failure, sizeof output->save_failure, "%s", err.message);

    buf_printf(text, "\n[... %jd bytes left out; ", (intmax_t)left_out);
    if (output->save_failure[0])
        buf_printf(text, "they could not be saved: %s ...]\n", output->save_failure);
    else
        buf_printf(text, "%s in %s ...]\n",
                   output->total > SAVED_MAX ? "the first 256 MiB are" : "the whole is",
                   output->path);
}

int output_finish(struct output *output, size_t room, const char *member, json_t *result,
                  struct error *err)
{
    if (take(output, true, err) < 0)
        return -1;
    const struct span head = {buf_str(&output->head), output->head.len};
    if (output->total <= (int64_t)room)
        return json_object_set_new(result, member, output_string(head)) < 0 ? error_no_memory(err)
                                                                            : 0;

    /* Once the tail has lost its start, it alone has all that is shown. */
    auto_buf struct buf ending = BUF(3 * output->cap + MIB), text = BUF(room + KIB);
    if (output->tail.len < room / 2)
        buf_add(&ending, head.bytes, head.len);
    buf_add(&ending, output->tail.data, output->tail.len);
    size_t head_len = output_boundary(head, room / 2),
           from = ending.len - MIN(ending.len, room / 2);
    for (int steps = 0; steps < 3 && from < ending.len && (ending.data[from] & 0xc0) == 0x80;
         steps++)
        from++;

    buf_add(&text, head.bytes, head_len);
    add_notice(output, output->total - (int64_t)(head_len + ending.len - from), &text);
    buf_add(&text, buf_str(&ending) + from, ending.len - from);

    char file[32];
    text_format(file, sizeof file, "%sFile", member);
    json_t *members =
        json_pack("{so sb ss*}", member, output_string((struct span){buf_str(&text), text.len}),
                  "truncated", true, file, output->save_failure[0] ? NULL : output->path);
    return json_object_update_new(result, members) < 0 ? error_no_memory(err) : 0;
}
