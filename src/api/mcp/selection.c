#include "api/mcp/selection.h"

#include "base/text.h"
#include "sandbox/mount.h"
#include "sandbox/permit.h"
#include "sandbox/profile.h"

#define DEFAULT_KEY "default"
#define AGENT_KEY "agent:"

void choice_free(struct choice *choice)
{
    json_decref(choice->selection.folders);
    release_policy(&choice->selection.policy);
}

static int index_of(const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (text_equal(word, words[i]))
            return i;
    return -1;
}

static int check_names(const struct request *req, const char *const *others, struct error *err)
{
    static const char *const ours[] = {"key",   "template", "profile", "persistent", "create",
                                       "mount", "net",      "tools",   NULL};
    for (const struct query_pair *pair = req->query.pairs;
         pair < req->query.pairs + req->query.count; pair++) {
        json_auto_t *text = json_string(pair->value);
        if (index_of(pair->name, ours) < 0 && index_of(pair->name, others) < 0)
            return error_set(err, ERROR_INVALID,
                             "the query has \"%.100s\": it takes key, template, profile, "
                             "persistent, create, mount, net and tools",
                             pair->name);
        if (index_of(pair->name, ours) >= 0 && (!text || !*pair->value))
            return error_set(err, ERROR_INVALID, "%s in the query is empty, or is not UTF-8",
                             pair->name);
        if (!text_equal(pair->name, "mount") && request_query(req, pair->name) != pair->value)
            return error_set(err, ERROR_INVALID, "the query has %s twice", pair->name);
    }
    return 0;
}

static int read_folders(const struct request *req, struct selection *selection, struct error *err)
{
    for (const struct query_pair *pair = req->query.pairs;
         pair < req->query.pairs + req->query.count; pair++) {
        if (!text_equal(pair->name, "mount"))
            continue;
        selection->folders = selection->folders ? selection->folders : json_array();
        if (request_check_may_mount(req, err) < 0 ||
            mounts_add_written(selection->folders, pair->value, err) < 0)
            return -1;
    }
    return profile_lacks_isolation(selection->profile)
               ? mounts_leave_in_place(selection->folders, err)
               : 0;
}

/* Two agents of one user share no sandbox unless they name the same key. */
static int read_key(const struct request *req, struct choice *choice, struct error *err)
{
    struct mount first;
    const char *given = request_query(req, "key");
    bool has_folder = mounts_get(choice->selection.folders, 0, &first);
    if (given && req->invoker_did[0] && text_after(given, AGENT_KEY))
        return error_set(err, ERROR_FORBIDDEN,
                         "a key that starts with \"" AGENT_KEY
                         "\" is some agent's own: choose another");
    const char *kind = given ? "" : has_folder ? "folder:" : req->invoker_did[0] ? AGENT_KEY : "";
    const char *name = given                 ? given
                       : has_folder          ? first.folder
                       : req->invoker_did[0] ? req->invoker_did
                                             : DEFAULT_KEY;
    choice->selection.key = choice->key;
    return text_format(choice->key, sizeof choice->key, "%s%s", kind, name)
               ? 0
               : error_set(err, ERROR_INVALID, "a key has up to %d bytes", WORKSPACE_KEY_MAX);
}

int choice_read(const struct request *req, const char *const *others, struct choice *choice,
                struct error *err)
{
    static const char *const modes[] = {
        [CREATE_AUTO] = "auto", [CREATE_EXPLICIT] = "explicit", [CREATE_NEVER] = "never", NULL};
    const char *create = request_query(req, "create"),
               *persistent = request_query(req, "persistent");
    int mode = create ? index_of(create, modes) : CREATE_AUTO;
    int truth =
        persistent ? index_of(persistent, (const char *[]){"false", "true", "0", "1", NULL}) : 1;
    if (check_names(req, others, err) < 0)
        return -1;
    if (mode < 0 || truth < 0)
        return error_set(err, ERROR_INVALID, "%s",
                         mode < 0 ? "create must be auto, explicit or never"
                                  : "persistent must be true or false");
    if (mode == CREATE_EXPLICIT && req->root_did[0])
        return error_set(err, ERROR_INVALID,
                         "create=explicit needs sandbox_create, which a UCAN does not give");

    struct selection *selection = &choice->selection;
    *selection = (struct selection){req->tenant,
                                    .principal = &req->key,
                                    .template_name = request_query(req, "template"),
                                    .profile = request_query(req, "profile"),
                                    .is_persistent = truth % 2,
                                    .says_persistent = persistent != NULL,
                                    .create = mode,
                                    .tools = request_query(req, "tools")};
    if ((selection->profile && permit_profile(&req->key, selection->profile, err) < 0) ||
        read_folders(req, selection, err) < 0)
        return -1;
    const char *net = request_query(req, "net");
    if (net && !(selection->policy = policy_read_short(net, err)))
        return error_wrap(err, "in net");
    return read_key(req, choice, err);
}
