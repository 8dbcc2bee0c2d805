#include "agent/blueprint.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"

#define BLUEPRINT_MAX (64 * MIB)

int blueprint_open(struct blueprint_store *store, const struct conversation *conversation,
                   struct error *err)
{
    *store = (struct blueprint_store){PTHREAD_MUTEX_INITIALIZER, conversation, NULL};
    auto_buf struct buf text = BUF(BLUEPRINT_MAX);
    if (file_read(conversation->dir, BLUEPRINT_FILE, &text, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : error_wrap(err, "in %s", conversation->path);
    store->latest = json_loadb(buf_str(&text), text.len, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(json_object_get(store->latest, "sections")))
        return error_set(err, ERROR_INVALID, "%s/" BLUEPRINT_FILE " is damaged",
                         conversation->path);
    return 0;
}

void blueprint_close(struct blueprint_store *store)
{
    json_decref(TAKE(store->latest));
}

json_t *blueprint_get(struct blueprint_store *store)
{
    HOLD(&store->lock);
    return json_deep_copy(store->latest);
}

static json_t *now(void)
{
    return json_string(clock_format(clock_now_ms()).text);
}

/* With the lock held. */
static json_t *replace(struct blueprint_store *store, json_t *next, struct error *err)
{
    auto_free char *text =
        json_object_set_new(next, "updatedAt", now()) < 0 ? NULL : json_dumps(next, JSON_INDENT(2));
    if (!text || strlen(text) > BLUEPRINT_MAX) {
        error_fill(err, ERROR_TOO_LARGE, "the blueprint would be too large");
        return NULL;
    }
    if (file_replace(store->conversation->dir, BLUEPRINT_FILE, text, strlen(text), err) < 0)
        return NULL;
    json_decref(store->latest);
    store->latest = json_deep_copy(next);
    return json_incref(next);
}

json_t *blueprint_start(struct blueprint_store *store, const char *brief, bool restart,
                        struct error *err)
{
    HOLD(&store->lock);
    if (store->latest && !restart)
        return json_deep_copy(store->latest);
    json_auto_t *fresh = json_pack("{ss ss s{} so}", "threadId", store->conversation->id, "brief",
                                   brief, "sections", "createdAt", now());
    return replace(store, fresh, err);
}

json_t *blueprint_submit(struct blueprint_store *store, const struct role *role, json_t *submission,
                         struct error *err)
{
    HOLD(&store->lock);
    json_auto_t *next = json_deep_copy(store->latest);
    json_auto_t *section = json_pack("{ss ss so}", "role", role->name, "stage", role->stage->name,
                                     "recordedAt", now());
    if (json_object_update_missing(section, submission) < 0 ||
        json_object_set(json_object_get(next, "sections"), role->name, section) < 0) {
        (void)error_no_memory(err);
        return NULL;
    }
    return replace(store, next, err);
}

json_t *blueprint_section(const json_t *blueprint, const struct role *role)
{
    return json_object_get(json_object_get(blueprint, "sections"), role->name);
}
