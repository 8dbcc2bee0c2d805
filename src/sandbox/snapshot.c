/* As with sandboxes, a disk is made before its row and removed after it. */
#include "sandbox/snapshot.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "sandbox/lifecycle.h"
#include "sandbox/persist.h"
#include "store/tenants.h"

void snapshot_free(struct snapshot *snapshot)
{
    json_decref(snapshot->settings);
    json_decref(snapshot->secrets);
    *snapshot = (struct snapshot){0};
}

static int load(const struct snapshot_row *row, void *context, struct error *err)
{
    struct snapshot *snapshot = context;
    text_format(snapshot->id, sizeof snapshot->id, "%s", row->id);
    text_format(snapshot->name, sizeof snapshot->name, "%s", row->name ? row->name : "");
    snapshot->settings = json_loads(row->settings, 0, NULL);
    snapshot->secrets = json_loads(row->secrets, 0, NULL);
    snapshot->spec = (struct sandbox_spec){.tenant = row->tenant,
                                           .env = json_object_get(snapshot->secrets, "env")};
    return persist_read_settings(snapshot->settings, &snapshot->spec, err);
}

/* `out` takes SNAPSHOT_NAME_SIZE bytes. */
static int add_tag(const char *name, char *out, struct error *err)
{
    char bare[SNAPSHOT_NAME_SIZE], *tag = bare;
    text_format(bare, sizeof bare, "%s", name);
    strsep(&tag, ":");
    if (!text_made_of(bare, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-/", 100) ||
        (tag && !text_made_of(tag, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-.", 50)))
        return error_set(err, ERROR_INVALID,
                         "a snapshot's name is up to 100 letters, digits and \"_-/\", and may end "
                         "with a tag, as in my-app:v1.2");
    text_format(out, SNAPSHOT_NAME_SIZE, "%s:%s", bare, tag ? tag : DEFAULT_TAG);
    return 0;
}

int snapshot_find(int64_t tenant, const char *reference, struct snapshot *snapshot,
                  struct error *err)
{
    char name[SNAPSHOT_NAME_SIZE], id[SNAPSHOT_NAME_SIZE];
    if (add_tag(reference, name, err) == 0) {
        text_format(id, sizeof id, "%.*s", (int)strcspn(name, ":"), name);
        bool could_be_id = text_equal(name + strlen(id), ":" DEFAULT_TAG);
        if ((could_be_id &&
             store_each_snapshot(&(struct snapshot_query){.tenant = tenant, .id = id}, load,
                                 snapshot, err) < 0) ||
            (!snapshot->id[0] &&
             store_each_snapshot(&(struct snapshot_query){.tenant = tenant, .name = name}, load,
                                 snapshot, err) < 0))
            return -1;
    }
    return snapshot->id[0] ? 0
                           : error_set(err, ERROR_NOT_FOUND, "template '%s' not found", reference);
}

static void remove_disk(const struct profile *profile, const char *id)
{
    struct error err;
    if (profile->remove(id, &err) < 0)
        log_warning("removing snapshot %s, which the next start will sweep: %s", id, err.message);
}

int snapshot_delete(const struct snapshot *snapshot, struct error *err)
{
    const struct profile *profile = profile_find(snapshot->spec.profile, err);
    if (!profile || store_delete_snapshot(snapshot->id, err) < 0)
        return -1;
    admission_refund(NEED_DISK, &snapshot->spec);
    remove_disk(profile, snapshot->id);
    return 0;
}

static int copy_and_record(struct sandbox *box, const char *name, struct snapshot *snapshot,
                           struct buf *displaced, struct error *err)
{
    char id[SANDBOX_ID_SIZE];
    persist_make_id('s', id);
    json_auto_t *kept = json_pack("{so}", "env", json_deep_copy(box->info.spec.env));
    auto_free char *settings = json_dumps(box->settings, JSON_COMPACT);
    auto_free char *secrets = json_dumps(kept, JSON_COMPACT);
    if (!settings || !secrets)
        return error_no_memory(err);

    HOLD(&box->changing);
    if (box->status.state == SANDBOX_ENDED)
        return sandbox_not_running(err);
    const struct snapshot_row row = {.id = id,
                                     .tenant = box->info.spec.tenant,
                                     .name = name,
                                     .sandbox = box->info.id,
                                     .settings = settings,
                                     .secrets = secrets};
    if (store_check_tenant(row.tenant, err) < 0 || load(&row, snapshot, err) < 0 ||
        box->profile->copy(box->info.id, id, true, err) < 0 ||
        store_add_snapshot(&row, displaced, err) < 0) {
        lifecycle_mend_source(box);
        remove_disk(box->profile, id);
        return -1;
    }
    journal_note(box, "saved as the snapshot %s", name ? name : id);
    return 0;
}

int snapshot_take(struct sandbox *box, const char *name, struct snapshot *snapshot,
                  struct error *err)
{
    char tagged[SNAPSHOT_NAME_SIZE];
    struct grant grant;
    const struct sandbox_spec *spec = &box->info.spec;
    if (profile_require(box->profile, FEATURE_COPY, err) < 0 ||
        (name && add_tag(name, tagged, err) < 0) ||
        admission_request(&grant, NEED_DISK, spec, err) < 0)
        return -1;

    auto_buf struct buf displaced = BUF(SANDBOX_ID_SIZE);
    if (copy_and_record(box, name ? tagged : NULL, snapshot, &displaced, err) < 0) {
        admission_return(&grant);
        return -1;
    }

    struct error kept; /* it has lost its name, and can be deleted by its id */
    auto_snapshot struct snapshot earlier = {0};
    if (displaced.len > 0 && snapshot_find(spec->tenant, displaced.data, &earlier, &kept) == 0)
        (void)snapshot_delete(&earlier, &kept);
    return 0;
}

int snapshot_delete_all(int64_t tenant, struct error *err)
{
    for (;;) {
        auto_snapshot struct snapshot next = {0};
        if (store_each_snapshot(&(struct snapshot_query){.tenant = tenant, .limit = 1}, load, &next,
                                err) < 0)
            return -1;
        if (!next.id[0])
            return 0;
        if (snapshot_delete(&next, err) < 0 && err->kind != ERROR_NOT_FOUND)
            return -1;
    }
}

static int adopt(const struct snapshot_row *row, void *ids, struct error *err)
{
    struct grant grant;
    auto_snapshot struct snapshot snapshot = {0};
    if (load(row, &snapshot, err) < 0)
        return -1;
    admission_impose(&grant, NEED_DISK, &snapshot.spec);
    return json_object_set_new(ids, row->id, json_true()) < 0 ? error_no_memory(err) : 0;
}

int snapshots_adopt(json_t *ids, struct error *err)
{
    return store_each_snapshot(&(struct snapshot_query){0}, adopt, ids, err);
}
