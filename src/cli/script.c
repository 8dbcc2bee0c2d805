#include "cli/script.h"

#include "base/text.h"
#include "cli/dial.h"
#include "client/call.h"
#include "http/json.h"

#include <fcntl.h>

#define SOURCE_MAX (8 * MIB)
#define SCRIPT_FAILED 422

json_t *script_read(const char *path, struct error *err)
{
    bool is_input = text_equal(path, "-");
    const char *name = is_input ? "standard input" : path;
    auto_buf struct buf text = BUF(SOURCE_MAX);
    auto_file_source struct file_source file =
        file_source_new(is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC));
    if (file.fd < 0) {
        (void)error_path(err, "reading %s", name);
        return NULL;
    }
    if (source_fill(&file.source, &text, SIZE_MAX, name, err) < 0)
        return NULL;
    json_t *source = json_stringn(buf_str(&text), text.len);
    if (!source)
        error_fill(err, ERROR_INVALID, "%s is not UTF-8", name);
    return source;
}

json_t *script_send(const struct args *args, const char *method, const char *path,
                    const json_t *body, struct error *err)
{
    auto_buf struct buf text = BUF(4 * SOURCE_MAX);
    json_add(&text, body);
    auto_client struct client *client =
        buf_check(&text, "the request", err) < 0 ? NULL : dial(args, err);
    const struct client_request request = {method, path, .content_type = "application/json",
                                           .body = &text, .timeout_ms = NEVER};
    int status = client ? client_begin(client, &request, err) : -1;
    if (status < 0 ||
        (status != 200 && status != SCRIPT_FAILED && call_refused(client, status, err) < 0))
        return NULL;

    size_t len;
    const char *bytes = client_take_rest(client, &len, err);
    json_t *reply = bytes ? json_loadb(bytes, len, JSON_ALLOW_NUL, NULL) : NULL;
    if (bytes && !reply)
        error_fill(err, ERROR_INTERNAL, "the server's reply is not JSON: is it hutch?");
    return reply;
}

/* A string as it is. */
static void add_line(struct buf *out, json_t *value)
{
    if (json_is_string(value))
        buf_add(out, json_string_value(value), json_string_length(value));
    else
        json_append(out, json_incref(value));
    if (out->len == 0 || out->data[out->len - 1] != '\n')
        buf_add_str(out, "\n");
}

int script_show(const struct args *args, json_t *reply, const char *result, struct error *err)
{
    auto_buf struct buf out = BUF(SIZE_MAX / 4), said = BUF(SIZE_MAX / 4);
    json_t *failure = json_object_get(reply, json_object_get(reply, "kind") ? "message" : "error");
    json_t *logs = json_object_get(reply, "logs"), *value = json_object_get(reply, result);
    json_t *warnings = json_object_get(reply, "warnings");
    json_t *emitted = text_equal(result, "output") ? NULL : json_object_get(reply, "output");
    if (args_flag(args, "json")) {
        add_line(&out, reply);
    } else {
        for (size_t i = 0; i < json_array_size(logs); i++)
            add_line(&said, json_array_get(logs, i));
        for (size_t i = 0; i < json_array_size(warnings); i++) {
            buf_add_str(&said, "warning: ");
            add_line(&said, json_array_get(warnings, i));
        }
        for (size_t i = 0; i < json_array_size(emitted); i++) {
            json_t *item = json_array_get(emitted, i),
                   *text = json_object_get(json_object_get(item, "content"), "text");
            add_line(&out, text ? text : item);
        }
        if (failure)
            add_line(&said, failure);
        else if (value && !json_is_null(value))
            add_line(&out, value);
    }
    fwrite(buf_str(&said), 1, said.len, stderr);
    fwrite(buf_str(&out), 1, out.len, stdout);
    return out.failed || said.failed ? error_no_memory(err) : failure != NULL;
}
