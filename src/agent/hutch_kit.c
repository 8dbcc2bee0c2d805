/* The tools of /mcp. */
#include "agent/kit.h"
#include "agent/pipeline.h"
#include "base/text.h"
#include "http/json.h"

static bool is_for_owners(const char *name)
{
    return text_equal(name, "sandbox_create") || text_equal(name, "sandbox_kill");
}

static void offer(const struct agent *agent, json_t *tools)
{
    for (size_t i = 0; i < json_array_size(agent->agency->tools); i++) {
        json_t *tool = json_array_get(agent->agency->tools, i);
        const char *name = member_text(tool, "name");
        if (strlen(name) <= TOOL_NAME_MAX && kit_allows(agent, name) &&
            !(agent->link.only_attaches && is_for_owners(name)))
            json_array_append_new(tools, json_deep_copy(tool)); /* other threads have it too */
    }
}

static json_t *call(struct agent *agent, const char *name, json_t *arguments, struct error *err)
{
    agent->agency->has_used_sandbox = true;
    struct link link = agent->link;
    link.tools = agent->allowed;
    json_t *result = link_call(&link, &agent->voice, name, arguments, err);
    if (!result && err->kind != ERROR_CANCELED)
        agent->has_lost_server = true;
    if (!result && err->kind == ERROR_CLOSED)
        error_prefix(err, "the call may or may not have been carried out");
    return result;
}

/* A model that writes a file and runs it in one breath means them in that order. */
static enum pace pace_of(const char *name)
{
    bool goes_in_turn = is_for_owners(name) || text_equal(name, "sandbox_write_file") ||
                        text_equal(name, "sandbox_edit_file") || text_equal(name, "load_skill");
    return goes_in_turn ? PACE_IN_TURN : PACE_SIDE_BY_SIDE;
}

const struct kit hutch_kit = {.offer = offer, .call = call, .pace_of = pace_of};
