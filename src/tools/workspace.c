#include "tools/workspace.h"

#include "base/text.h"
#include "sandbox/mount.h"
#include "sandbox/network.h"
#include "sandbox/permit.h"
#include "store/notes.h"
#include "template/allowed.h"
#include "template/builtin.h"
#include "tools/layout.h"
#include "tools/match.h"
#include "tools/restore.h"
#include "tools/roster.h"
#include "tools/settings.h"
#include "tools/sync.h"

#define NO_DEADLINE_S ((int64_t)100 * 365 * 24 * 3600)
#define LAST_LOOK_S 3600 /* for a timed sandbox, which is resumed only to be killed */
#define TURN_TIMEOUT_MS 600000

static void warn(struct visit *visit, const char *what, const struct error *err)
{
    if (!visit->warning[0])
        text_format(visit->warning, sizeof visit->warning, "%s: %s", what, err->message);
}

void workspace_sync_in_turn(struct visit *visit)
{
    struct error err;
    if (sync_workspace(visit->workspace, sync_wait(visit->caller), &err) < 0)
        warn(visit, "changes in " WORKSPACE_DATA " are not yet stored as artifacts", &err);
}

/* Until it is noted as ready no call has used it, so this can be done again after any failure. One
 * that trying again cannot mend must not lock the caller out for good. */
static int make_ready(struct visit *visit, struct error *err)
{
    struct workspace *workspace = visit->workspace;
    struct sandbox *box = workspace->box;
    const struct sandbox_info *info = sandbox_info(box);
    int ready = roster_check_ready(workspace, err);
    if (ready < 0 || (!ready && workspace_furnish(box, err) < 0))
        return -1;

    bool gets_files = !ready && json_is_true(roster_label(info, "restored"));
    if (gets_files && restore_tree(workspace, box, "", true, visit->caller, err) < 0) {
        if (restore_may_yet_work(err))
            return error_wrap(
                err, "bringing back the workspace's files, which the next call will try again");
        warn(visit,
             "not all of the workspace's files came back, though load_artifact can try again", err);
    }
    if (!ready && (store_bind_key(workspace->tenant, workspace->key, info->id, err) < 0 ||
                   roster_note_ready(workspace, err) < 0))
        return -1;
    if (!workspace->is_ready)
        workspace_sync_in_turn(visit);
    workspace->is_ready = true;
    return 0;
}

/* The label is what a later caller's wishes are held against. */
static int start_sandbox(struct visit *visit, const char *template_name, int64_t lifetime_s,
                         bool is_restored, struct error *err)
{
    const struct selection *selection = visit->selection;
    bool is_kept = !lifetime_s && selection->is_persistent;
    json_auto_t *metadata = json_pack("{ss}", "hutch.key", selection->key), *mounts = json_array();
    json_auto_t *label = json_pack("{ss ss sb sb sb}", "key", selection->key, "template",
                                   template_name, "persistent", is_kept, "timed", lifetime_s > 0,
                                   "restored", is_restored && !selection->folders);
    struct sandbox_spec spec = {
        .tenant = selection->tenant,
        .profile = selection->profile,
        .limits = tools_settings->limits,
        .metadata = metadata,
        .workspace = label,
        .mounts = mounts,
        .lifetime_s = lifetime_s ? lifetime_s : NO_DEADLINE_S,
        .at_deadline = is_kept ? SANDBOX_STOPPED : SANDBOX_ENDED,
        .policy = selection->policy,
    };
    auto_origin struct origin origin = {0};
    if (!label || allowed_to_apply(selection->principal, template_name, &spec, &origin, err) < 0)
        return label ? -1 : error_no_memory(err);

    if (mounts_lend(&spec, selection->folders, err) < 0)
        return -1;
    return (visit->workspace->box = sandbox_create(&spec, err)) ? 0 : -1;
}

