#include "template/interpreter.h"

#include "base/embed.h"
#include "base/random.h"
#include "base/text.h"
#include "sandbox/files.h"
#include "sandbox/port.h"
#include "sandbox/process.h"
#include "sandbox/profile.h"
#include "template/builtin.h"

#define START_TIMEOUT_MS 30000

EMBED(archive, "interpreter.zip");

static void keep_start(const struct process_output *output, void *context)
{
    struct buf *said = context;
    buf_add(said, output->bytes.bytes, MIN(output->bytes.len, said->limit - said->len));
}

/* It exits with 0 once the port is being listened on, by its own child or by a rival starter's. */
static int run_starter(struct operation *op, const char *path, struct error *err)
{
    json_auto_t *args = json_pack("[s]", path);
    const struct process_spec starter = {
        .program = "/usr/bin/python3", .args = args, .timeout_ms = START_TIMEOUT_MS};
    struct process_end end;
    auto_buf struct buf said = BUF(300);
    int result =
        process_run(op, &starter, &(struct process_listener){keep_start, &said}, &end, err);
    if (result == 0 && (end.exit_code || end.signal_number))
        return error_set(
            err, ERROR_INTERNAL,
            "the code interpreter did not start (is the sandbox made from " INTERPRETER_TEMPLATE
            "?): %s",
            buf_str(&said));
    return result;
}

int interpreter_connect(struct operation *op, struct error *err)
{
    int socket = port_connect(op, INTERPRETER_PORT, err);
    if (socket >= 0 || err->kind != ERROR_NOT_FOUND)
        return socket;
    if (profile_lacks_isolation(sandbox_info(op->box)->spec.profile))
        return error_set(err, ERROR_INVALID,
                         "a sandbox with no isolation cannot run the code interpreter");

    /* Several requests may be doing this at once, so each has a file of its own. */
    char name[9], path[64];
    random_text(name, sizeof name - 1, TEXT_LOWER);
    text_format(path, sizeof path, "/run/hutch/interpreter-%s.zip", name);

    struct file_entry written;
    struct span_source reader = SPAN_SOURCE(archive, (uintptr_t)archive_end - (uintptr_t)archive);
    op->user = "root";
    if (files_write(op, path, NULL, &reader.source, &written, err) < 0 ||
        run_starter(op, path, err) < 0)
        return error_wrap(err, "starting the code interpreter");
    return port_connect(op, INTERPRETER_PORT, err);
}
