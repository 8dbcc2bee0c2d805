/* `hutch agent`: its options, and which conversation they mean. */
#include <fcntl.h>
#include <signal.h>

#include "agent/session.h"
#include "agent/workers.h"
#include "base/notice.h"
#include "base/source.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "cli/reach.h"
#include "cli/selection.h"
#include "cli/summon.h"
#include "client/call.h"
#include "http/json.h"

#define USUAL_STEPS 100
#define USUAL_WORKERS 8
#define USUAL_DEPTH 2
#define SHORTEST_PART 6
#define PATH_LEN_MAX (32 * KIB)

static const struct column columns[] = {
    {"ID", "id", listing_plain},
    {"UPDATED", "updated", listing_time},
    {"DIRECTORY", "directory", listing_plain},
    {"TASK", "task", listing_summary},
    {0},
};

static int list(const struct args *args, struct error *err)
{
    json_auto_t *all = conversation_list(err);
    return all ? listing_print(args, columns, all, err) : -1;
}

static struct client *dial_again(const void *args, struct error *err)
{
    struct credentials credentials;
    const char *state = dial_state_directory(args);
    if (summon_server(state, err) < 0 || credentials_find(state, &credentials, err) < 0)
        return NULL;
    return client_open(&credentials, err);
}

static int64_t number_or(const struct args *args, const char *name, int64_t usual)
{
    return args_number(args, name) ? args_number(args, name) : usual;
}

static json_t *split_names(const char *text)
{
    json_t *names = text ? json_array() : NULL;
    for (const char *at = text; at && *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
        auto_free char *name = strndup(at, strcspn(at, ", "));
        json_array_append_new(names, name ? json_text(name) : NULL);
    }
    return names;
}

static int read_pipeline(const char *path, struct buf *text, struct pipeline *pipeline,
                         struct error *err)
{
    auto_file_source struct file_source file = file_source_new(open(path, O_RDONLY | O_CLOEXEC));
    if (file.fd < 0)
        return error_path(err, "opening %s", path);
    if (source_fill(&file.source, text, SIZE_MAX, "it", err) < 0 ||
        pipeline_read(text, pipeline, err) < 0)
        return error_wrap(err, "%s", path);
    return 0;
}

static json_t *present_directory(void)
{
    auto_free char *path = getcwd(NULL, 0);
    return json_text(path ? path : "");
}

static bool has_own_sandbox(const struct args *args)
{
    return !args_flag(args, "resume") && !args_text(args, "key") && !args_item(args, "mount", 0);
}

static int begin_anew(const struct args *args, struct buf *path, struct session *session,
                      struct buf *pipeline, struct error *err)
{
    const char *file = args_text(args, "pipeline");
    if (file && read_pipeline(file, pipeline, &session->run.pipeline, err) < 0)
        return -1;
    conversation_name(&session->conversation);
    if (has_own_sandbox(args))
        buf_printf(path, "%ckey=%s", strchr(path->data, '?') ? '&' : '?', session->conversation.id);
    session->conversation.settings =
        call_pack(err, "{so ss}", "directory", present_directory(), "path", path->data);
    return session->conversation.settings ? 0 : -1;
}

/* Whether the options say nothing of the sandbox, or say what they said when it began. */
static bool agrees(const char *path, const char *saved, const char *id)
{
    const char *rest = text_after(saved, path);
    const char *key = rest && *rest ? text_after(rest + 1, "key=") : NULL;
    return !strchr(path, '?') || (rest && !*rest) || (key && text_equal(key, id));
}

static int open_latest(const char *path, struct conversation *conversation, struct error *err)
{
    json_auto_t *here = present_directory(), *all = conversation_list(err);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *each = json_array_get(all, i);
        if (json_equal(json_object_get(each, "directory"), here) &&
            agrees(path, call_text(each, "path"), call_text(each, "id")))
            return conversation_open(call_text(each, "id"), conversation, err);
    }
    return all ? error_set(err, ERROR_NOT_FOUND,
                           "no conversation began in this directory%s: give an id from `hutch "
                           "agent --list`",
                           strchr(path, '?') ? " with those options" : "")
               : -1;
}

