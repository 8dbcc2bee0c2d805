#include "tools/script/errands.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/ration.h"
#include "base/thread.h"
#include "http/json.h"
#include "wire/script.h"

#include <sys/socket.h>

#define AT_ONCE 32 /* for one script */

struct errand {
    struct errands *all;
    int64_t id;
    json_t *call;
    struct share thread;
    struct share memory;
    enum script_message verdict;
    struct buf answer;
    TAILQ_ENTRY(errand) link;
};

static struct ration threads = {.for_all = 512, .for_one = 128, .none_left = "", .none_yours = ""};

static struct ration memory = {
    .for_all = 1024 * MIB,
    .for_one = 256 * MIB,
    .none_left = "the server's scripts are passing too much data: try again shortly",
    .none_yours = "this tenant's scripts are passing too much data at once",
};

void errands_init(struct errands *errands, const struct script *script)
{
    *errands = (struct errands){script, .sockets = {-1, -1}, .lock = PTHREAD_MUTEX_INITIALIZER};
    errands->told_memory = (struct share){&memory, script->caller->selection.tenant, 0};
    TAILQ_INIT(&errands->waiting);
    TAILQ_INIT(&errands->answered);
    TAILQ_INIT(&errands->returned);
}

static void free_errand(struct errand *errand)
{
    share_return(&errand->thread);
    share_return(&errand->memory);
    json_decref(errand->call);
    buf_free(&errand->answer);
    free(errand);
}

DEFINE_RELEASE(release_errand, struct errand *, free_errand)

static struct errand *take_first(struct errand_queue *queue)
{
    struct errand *first = TAILQ_FIRST(queue);
    if (first)
        TAILQ_REMOVE(queue, first, link);
    return first;
}

static int reserve(void *context, size_t bytes, struct error *err)
{
    struct errand *errand = context;
    return share_resize(&errand->memory, errand->memory.amount + (int64_t)bytes, err);
}

