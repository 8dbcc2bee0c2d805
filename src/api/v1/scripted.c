#include "api/v1/scripted.h"

#include "api/budget.h"
#include "base/random.h"
#include "tools/script/bundle.h"

#define BODY_MAX (2 * BUNDLE_MAX)

void scripted_free(struct scripted *scripted)
{
    choice_free(&scripted->choice);
    declared_free(&scripted->declared);
    outcome_free(&scripted->outcome);
}

static int reserve(void *req, size_t bytes, struct error *err)
{
    return budget_charge(req, bytes, err);
}

int scripted_begin(struct request *req, const char *const *known, struct scripted *scripted,
                   struct error *err)
{
    if (choice_read(req, (const char *[]){NULL}, &scripted->choice, err) < 0 ||
        request_read_json(req, BODY_MAX, err) < 0 || member_check_known(req->body, known, err) < 0)
        return -1;
    random_uuid(scripted->id);
    http_add_header(req->http, "X-Run-Id", "%s", scripted->id);
    scripted->caller = (struct caller){
        .selection = scripted->choice.selection,
        .id = scripted->id,
        .socket = req->http->request->transport->fd,
        .reserve = reserve,
        .context = req,
    };
    return 0;
}

json_t *scripted_source(const struct request *req, const char *member, struct error *err)
{
    json_t *source = json_object_get(req->body, member);
    if (!json_is_string(source))
        error_fill(err, ERROR_INVALID, "\"%s\" must be a string of JavaScript", member);
    else if (json_string_length(source) > BUNDLE_MAX)
        error_fill(err, ERROR_TOO_LARGE, "\"%s\" is larger than %zu MiB", member, BUNDLE_MAX / MIB);
    else
        return source;
    return NULL;
}

static void tell(void *context, json_t *line)
{
    struct error seen_by_the_next_wait;
    struct http_exchange *http = ((struct request *)context)->http;
    json_append(&http->out, line);
    buf_add_str(&http->out, "\n");
    if (http_flush(http, &seen_by_the_next_wait) < 0)
        shutdown(http->request->transport->fd, SHUT_RDWR);
}

void scripted_stream(struct request *req, struct scripted *scripted)
{
    const char *name;
    json_t *kept = json_array(), *entry;
    json_object_foreach (scripted->declared.kept, name, entry)
        json_array_append_new(kept, json_string(name));

    scripted->caller.tell = tell;
    http_add_header(req->http, "Cache-Control", "no-store");
    http_add_header(req->http, "X-Accel-Buffering", "no");
    http_begin(req->http, 200, "application/x-ndjson", HTTP_LENGTH_UNKNOWN);
    tell(req, json_pack("{ss so sO}", "type", "declared", "kept", kept, "dropped",
                        scripted->declared.dropped));
}

int scripted_reply(struct request *req, int status, json_t *body, struct error *err)
{
    if (!req->http->begun)
        return reply_json(req, status, body);
    json_t *line = json_pack("{ss}", "type", status == 200 ? "result" : "error");
    json_object_update_new(line, body);
    tell(req, line);
    return http_end(req->http, err);
}

int scripted_reply_failure(struct request *req, const struct outcome *outcome, struct error *err)
{
    return scripted_reply(req, 422,
                          json_pack("{ss sO sO}", "kind", outcome->kind, "message",
                                    outcome->message, "logs", outcome->logs),
                          err);
}

void scripted_refuse(struct request *req, const struct error *err)
{
    struct error too_late;
    if (!req->http->begun)
        refuse_plainly(req, err);
    else
        scripted_reply(
            req, status_for(err),
            json_pack("{si so}", "code", status_for(err), "message", json_text(err->message)),
            &too_late);
}