static int take_up(const struct args *args, const char *id, const char *path,
                   struct session *session, struct buf *pipeline, struct error *err)
{
    struct conversation *conversation = &session->conversation;
    if ((*id ? conversation_open(id, conversation, err) : open_latest(path, conversation, err)) <
            0 ||
        conversation_read_pipeline(conversation, pipeline, err) < 0)
        return -1;
    if (!agrees(path, call_text(conversation->settings, "path"), conversation->id))
        return error_set(
            err, ERROR_INVALID,
            "a conversation stays in its sandbox: leave out the options that choose one");
    if (args_text(args, "pipeline") && pipeline->len == 0)
        return error_set(err, ERROR_INVALID, "the conversation %s began with no pipeline",
                         conversation->id);
    if (args_text(args, "pipeline"))
        notice("--pipeline is not read: the conversation keeps its own copy, in %s",
               conversation->path);
    if (pipeline->len > 0 && pipeline_read(pipeline, &session->run.pipeline, err) < 0)
        return error_wrap(err, "the pipeline in %s", conversation->path);
    return 0;
}

static int set_limits(const struct args *args, struct agency *agency, struct error *err)
{
    agency->max_steps = number_or(args, "max-steps", USUAL_STEPS);
    agency->max_workers = number_or(args, "max-workers", USUAL_WORKERS);
    agency->max_depth = number_or(args, "max-depth", USUAL_DEPTH);
    return agency->max_workers > WORKERS_MAX
               ? error_set(err, ERROR_INVALID, "--max-workers is at most %d", WORKERS_MAX)
               : 0;
}

/* The sandbox could rewrite the conversation, and with it what is approved or has passed. */
static void warn_if_lent(const struct args *args, const struct conversation *conversation)
{
    json_auto_t *reach = reach_read(args, &(struct error){0});
    auto_free char *kept_in = realpath(conversation->path, NULL);
    const json_t *folders = json_object_get(reach, "hostMounts");
    for (size_t i = 0; kept_in && i < json_array_size(folders); i++) {
        const char *rest = text_after(kept_in, call_text(json_array_get(folders, i), "source"));
        if (rest && *rest == '/')
            notice("warning: a mounted folder holds the conversations: set XDG_STATE_HOME to a "
                   "place outside it");
    }
}

/* What a conversation was last given holds, unless the options say otherwise. */
static int begin(const struct args *args, struct session *session, const struct buf *pipeline,
                 struct error *err)
{
    struct agency *agency = &session->agency;
    json_auto_t *chosen =
        call_pack(err, "{ss* so* so* so*}", "model", args_text(args, "model"), "approve",
                  args_flag(args, "approve") ? json_true() : NULL, "tools",
                  split_names(args_text(args, "tools")), "context",
                  args_number(args, "context") ? json_integer(args_number(args, "context")) : NULL);
    const char *model = NULL;
    json_t *tools = NULL;
    if (!chosen || json_object_update_missing(chosen, session->conversation.settings) < 0 ||
        member_str(chosen, "model", &model, err) < 0 ||
        member_strings(chosen, "tools", JSON_ARRAY, &tools, err) < 0 ||
        model_choose(&agency->model, model, json_integer_value(json_object_get(chosen, "context")),
                     err) < 0)
        return -1;
    agency->link =
        (struct link){.dial = dial_again, .context = args, .path = call_text(chosen, "path")};
    agency->asks_approval = json_is_true(json_object_get(chosen, "approve"));

    auto_client struct client *ready = dial_or_summon(args, err);
    if (!ready || session_begin(session, pipeline, tools, err) < 0)
        return -1;
    warn_if_lent(args, &session->conversation);
    return conversation_set(&session->conversation,
                            json_pack("{so sO* sO* sO*}", "model", json_text(agency->model.name),
                                      "approve", json_object_get(chosen, "approve"), "tools", tools,
                                      "context", json_object_get(chosen, "context")),
                            err);
}

