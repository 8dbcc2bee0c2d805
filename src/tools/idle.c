#include "tools/idle.h"

#include "base/ration.h"
#include "base/thread.h"
#include "sandbox/journal.h"
#include "sandbox/process.h"
#include "tools/roster.h"
#include "tools/settings.h"
#include "tools/sync.h"

#define LONGEST_ROUND_MS 15000
#define CENSUS_TIMEOUT_MS 10000
#define TURN_TIMEOUT_MS 60000

/* A sync can take minutes, and must hold up nobody but its own tenant. */
static struct ration keepers = {.for_all = 256, .for_one = 1, .none_left = "", .none_yours = ""};
static struct ration last_syncs = {
    .for_all = 256,
    .for_one = 8,
    .none_left = "the server is storing the files of too many expired sandboxes",
    .none_yours = "the files of this tenant's other expired sandboxes are still being stored",
};

static struct workspace *workspace_of(const struct sandbox *box, struct error *err)
{
    const struct sandbox_info *info = sandbox_info(box);
    return roster_find(info->spec.tenant, json_string_value(roster_label(info, "key")), err);
}

/* One that cannot be synced for long is stopped, so that it keeps its files and not its memory. */
static int keep(struct workspace *workspace, struct sandbox *box, const struct error *why)
{
    if (!workspace->failing_since_ms) {
        workspace->failing_since_ms = clock_steady_ms();
        journal_warn(box, "kept, since its files could not be stored: %s", why->message);
    }
    if (clock_steady_ms() - workspace->failing_since_ms > tools_settings->background_s * 1000)
        (void)sandbox_pause(box, SANDBOX_STOPPED, &(struct error){0});
    return -1;
}

static int sync_before_removal(struct workspace *workspace, struct error *err)
{
    if (sync_thoroughly(workspace, sync_wait(-1), err) < 0)
        return keep(workspace, workspace->box, err);
    workspace->failing_since_ms = 0;
    return 0;
}

int idle_before_expiry(struct sandbox *box, struct error *err)
{
    auto_workspace struct workspace *workspace = workspace_of(box, err);
    if (!workspace)
        return -1;
    auto_share struct share place = {&last_syncs, workspace->tenant, 0};
    auto_turn struct workspace *turn =
        share_resize(&place, 1, err) < 0
            ? NULL
            : roster_take_turn(workspace, WAIT_MS(TURN_TIMEOUT_MS), err);
    if (!turn || roster_find_sandbox(workspace, err) < 0)
        return keep(workspace, box, err);
    return workspace->box == box ? sync_before_removal(workspace, err) : 0;
}

static bool has_processes(struct sandbox *box)
{
    struct error err;
    auto_operation struct operation op = OPERATION(box, "root", WAIT_MS(CENSUS_TIMEOUT_MS));
    return process_count(&op, &err) > 0;
}

/* Work that has just ended gets a whole period of idleness too, for its agent to come and see. */
static bool is_at_work(struct workspace *workspace, int64_t idle_ms)
{
    bool was_busy = workspace->was_busy;
    workspace->was_busy = has_processes(workspace->box);
    return idle_ms < tools_settings->background_s * 1000 && (was_busy || workspace->was_busy);
}

/* A call that comes meanwhile waits for its turn, and then finds it stopped or gone. */
static void rest(struct workspace *workspace)
{
    struct error err;
    struct sandbox *box = workspace->box;
    if (!json_is_true(roster_label(sandbox_info(box), "persistent"))) {
        if (sync_before_removal(workspace, &err) == 0 && roster_idle_ms(workspace) >= 0)
            (void)sandbox_end_idle(box, &err);
        return;
    }
    if (sync_thoroughly(workspace, sync_wait(-1), &err) < 0)
        journal_warn(box, "its files could not be stored: %s", err.message);
    if (roster_idle_ms(workspace) >= 0 && sandbox_pause(box, SANDBOX_STOPPED, &err) == 0)
        sync_note_stop(workspace);
}

static bool is_due(const struct workspace *workspace)
{
    return roster_idle_ms(workspace) >= tools_settings->idle_s * 1000 &&
           clock_steady_ms() >= workspace->look_again_ms;
}

static void look_at(struct sandbox *box)
{
    struct error err;
    auto_workspace struct workspace *workspace = workspace_of(box, &err);
    auto_turn struct workspace *turn =
        workspace ? roster_take_turn(workspace, WAIT_MS(0), &err) : NULL;
    if (!turn || roster_find_sandbox(workspace, &err) < 0 || workspace->box != box ||
        !is_due(workspace))
        return;
    workspace->look_again_ms = clock_steady_ms() + tools_settings->idle_s * 1000;
    if (!is_at_work(workspace, roster_idle_ms(workspace)))
        rest(workspace);
}

static bool can_be_idle(const struct sandbox_info *info, struct sandbox_status status,
                        const void *unused)
{
    return info->spec.workspace && status.state == SANDBOX_RUNNING &&
           !json_is_true(roster_label(info, "timed"));
}

static void for_each_sandbox(int64_t tenant, void (*visit)(struct sandbox *box))
{
    struct error err;
    auto_sandbox_list struct sandbox_list all = {0};
    (void)sandbox_search(
        &(struct sandbox_search){.tenant = tenant, .limit = SIZE_MAX, .wants = can_be_idle}, &all,
        &err);
    for (size_t i = 0; i < all.count; i++)
        visit(all.items[i]);
}

static void *run_keeper(void *argument)
{
    auto_free struct share *place = argument;
    for_each_sandbox(place->owner, look_at);
    share_return(place);
    return NULL;
}

/* A keeper goes through all of a tenant's sandboxes. */
static void send_keeper_if_due(struct sandbox *box)
{
    struct error err;
    auto_workspace struct workspace *workspace = workspace_of(box, &err);
    struct share *place = workspace && is_due(workspace) ? malloc(sizeof *place) : NULL;
    if (!place)
        return;
    *place = (struct share){&keepers, workspace->tenant, 0};
    if (share_resize(place, 1, &err) < 0 || thread_start(run_keeper, place, &err) < 0) {
        share_return(place);
        free(place);
    }
}

static void *run(void *unused)
{
    for (;; clock_sleep_ms((int)MIN(LONGEST_ROUND_MS, tools_settings->idle_s * 250))) {
        for_each_sandbox(ANY_TENANT, send_keeper_if_due);
        roster_tidy();
    }
    return NULL;
}

int idle_start(struct error *err)
{
    return thread_start(run, NULL, err);
}
