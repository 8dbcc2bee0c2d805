/* E2B's control plane for volumes. */
#include "api/services.h"
#include "sandbox/volume.h"

static json_t *describe(const struct volume *volume, bool with_token)
{
    return json_pack("{ss ss sI ss*}", "volumeID", volume->id, "name", volume->name, "sizeMB",
                     volume->size_mb, "token", with_token ? volume->token : NULL);
}

static int create(struct request *req, struct error *err)
{
    struct volume volume;
    const char *name = NULL;
    int64_t size_mb = req->settings->default_volume_mb;
    if (request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_known(req->body, (const char *[]){"name", "sizeMB", NULL}, err) < 0 ||
        member_str(req->body, "name", &name, err) < 0 ||
        member_int(req->body, "sizeMB", MIN_DISK_MB, req->settings->max_volume_mb, &size_mb, err) <
            0 ||
        volume_create(req->tenant, name, size_mb, &volume, err) < 0)
        return -1;
    return reply_json(req, 201, describe(&volume, true));
}

static int add_to_reply(const struct volume *volume, void *req, struct error *err)
{
    return reply_add_item(req, describe(volume, false), err);
}

static int list(struct request *req, struct error *err)
{
    reply_begin_array(req, NULL);
    return store_each_volume(req->tenant, add_to_reply, req, err) < 0 ? -1
                                                                      : reply_end_array(req, 200);
}

static int find(const struct request *req, struct volume *volume, struct error *err)
{
    return store_find_volume(req->tenant, request_param(req, "volume"), NULL, volume, err);
}

static int get(struct request *req, struct error *err)
{
    struct volume volume;
    return find(req, &volume, err) < 0
               ? -1
               : reply_json(req, 200, describe(&volume, key_holds(&req->key, TO_MANAGE)));
}

static int destroy(struct request *req, struct error *err)
{
    struct volume volume;
    return find(req, &volume, err) < 0 || volume_delete(&volume, err) < 0 ? -1
                                                                          : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"POST", "/volumes", NEEDS_KEY, TO_MANAGE, create},
    {"GET", "/volumes", NEEDS_KEY, TO_READ, list},
    {"GET", "/volumes/{volume}", NEEDS_KEY, TO_READ, get},
    {"DELETE", "/volumes/{volume}", NEEDS_KEY, TO_MANAGE, destroy},
    {0},
};

const struct service e2b_volumes_service = {routes, refuse_plainly};