/* Returns 1 if the word is an id, or is a good part of just one. */
static int find_id(const char *word, char id[CONVERSATION_ID_SIZE], struct error *err)
{
    if (conversation_could_be_id(word))
        return text_format(id, CONVERSATION_ID_SIZE, "%s", word);
    json_auto_t *all = strlen(word) >= SHORTEST_PART ? conversation_list(err) : NULL;
    int count = 0;
    for (size_t i = 0; i < json_array_size(all); i++)
        if (strstr(call_text(json_array_get(all, i), "id"), word))
            count += text_format(id, CONVERSATION_ID_SIZE, "%s",
                                 call_text(json_array_get(all, i), "id"));
    return count > 1 ? error_set(err, ERROR_INVALID, "%d conversations have \"%s\" in their ids",
                                 count, word)
                     : count;
}

static int read_operands(const struct args *args, char id[CONVERSATION_ID_SIZE], const char **task,
                         struct error *err)
{
    const char *const *words = args->operands;
    int has_id = words[0] ? find_id(words[0], id, err) : 0;
    if (has_id < 0)
        return -1;
    if (has_id && !args_flag(args, "resume"))
        return error_set(err, ERROR_INVALID, "to go on with the conversation %s, add --resume", id);
    *task = words[has_id];
    if (*task && words[has_id + 1])
        return error_set(err, ERROR_INVALID, "give the task as one argument, in quotes");
    if (args_flag(args, "json") || args_flag(args, "quiet"))
        return error_set(err, ERROR_INVALID, "--json and --quiet are for --list");
    return *task && !**task ? error_set(err, ERROR_INVALID, "the task is empty") : 0;
}

static int agent(const struct args *args, struct error *err)
{
    if (args_flag(args, "list"))
        return list(args, err);
    char id[CONVERSATION_ID_SIZE] = "";
    const char *task;
    if (read_operands(args, id, &task, err) < 0)
        return -1;

    auto_session struct session session = {.conversation = CONVERSATION, .run = PIPELINE_RUN};
    auto_buf struct buf path = BUF(PATH_LEN_MAX), pipeline = BUF(PIPELINE_FILE_MAX);
    if (model_from_environment(&session.agency.model, err) < 0)
        return -1;
    /* This starts libcurl before any thread does, and keeps it started. */
    auto_client struct client *idle = client_open_other(&session.agency.model.endpoint, err);
    if (!idle || set_limits(args, &session.agency, err) < 0 ||
        selection_path(args, &path, err) < 0 ||
        (args_flag(args, "resume") ? take_up(args, id, path.data, &session, &pipeline, err)
                                   : begin_anew(args, &path, &session, &pipeline, err)) < 0)
        return -1;
    int status = begin(args, &session, &pipeline, err) < 0
                     ? -1
                     : session_run(&session, task, args_flag(args, "interactive"), err);
    if (has_own_sandbox(args))
        session_leave_sandbox(&session);
    return status < 0 && err->kind == ERROR_CANCELED ? 128 + SIGINT : status;
}

static const struct cli_option options[] = {
    {"model", 0, OPTION_TEXT, "NAME", "the model (default: the endpoint's only one)"},
    {"interactive", 'i', OPTION_FLAG, NULL, "after TASK, take more from the input"},
    {"approve", 0, OPTION_FLAG, NULL, "ask before each call that changes something"},
    {"resume", 0, OPTION_FLAG, NULL, "go on with conversation ID, or this directory's latest"},
    {"list", 0, OPTION_FLAG, NULL, "list the conversations"},
    {"pipeline", 0, OPTION_TEXT, "FILE", "conduct the stages and roles in this YAML file"},
    {"tools", 0, OPTION_TEXT, "NAME,...", "offer only these tools"},
    {"context", 0, OPTION_COUNT, "TOKENS", "the model's window (default: as listed, or 100000)"},
    {"max-steps", 0, OPTION_COUNT, "N", "replies of the model for each task (default 100)"},
    {"max-workers", 0, OPTION_COUNT, "N", "workers for each task (default 8)"},
    {"max-depth", 0, OPTION_COUNT, "N", "levels of workers (default 2)"},
    {0},
};

const struct command agent_command = {
    .name = "agent",
    .summary = "Have a model do a task in a sandbox",
    .details = "Set OPENAI_BASE_URL, and OPENAI_API_KEY if it needs one, to an OpenAI-compatible "
               "endpoint.\n"
               "With no TASK, each line of the input is one.",
    .syntax = {"[ID] [TASK]", 0, ARGS_MANY,
               .options = {options, selection_options, listing_options}},
    .run = agent,
};
