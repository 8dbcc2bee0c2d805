#include "cli/reach.h"

#include "base/text.h"
#include "cli/dial.h"
#include "client/call.h"

/* Takes `item`, which is NULL after a failure. */
static int append(json_t *object, const char *list, json_t *item, struct error *err)
{
    if (!item)
        return -1;
    if (!json_object_get(object, list))
        json_object_set_new(object, list, json_array());
    return json_array_append_new(json_object_get(object, list), item) < 0 ? error_no_memory(err)
                                                                          : 0;
}

/* Elsewhere, the same path would name some other folder. */
static int check_server_is_here(const struct args *args, struct error *err)
{
    struct credentials used, own;
    const char *state = dial_state_directory(args);
    if (!credentials_any_in_environment())
        return 0;
    if (credentials_find(state, &used, err) < 0)
        return -1;
    if (used.server.local || (credentials_read(state, false, &own, err) == 0 &&
                              text_equal(own.server.url, used.server.url)))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "--mount needs a server on this machine, and this one is at %s: use `hutch "
                     "cp` or --volume instead",
                     used.server.host);
}

/* It is read from the end, since DIR may have colons of its own. */
static json_t *read_folder(const char *text, bool as_root, struct error *err)
{
    auto_free char *dir = strdup(text);
    if (!dir) {
        error_no_memory(err);
        return NULL;
    }
    char *colon = strrchr(dir, ':');
    bool read_only = colon && text_equal(colon, ":ro");
    if (read_only || (colon && text_equal(colon, ":rw"))) {
        *colon = '\0';
        colon = strrchr(dir, ':');
    }
    const char *path = colon && colon[1] == '/' ? colon + 1 : NULL;
    if (path)
        *colon = '\0';

    auto_free char *source = realpath(dir, NULL);
    if (!source) {
        error_fill_errno(err, ERROR_INVALID, "--mount takes DIR[:/PATH][:ro]; finding '%s'", dir);
        return NULL;
    }
    return call_pack(err, "{s:s, s:s*, s:b, s:b}", "source", source, "path", path, "readOnly",
                     read_only, "asRoot", as_root);
}

static json_t *read_volume(const char *text, struct error *err)
{
    const char *colon = strchr(text, ':');
    /* A volume is always writable, and ":ro" must not pass for a part of the path. */
    if (colon && colon > text && colon[1] == '/' && !strchr(colon + 1, ':'))
        return call_pack(err, "{s:s%, s:s}", "name", text, (size_t)(colon - text), "path",
                         colon + 1);
    error_fill(err, ERROR_INVALID, "--volume takes NAME:/PATH, not '%s'", text);
    return NULL;
}

static int read_network(const char *text, json_t *members, struct error *err)
{
    if (!text || text_equal(text, "all"))
        return 0;
    if (text_equal(text, "none"))
        return json_object_set_new(members, "allow_internet_access", json_false()) < 0
                   ? error_no_memory(err)
                   : 0;

    auto_free char *hosts = strdup(text);
    if (!hosts || json_object_set_new(members, "network", json_object()) < 0)
        return error_no_memory(err);
    json_t *network = json_object_get(members, "network");
    for (char *rest = hosts, *host; (host = strsep(&rest, ","));) {
        if (!*host || text_equal(host, "none") || text_equal(host, "all"))
            return error_set(err, ERROR_INVALID, "--net takes none, all or HOST,..., not '%s'",
                             text);
        if (append(network, "allowOut", call_pack(err, "s", host), err) < 0)
            return -1;
    }
    return 0;
}

json_t *reach_read(const struct args *args, struct error *err)
{
    json_auto_t *members = call_pack(err, "{}");
    if (!members || (args_item(args, "mount", 0) && check_server_is_here(args, err) < 0))
        return NULL;

    const char *text, *user = args_text(args, "user");
    bool as_root = user && text_equal(user, "root");
    for (size_t i = 0; (text = args_item(args, "mount", i)); i++)
        if (append(members, "hostMounts", read_folder(text, as_root, err), err) < 0)
            return NULL;
    for (size_t i = 0; (text = args_item(args, "volume", i)); i++)
        if (append(members, "volumeMounts", read_volume(text, err), err) < 0)
            return NULL;
    return read_network(args_text(args, "net"), members, err) < 0 ? NULL : TAKE(members);
}
