#include "agent/briefing.h"

#include "agent/kit.h"
#include "agent/trim.h"
#include "base/text.h"
#include "client/call.h"
#include "http/json.h"

#define PROJECT_FILE "AGENTS.md"

/* The most of the budget that each may take. */
#define PROJECT_SHARE 4
#define SKILLS_SHARE 8

static int add_instructions(struct agency *agency, const struct voice *voice, struct error *err)
{
    json_auto_t *about = link_request(&agency->link, voice, "server/discover", json_object(), err);
    json_auto_t *listing =
        about ? link_request(&agency->link, voice, "tools/list", json_object(), err) : NULL;
    if (!listing)
        return -1;
    agency->tools = json_incref(json_object_get(listing, "tools"));
    buf_printf(&agency->briefing,
               "%s\nIf this conversation grows too long, old tool output is dropped from it, and "
               "then your oldest steps.",
               member_text(about, "instructions"));
    return 0;
}

/* The sandbox's first use: what keeps it from being made is better said now than by a model. */
static json_t *read_project(const struct agency *agency, const struct voice *voice,
                            struct error *err)
{
    auto_buf struct buf text = BUF(trim_budget(agency->model.window) / PROJECT_SHARE);
    int is_cut = kit_named(agency->tools, "sandbox_read_file")
                     ? link_read_file(&agency->link, voice, PROJECT_FILE, &text, err)
                     : 0;
    /* A missing template has the same code as a missing file. */
    bool is_about_file = is_cut < 0 && strstr(err->message, PROJECT_FILE);
    if (is_cut < 0 && !is_about_file && err->kind != ERROR_NOT_RUNNING)
        return NULL;
    if (is_about_file && err->kind != ERROR_NOT_FOUND)
        console_note(voice, "%s", err->message);
    if (is_cut > 0)
        console_note(voice, "only the start of " PROJECT_FILE " fits in the prompt");
    json_auto_t *shown = json_text(buf_str(&text));
    return call_pack(err, "s+", json_string_value(shown),
                     is_cut > 0 ? "\n[There is more: read the file for the rest.]" : "");
}

/* A pipeline keeps the text that it began with, or a role could write its gate's prompt. */
static int add_project(struct agency *agency, struct conversation *conversation,
                       const struct voice *voice, struct error *err)
{
    json_auto_t *present = read_project(agency, voice, err);
    const json_t *kept = json_object_get(conversation->settings, "project");
    if (!present ||
        (agency->run && !kept &&
         conversation_set(conversation, json_pack("{sO}", "project", present), err) < 0))
        return -1;
    const char *text = json_string_value(json_is_string(kept) ? kept : present);
    if (*text)
        buf_printf(&agency->briefing, "\n\n# The project's " PROJECT_FILE "\n\n%s", text);
    return 0;
}

static int check_sandbox(struct agency *agency, struct conversation *conversation,
                         const struct voice *voice, struct error *err)
{
    json_auto_t *found = link_use(&agency->link, voice, "sandbox_list", json_object(), err);
    if (!found)
        return -1;
    const char *id =
        member_text(json_array_get(json_object_get(found, "sandboxes"), 0), "sandboxId");
    const char *earlier = member_text(conversation->settings, "sandbox");
    if (*earlier && !text_equal(id, earlier)) {
        console_note(voice,
                     "this is not the sandbox %s, in which the conversation was last taken up",
                     earlier);
        buf_add_str(
            &agency->briefing,
            "\n\nThe sandbox has been replaced since this conversation began. What "
            "was installed or running is gone, and files may be: look before you rely on any.");
    }
    return conversation_set(conversation, json_pack("{ss}", "sandbox", id), err);
}

static int add_skills(struct agency *agency, const struct voice *voice, struct error *err)
{
    json_auto_t *found = link_use(&agency->link, voice, "list_skills", json_object(), err);
    if (!found)
        return -1;
    const json_t *skills = json_object_get(found, "skills");
    if (json_array_size(skills) == 0)
        return 0;

    struct buf *out = &agency->briefing;
    size_t end = out->len + trim_budget(agency->model.window) / SKILLS_SHARE, count = 0;
    buf_add_str(out, "\n\n# Skills\n\nIf one suits the task, call load_skill with its cid, and "
                     "read its SKILL.md.\n");
    for (; count < json_array_size(skills) && out->len < end; count++) {
        const json_t *skill = json_array_get(skills, count);
        buf_printf(out, "\n- %s (cid %s): %s", member_text(skill, "name"),
                   member_text(skill, "cid"), member_text(skill, "description"));
    }
    if (count < json_array_size(skills) || json_is_true(json_object_get(found, "truncated")))
        buf_add_str(out, "\n\nThere are more, which list_skills finds.");
    return 0;
}

int briefing_gather(struct agency *agency, struct conversation *conversation,
                    const struct voice *voice, struct error *err)
{
    if (add_instructions(agency, voice, err) < 0 ||
        add_project(agency, conversation, voice, err) < 0 ||
        check_sandbox(agency, conversation, voice, err) < 0 ||
        (kit_named(agency->tools, "list_skills") && add_skills(agency, voice, err) < 0))
        return -1;
    return buf_check(&agency->briefing, "the prompt", err);
}