static int explain_absence(struct visit *visit, struct error *err)
{
    const struct selection *selection = visit->selection;
    if (selection->create == CREATE_NEVER) {
        visit->code = "no_sandbox";
        return error_set(
            err, ERROR_UNAVAILABLE,
            "there is no sandbox to attach to, and this connection cannot make one: its "
            "owner must use it first");
    }
    int had_one = store_unbind_key(selection->tenant, selection->key, err);
    if (had_one < 0)
        return -1;
    visit->code = had_one ? "sandbox_gone" : "no_sandbox";
    return error_set(
        err, ERROR_NOT_FOUND,
        had_one ? "the sandbox is gone, and its contents with it: it expired or was killed. "
                  "Call sandbox_create for a new one, which starts empty; artifact_list "
                  "shows the files that were kept"
                : "there is no sandbox yet: call sandbox_create first");
}

static int resume(struct workspace *workspace, bool afresh, struct error *err)
{
    bool is_timed = json_is_true(roster_label(sandbox_info(workspace->box), "timed"));
    int64_t lifetime_s = is_timed ? LAST_LOOK_S : NO_DEADLINE_S;
    workspace->is_ready = false;
    return sandbox_resume(workspace->box, clock_now_ms() + lifetime_s * 1000, afresh, err);
}

static int wake(struct visit *visit, struct sandbox *box, struct error *err)
{
    const struct sandbox_info *info = sandbox_info(box);
    if (sandbox_status(box).state == SANDBOX_RUNNING)
        return 0;
    if (visit->selection->create == CREATE_EXPLICIT || json_is_true(roster_label(info, "timed"))) {
        visit->code = "sandbox_paused";
        return error_set(
            err, ERROR_EXISTS,
            "the sandbox %s is paused: ask the user to run `hutch resume %s`, or give it up "
            "with sandbox_kill, which loses all that cannot be stored as artifacts, and then call "
            "sandbox_create",
            info->id, info->id);
    }
    return resume(visit->workspace, false, err);
}

static int follow_policy(const struct selection *selection, struct sandbox *box, struct error *err)
{
    if (!selection->policy)
        return 0;
    auto_policy struct policy *present = sandbox_policy(box);
    json_auto_t *has = policy_write(present), *wanted = policy_write(selection->policy);
    if (json_equal(has, wanted))
        return 0;
    if (selection->create == CREATE_NEVER)
        return error_set(
            err, ERROR_EXISTS,
            "the sandbox has another network policy, which a connection with "
            "create=never cannot change: leave net out, or have its owner give the same");
    return sandbox_set_policy(box, selection->policy, err);
}

static int provide(struct visit *visit, struct error *err)
{
    const struct selection *selection = visit->selection;
    struct workspace *workspace = visit->workspace;
    if (!workspace->box && selection->create != CREATE_AUTO)
        return explain_absence(visit, err);
    if (!workspace->box &&
        start_sandbox(visit, selection->template_name ? selection->template_name : BASE_TEMPLATE, 0,
                      true, err) < 0)
        return -1;
    if (wake(visit, workspace->box, err) < 0 || follow_policy(selection, workspace->box, err) < 0)
        return -1;
    return make_ready(visit, err);
}

struct workspace *workspace_take_turn(const struct visit *visit, struct error *err)
{
    return roster_take_turn(visit->workspace,
                            (struct wait){clock_steady_ms() + TURN_TIMEOUT_MS, visit->caller}, err);
}

static bool is_hidden(const struct visit *visit)
{
    const struct sandbox *box = visit->workspace->box;
    return box && !permit_sight(visit->selection->principal, &sandbox_info(box)->spec);
}

int workspace_enter(const struct selection *selection, enum workspace_need need, int caller,
                    struct visit *visit, struct error *err)
{
    *visit = (struct visit){selection, roster_find(selection->tenant, selection->key, err),
                            .caller = caller};
    struct workspace *workspace = visit->workspace;
    if (!workspace)
        return -1;
    roster_count_visitor(workspace, 1);

    auto_turn struct workspace *turn = workspace_take_turn(visit, err);
    if (!turn || roster_find_sandbox(workspace, err) < 0)
        return -1;
    if (need != NEEDS_SANDBOX && is_hidden(visit))
        return 0;
    bool may_use =
        !workspace->box || permit_control(selection->principal, workspace->box, err) == 0;
    if ((need == NEEDS_SANDBOX && !may_use) ||
        (workspace->box && match_check(selection, sandbox_info(workspace->box), err) < 0) ||
        (need == NEEDS_SANDBOX && provide(visit, err) < 0))
        return -1;
    visit->box = workspace->box ? sandbox_retain(workspace->box) : NULL;
    if (need == NEEDS_FILES && may_use)
        workspace_sync_in_turn(visit);
    return 0;
}

