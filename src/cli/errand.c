#include "cli/errand.h"

#include <sys/eventfd.h>

#include "base/lock.h"
#include "base/notice.h"
#include "cli/summon.h"
#include "http/json.h"

#define OUTPUT_MAX (128 * MIB)

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INTERNAL_ERROR = -32603
};

static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;

static int emit(struct errand *errand, const json_t *message, struct error *err)
{
    auto_buf struct buf line = BUF(OUTPUT_MAX);
    json_add(&line, message);
    buf_add_str(&line, "\n");
    if (buf_check(&line, "the answer", err) < 0)
        return -1;

    /* Half a line would spoil the next, so nothing may stop a write that has begun. */
    const struct chore unstoppable = CHORE(NULL, NULL);
    HOLD(&output_lock);
    if (errand->is_withdrawn || chore_write(&unstoppable, STDOUT_FILENO, line.data, line.len) == 0)
        return 0;
    return errno == EPIPE ? error_set(err, ERROR_CANCELED, "the output is closed")
                          : error_system(err, "writing the output");
}

static void notify(void *errand, const json_t *notification)
{
    struct error seen_at_the_answer;
    if (emit(errand, notification, &seen_at_the_answer) < 0)
        errand_interrupt(errand);
}

/* All but a notification and a response do, however malformed. */
static bool wants_answer(const json_t *message)
{
    if (json_is_string(json_object_get(message, "method")))
        return json_object_get(message, "id");
    return !json_object_get(message, "result") && !json_object_get(message, "error");
}

static json_t *failure_of(const json_t *message, json_t *error)
{
    json_t *id = json_object_get(message, "id");
    return json_pack("{ss sO? sO}", "jsonrpc", "2.0", "id",
                     json_is_string(id) || json_is_number(id) ? id : NULL, "error", error);
}

/* The server refuses some requests before it has read their ids, and a client waits for its own. */
static int emit_error(struct errand *errand, json_t *error, struct error *err)
{
    const json_t *message = errand->message;
    json_auto_t *answer = NULL;
    if (json_array_size(message) == 0 && wants_answer(message))
        answer = failure_of(message, error);
    for (size_t i = 0; i < json_array_size(message); i++) {
        if (!wants_answer(json_array_get(message, i)))
            continue;
        answer = answer ? answer : json_array();
        json_array_append_new(answer, failure_of(json_array_get(message, i), error));
    }
    if (answer)
        return emit(errand, answer, err);
    notice("a notification was not delivered: %s", call_text(error, "message"));
    return 0;
}

int errand_refuse(struct errand *errand, const struct error *reason, struct error *err)
{
    json_auto_t *error =
        call_pack(err, "{si so}", "code", errand->message ? RPC_INTERNAL_ERROR : RPC_PARSE_ERROR,
                  "message", json_text(reason->message));
    return error ? emit_error(errand, error, err) : -1;
}

/* The server is looked for each time, as it may have left, or have restarted on another port. */
static int deliver(struct errand *errand, json_t **answer, struct error *err)
{
    struct errand_route *route = errand->route;
    struct credentials credentials;
    if (summon_server(route->state, err) < 0 ||
        credentials_find(route->state, &credentials, err) < 0)
        return -1;
    auto_client struct client *client = client_open(&credentials, err);
    if (!client)
        return -1;
    client_interrupt_on(client, errand->chore.stop, 0);

    const struct mcp_post post = {route->path,     &route->session, &errand->line,
                                  errand->message, notify,          errand};
    if (mcp_post(client, &post, answer, err) < 0)
        return err->kind == ERROR_CANCELED ? error_set(err, ERROR_CANCELED, ERRAND_TOO_LATE) : -1;
    if (!*answer && json_is_object(errand->message) && wants_answer(errand->message))
        return error_set(err, ERROR_CLOSED, "the server dropped the request: send it again");
    return 0;
}

static int run(struct chore *chore, struct error *err)
{
    struct errand *errand = chore->context;
    json_auto_t *answer = NULL;
    if (!errand->message || deliver(errand, &answer, &errand->fault) < 0)
        return errand_refuse(errand, &errand->fault, err);
    json_t *error = json_object_get(answer, "error");
    if (error)
        return emit_error(errand, error, err);
    return answer ? emit(errand, answer, err) : 0;
}

struct errand *errand_new(struct errand_route *route, struct buf *line)
{
    struct errand *errand = malloc(sizeof *errand);
    if (!errand)
        return NULL;
    *errand = (struct errand){route, *line, .chore = CHORE(run, errand)};
    *line = BUF(line->limit);

    json_error_t problem;
    if (buf_check(&errand->line, "the line", &errand->fault) == 0 &&
        !(errand->message = json_loadb(errand->line.data, errand->line.len,
                                       JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem)))
        error_fill(&errand->fault, ERROR_INVALID, "malformed JSON at byte %d: %s", problem.position,
                   problem.text);
    return errand;
}

void errand_interrupt(struct errand *errand)
{
    if (errand->chore.stop >= 0)
        eventfd_write(errand->chore.stop, 1);
}

void errand_withdraw(struct errand *errand)
{
    errand->is_withdrawn = true;
    errand_interrupt(errand);
}

void errand_free(struct errand *errand)
{
    chore_stop(&errand->chore);
    json_decref(errand->message);
    buf_free(&errand->line);
    free(errand);
}
