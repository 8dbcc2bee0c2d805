/* `hutch agent`: its options, and which conversation they mean. */
#include <fcntl.h>
#include <signal.h>

#include "agent/session.h"
#include "agent/workers.h"
#include "base/source.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/listing.h"
#include "cli/notice.h"
#include "cli/selection.h"
#include "cli/summon.h"
#include "client/call.h"
#include "http/json.h"

#define USUAL_STEPS 100
#define USUAL_WORKERS 8
#define USUAL_DEPTH 2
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

/* With neither a key nor a folder, it has a sandbox of its own. */
static int begin_anew(const struct args *args, struct buf *path, struct session *session,
                      struct buf *pipeline, struct error *err)
{
    const char *file = args_text(args, "pipeline");
    if (file && read_pipeline(file, pipeline, &session->design.pipeline, err) < 0)
        return -1;
    conversation_name(&session->conversation);
    if (!args_text(args, "key") && !args_item(args, "mount", 0))
        buf_printf(path, "%ckey=%s", strchr(path->data, '?') ? '&' : '?', session->conversation.id);
    session->conversation.start =
        call_pack(err, "{so ss so* so*}", "directory", present_directory(), "path", path->data,
                  "approve", args_flag(args, "approve") ? json_true() : NULL, "tools",
                  split_names(args_text(args, "tools")));
    return session->conversation.start ? 0 : -1;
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
    if ((id ? conversation_open(id, conversation, err) : open_latest(path, conversation, err)) <
            0 ||
        conversation_read_pipeline(conversation, pipeline, err) < 0)
        return -1;
    if (!agrees(path, call_text(conversation->start, "path"), conversation->id))
        return error_set(err, ERROR_INVALID,
                         "a conversation stays in its sandbox, which is %s: leave out the options "
                         "that choose one",
                         call_text(conversation->start, "path"));
    if (args_text(args, "pipeline") && pipeline->len == 0)
        return error_set(err, ERROR_INVALID, "the conversation %s began with no pipeline",
                         conversation->id);
    if (args_text(args, "pipeline"))
        notice("--pipeline is not read: the conversation keeps its own copy, in %s",
               conversation->path);
    if (pipeline->len > 0 && pipeline_read(pipeline, &session->design.pipeline, err) < 0)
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

/* What a conversation began with holds when it is resumed, unless the options say more. */
static int begin(const struct args *args, struct session *session, const struct buf *pipeline,
                 struct error *err)
{
    struct agency *agency = &session->agency;
    json_t *start = session->conversation.start, *saved_tools = NULL;
    const char *model = args_text(args, "model");
    agency->link = (struct link){dial_again, args, call_text(start, "path"), false};
    agency->asks_approval =
        args_flag(args, "approve") || json_is_true(json_object_get(start, "approve"));
    if (member_strings(start, "tools", JSON_ARRAY, &saved_tools, err) < 0 ||
        (!model && member_str(start, "model", &model, err) < 0) ||
        model_choose(&agency->model, model, args_number(args, "context"), err) < 0)
        return -1;
    json_object_set_new(start, "model", json_text(agency->model.name));

    json_auto_t *tools =
        args_text(args, "tools") ? split_names(args_text(args, "tools")) : json_incref(saved_tools);
    auto_client struct client *ready = dial_or_summon(args, err);
    return ready ? session_begin(session, pipeline, tools, err) : -1;
}

static int agent(const struct args *args, struct error *err)
{
    if (args_flag(args, "list"))
        return list(args, err);
    const char *const *words = args->operands;
    bool resumes = args_flag(args, "resume");
    const char *id = resumes && words[0] && conversation_could_be_id(words[0]) ? *words++ : NULL;
    if (words[0] && (words[1] || !*words[0]))
        return error_set(err, ERROR_INVALID, "%s",
                         words[1] ? "give the task as one argument, in quotes"
                                  : "the task is empty");

    /* This starts libcurl before any thread does, and keeps it started. */
    auto_session struct session session = {.conversation = CONVERSATION, .design = DESIGN};
    auto_buf struct buf path = BUF(PATH_LEN_MAX), pipeline = BUF(PIPELINE_FILE_MAX);
    if (model_from_environment(&session.agency.model, err) < 0)
        return -1;
    auto_client struct client *idle = client_open_other(&session.agency.model.endpoint, err);
    if (!idle || set_limits(args, &session.agency, err) < 0 ||
        selection_path(args, &path, err) < 0 ||
        (resumes ? take_up(args, id, path.data, &session, &pipeline, err)
                 : begin_anew(args, &path, &session, &pipeline, err)) < 0)
        return -1;
    if (begin(args, &session, &pipeline, err) < 0)
        return err->kind == ERROR_CANCELED ? 128 + SIGINT : -1;
    return session_run(&session, words[0], args_flag(args, "interactive"), err);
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