void workspace_leave(struct visit *visit)
{
    if (visit->workspace)
        roster_count_visitor(visit->workspace, -1);
    roster_release(&visit->workspace);
    release_sandbox(&visit->box);
}

void workspace_sync(struct visit *visit)
{
    struct error err;
    auto_turn struct workspace *turn = workspace_take_turn(visit, &err);
    if (turn)
        workspace_sync_in_turn(visit);
    else
        warn(visit, "changes in " WORKSPACE_DATA " are not yet stored as artifacts", &err);
}

static int check_owner(const struct visit *visit, struct error *err)
{
    if (visit->selection->create != CREATE_NEVER)
        return 0;
    return error_set(
        err, ERROR_FORBIDDEN,
        "this connection attaches to another's sandbox, and can neither create nor kill it");
}

int workspace_create(struct visit *visit, const char *template_name, int64_t lifetime_s,
                     struct error *err)
{
    const char *fixed = visit->selection->template_name;
    struct workspace *workspace = visit->workspace;
    if (check_owner(visit, err) < 0)
        return -1;
    if (fixed && template_name && !match_template(fixed, template_name))
        return error_set(err, ERROR_INVALID,
                         "this connection's template is %s: leave \"template\" out", fixed);

    auto_turn struct workspace *turn = workspace_take_turn(visit, err);
    if (!turn || roster_find_sandbox(workspace, err) < 0)
        return -1;
    if (is_hidden(visit))
        return error_set(err, ERROR_FORBIDDEN,
                         "the key \"%.150s\" names a sandbox of the operator's: use another",
                         workspace->key);
    if (workspace->box)
        return error_set(
            err, ERROR_EXISTS,
            "there is a sandbox already, %s: go on using it, or call sandbox_kill first",
            sandbox_info(workspace->box)->id);
    if (start_sandbox(visit,
                      template_name ? template_name
                      : fixed       ? fixed
                                    : BASE_TEMPLATE,
                      lifetime_s, false, err) < 0)
        return -1;
    release_sandbox(&visit->box);
    visit->box = sandbox_retain(workspace->box);
    return make_ready(visit, err);
}

/* One that is paused may have files that were never stored. Its processes are not to run again. */
static int sync_for_last_time(struct workspace *workspace, struct wait wait, struct error *err)
{
    if (state_is_paused(sandbox_status(workspace->box).state) &&
        !mounts_have_folder(sandbox_info(workspace->box)->spec.mounts) &&
        resume(workspace, true, err) < 0)
        return error_wrap(err, "resuming it to look for them");
    return sync_thoroughly(workspace, wait, err);
}

int workspace_kill(struct visit *visit, struct error *err)
{
    struct workspace *workspace = visit->workspace;
    auto_turn struct workspace *turn =
        check_owner(visit, err) < 0 ? NULL : workspace_take_turn(visit, err);
    if (!turn || roster_find_sandbox(workspace, err) < 0)
        return -1;
    if (!workspace->box) {
        visit->code = "no_sandbox";
        return error_set(err, ERROR_NOT_FOUND, "there is no sandbox to kill");
    }
    if (permit_control(visit->selection->principal, workspace->box, err) < 0)
        return -1;
    struct error failure;
    const struct wait wait = sync_wait(visit->caller);
    if (sync_for_last_time(workspace, wait, &failure) < 0) {
        if (clock_steady_ms() >= wait.deadline)
            return error_set(err, ERROR_TIMEOUT,
                             "its files are not all stored yet: call again to go on storing them");
        warn(visit, "any changes in " WORKSPACE_DATA " that could not be stored are lost",
             &failure);
    }
    if (io_ready(visit->caller, POLLRDHUP))
        return error_set(err, ERROR_CANCELED, "the client has gone");
    return sandbox_kill(workspace->box, err) < 0
               ? -1
               : store_unbind_key(workspace->tenant, workspace->key, err);
}