/* Under the lock, which keeps the script from ending meanwhile. */
static void ring(const struct errands *errands)
{
    (void)send(errands->sockets[1], "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The message holds a copy of the call, and outlasts the errand if the client is slow to read. */
static void tell(void *context, json_t *message)
{
    const struct errand *errand = context;
    struct errands *errands = errand->all;
    HOLD(&errands->lock);
    share_impose(&errands->told_memory,
                 errands->told_memory.amount +
                     (json_object_get(message, "args") ? errand->memory.amount : 0));
    errands->told = errands->told ? errands->told : json_array();
    json_array_append_new(errands->told, message);
    ring(errands);
}

/* What went wrong inside the server is for its log, and not for a script. */
static void refuse(struct errand *errand, const struct error *err)
{
    char id[9];
    random_text(id, sizeof id - 1, "0123456789abcdef");
    if (err->kind == ERROR_INTERNAL)
        log_error("a script's call [%s]: %s", id, err->message);
    errand->verdict = SCRIPT_REFUSAL;
    buf_free(&errand->answer);
    json_append(&errand->answer, err->kind == ERROR_INTERNAL
                                     ? json_sprintf("Internal tool error [%s]", id)
                                     : json_text(err->message));
}

static void make_call(struct errand *errand)
{
    const struct script *script = errand->all->script;
    struct caller caller = *script->caller;
    caller.is_script = true;
    caller.socket = errand->all->sockets[1];
    caller.progress = NULL;
    caller.reserve = reserve;
    caller.tell = caller.tell ? tell : NULL;
    caller.context = errand;

    struct error err;
    json_t *value =
        script->bridge(&caller, json_string_value(json_object_get(errand->call, "path")),
                       json_object_get(errand->call, "args"), script->context, &err);
    if (value)
        json_append(&errand->answer, value);
    if (!value || buf_check(&errand->answer, "the tool's result", &err) < 0 ||
        share_resize(&errand->memory, (int64_t)errand->answer.len, &err) < 0)
        refuse(errand, &err);
    json_decref(TAKE(errand->call));
}

static void *run(void *argument)
{
    struct errand *errand = argument;
    struct errands *errands = errand->all;
    make_call(errand);
    share_return(&errand->thread);

    HOLD(&errands->lock);
    TAILQ_INSERT_TAIL(&errands->returned, errand, link);
    ring(errands);
    return NULL;
}

int errands_add(struct errands *errands, int64_t id, json_t *call, size_t size, struct error *err)
{
    if (++errands->total > tools_settings->js.calls)
        return error_set(err, ERROR_LIMIT,
                         "the script made more than %jd tool calls, which is the most for one run",
                         (intmax_t)tools_settings->js.calls);
    if (errands->sockets[0] < 0 &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, errands->sockets) < 0)
        return error_system(err, "making a socket pair");

    int64_t tenant = errands->script->caller->selection.tenant;
    AUTO(release_errand) struct errand *errand = malloc(sizeof *errand);
    if (!errand)
        return error_no_memory(err);
    *errand = (struct errand){errands,
                              id,
                              json_incref(call),
                              {&threads, tenant, 0},
                              {&memory, tenant, 0},
                              SCRIPT_ANSWER,
                              .answer = BUF(SCRIPT_GIVEN_MAX)};
    if (reserve(errand, size, err) < 0)
        return -1;
    struct errand *added = TAKE(errand);
    TAILQ_INSERT_TAIL(&errands->waiting, added, link);
    return 0;
}

/* A script may always have one out, so none waits for ever on the others. */
static void start_waiting(struct errands *errands)
{
    struct error err;
    while (errands->running < AT_ONCE && !TAILQ_EMPTY(&errands->waiting)) {
        struct share *thread = &TAILQ_FIRST(&errands->waiting)->thread;
        if (errands->running > 0 && share_resize(thread, 1, &err) < 0)
            return;
        struct errand *errand = take_first(&errands->waiting);
        if (thread_start(run, errand, &err) == 0) {
            errands->running++;
            continue;
        }
        refuse(errand, &err);
        TAILQ_INSERT_TAIL(&errands->answered, errand, link);
    }
}

static json_t *take_news(struct errands *errands, struct share *told_memory)
{
    char rings[256];
    HOLD(&errands->lock);
    (void)recv(errands->sockets[0], rings, sizeof rings, MSG_DONTWAIT);
    for (struct errand *errand; (errand = take_first(&errands->returned)); errands->running--)
        TAILQ_INSERT_TAIL(&errands->answered, errand, link);
    *told_memory = errands->told_memory;
    errands->told_memory.amount = 0;
    return TAKE(errands->told);
}

bool errands_advance(struct errands *errands)
{
    const struct caller *caller = errands->script->caller;
    int before = errands->running;
    auto_share struct share told_memory = {0};
    json_auto_t *told = before > 0 ? take_news(errands, &told_memory) : NULL;
    bool any_returned = errands->running < before;
    start_waiting(errands);
    for (size_t i = 0; i < json_array_size(told); i++)
        caller->tell(caller->context, json_incref(json_array_get(told, i)));
    return any_returned;
}

bool errands_take_answer(struct errands *errands, struct buf *out)
{
    AUTO(release_errand) struct errand *errand = take_first(&errands->answered);
    if (errand)
        script_put(out, errand->verdict, errand->id,
                   (struct span){buf_str(&errand->answer), errand->answer.len});
    return errand != NULL;
}

static void free_all(struct errand_queue *queue)
{
    for (struct errand *errand; (errand = take_first(queue));)
        free_errand(errand);
}

void errands_end(struct errands *errands)
{
    if (errands->sockets[0] < 0)
        return;
    struct error err;
    free_all(&errands->waiting);
    shutdown(errands->sockets[0], SHUT_WR);
    for (; errands->running > 0; errands_advance(errands))
        (void)io_wait(errands->sockets[0], POLLIN, WAIT_FOREVER, &err);
    free_all(&errands->answered);
    fd_close(&errands->sockets[0]);
    fd_close(&errands->sockets[1]);
}
