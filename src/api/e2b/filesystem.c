/* E2B's filesystem.Filesystem service. */
#include "api/e2b/entry.h"
#include "api/e2b/rpc.h"
#include "api/services.h"
#include "base/random.h"
#include "base/text.h"

static int open_about(struct rpc *rpc, struct request *req, const char *member, const char **value,
                      struct error *err)
{
    *value = "";
    return rpc_open_call(rpc, req, JSON_BODY_MAX, err) < 0
               ? -1
               : member_str(req->body, member, value, err);
}

static int reply_entry(struct request *req, const struct file_entry *entry)
{
    return reply_json(req, 200, json_pack("{so}", "entry", entry_describe(entry)));
}

static int stat_path(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    const char *path;
    struct file_entry entry;
    if (open_about(&rpc, req, "path", &path, err) < 0 || files_stat(&rpc.op, path, &entry, err) < 0)
        return -1;
    return reply_entry(req, &entry);
}

static int make_dir(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    const char *path;
    struct file_entry entry;
    if (open_about(&rpc, req, "path", &path, err) < 0 ||
        files_make_dir(&rpc.op, path, &entry, err) < 0)
        return -1;
    return reply_entry(req, &entry);
}

static int move(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    const char *from, *to = "";
    struct file_entry entry;
    if (open_about(&rpc, req, "source", &from, err) < 0 ||
        member_str(req->body, "destination", &to, err) < 0 ||
        files_move(&rpc.op, from, to, &entry, err) < 0)
        return -1;
    return reply_entry(req, &entry);
}

static int remove_path(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    const char *path;
    if (open_about(&rpc, req, "path", &path, err) < 0 || files_remove(&rpc.op, path, err) < 0)
        return -1;
    return reply_json(req, 200, json_object());
}

static int list_dir(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    const char *path;
    int64_t depth = 1;
    if (open_about(&rpc, req, "path", &path, err) < 0 ||
        member_int(req->body, "depth", 0, UINT32_MAX, &depth, err) < 0)
        return -1;

    files_begin_list(&rpc.op, path, depth);
    reply_begin_array(req, "entries");
    struct file_entry entry;
    int result;
    while ((result = files_next_entry(&rpc.op, &entry, err)) > 0)
        if (reply_add_item(req, entry_describe(&entry), err) < 0)
            return -1;
    return result < 0 ? -1 : reply_end_array(req, 200);
}

static int read_watch(const json_t *message, struct watch_spec *spec, struct error *err)
{
    *spec = (struct watch_spec){0};
    if (member_str(message, "path", &spec->path, err) < 0 ||
        member_bool(message, "recursive", &spec->recursive, err) < 0 ||
        member_bool(message, "includeEntry", &spec->with_entry, err) < 0)
        return -1;
    return member_bool(message, "allowNetworkMounts", &spec->remote_ok, err);
}

static int relay_change(struct rpc *rpc, struct error *err)
{
    struct file_change change;
    int result = files_next_change(&rpc->op, &change, err);
    if (result > 0)
        rpc_add(rpc->req, json_pack("{so}", "filesystem", entry_describe_change(&change)));
    return result;
}

static int watch_dir(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    struct watch_spec spec;
    if (rpc_open_stream(&rpc, req, err) < 0 || read_watch(req->body, &spec, err) < 0 ||
        files_watch(&rpc.op, &spec, err) < 0)
        return -1;
    rpc_add(req, json_pack("{s{}}", "start"));
    return rpc_relay(&rpc, relay_change, "{\"keepalive\":{}}", err);
}

static int create_watcher(struct request *req, struct error *err)
{
    char id[17];
    random_text(id, sizeof id - 1, TEXT_LOWER TEXT_DIGITS);

    auto_rpc struct rpc rpc;
    struct watch_spec spec;
    if (rpc_open_call(&rpc, req, JSON_BODY_MAX, err) < 0 || read_watch(req->body, &spec, err) < 0 ||
        files_create_watcher(&rpc.op, &spec, id, err) < 0)
        return -1;
    return reply_json(req, 200, json_pack("{ss}", "watcherId", id));
}

static int get_watcher_events(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    const char *id;
    if (open_about(&rpc, req, "watcherId", &id, err) < 0)
        return -1;

    files_poll_watcher(&rpc.op, id);
    reply_begin_array(req, "events");
    struct file_change change;
    int result;
    while ((result = files_next_change(&rpc.op, &change, err)) > 0)
        if (reply_add_item(req, entry_describe_change(&change), err) < 0)
            return -1;
    return result < 0 ? -1 : reply_end_array(req, 200);
}

static int remove_watcher(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    const char *id;
    if (open_about(&rpc, req, "watcherId", &id, err) < 0 ||
        files_remove_watcher(&rpc.op, id, err) < 0)
        return -1;
    return reply_json(req, 200, json_object());
}

static const struct route routes[] = {
    {"POST", "/filesystem.Filesystem/Stat", NEEDS_TOKEN, BY_ACCESS, stat_path},
    {"POST", "/filesystem.Filesystem/MakeDir", NEEDS_TOKEN, BY_ACCESS, make_dir},
    {"POST", "/filesystem.Filesystem/Move", NEEDS_TOKEN, BY_ACCESS, move},
    {"POST", "/filesystem.Filesystem/Remove", NEEDS_TOKEN, BY_ACCESS, remove_path},
    {"POST", "/filesystem.Filesystem/ListDir", NEEDS_TOKEN, BY_ACCESS, list_dir},
    {"POST", "/filesystem.Filesystem/WatchDir", NEEDS_TOKEN, BY_ACCESS, watch_dir},
    {"POST", "/filesystem.Filesystem/CreateWatcher", NEEDS_TOKEN, BY_ACCESS, create_watcher},
    {"POST", "/filesystem.Filesystem/GetWatcherEvents", NEEDS_TOKEN, BY_ACCESS, get_watcher_events},
    {"POST", "/filesystem.Filesystem/RemoveWatcher", NEEDS_TOKEN, BY_ACCESS, remove_watcher},
    {0},
};

const struct service e2b_filesystem_service = {routes, rpc_refuse};
