#include "sandbox/profiles/local.h"

#include "base/log.h"
#include "sandbox/mount.h"
#include "sandbox/profile.h"
#include "sandbox/profiles/native.h"

#define ONLY_TEMPLATE "base"

static const char *account;

static struct frame_writer begin(struct channel *call, enum warden_frame action, const char *id)
{
    struct frame_writer request = frame_begin(&call->out, WARDEN_LOCAL);
    frame_put_int(request, WARDEN_ACTION, action);
    frame_put_str(request, WARDEN_ID, id);
    return request;
}

static int ask(enum warden_frame action, const char *id, struct error *err)
{
    struct frame done;
    auto_channel struct channel call = CHANNEL(-1);
    begin(&call, action, id);
    return warden_call(&call, FRAME_DONE, &done, err);
}

static int stop(const char *id, struct error *err)
{
    return ask(WARDEN_STOP, id, err);
}

static int remove_sandbox(const char *id, struct error *err)
{
    return ask(WARDEN_REMOVE, id, err);
}

static int probe(struct error *err)
{
    return account ? 0
                   : error_set(err, ERROR_INVALID,
                               "it has no isolation, so it is off unless the operator sets "
                               "local.enabled and restarts the server");
}

static int apply_template(const char *name, struct sandbox_spec *spec, struct error *err)
{
    if (!text_equal(name, ONLY_TEMPLATE))
        return error_set(err, ERROR_INVALID,
                         "the profile local runs the host's own programs, and cannot use the "
                         "template \"%.100s\": leave the template out",
                         name);
    spec->template_name = ONLY_TEMPLATE;
    spec->layer = EMPTY_LAYER;
    spec->user = account;
    return 0;
}

static int check_spec(const struct sandbox_spec *spec, struct error *err)
{
    struct mount folder;
    if (json_array_size(spec->mounts) != 1 || !mounts_get(spec->mounts, 0, &folder))
        return error_set(err, ERROR_INVALID,
                         "the profile local needs exactly one folder of the host's to work in: "
                         "give --mount DIR, mount=DIR or \"hostMounts\"");
    if (json_object_get(spec->metadata, "hutch.disk_mb"))
        return error_set(err, ERROR_INVALID, "the profile local cannot limit a sandbox's disk");
    return profile_require(profile_find(spec->profile, err), folder.user ? 0 : FEATURE_USERS, err);
}

static int start(const struct sandbox_info *info, bool has_disk, struct capture *capture,
                 struct error *err)
{
    struct mount folder;
    struct frame sandbox;
    auto_channel struct channel call = CHANNEL(-1);
    mounts_get(info->spec.mounts, 0, &folder);
    frame_put_str(begin(&call, WARDEN_START, info->id), WARDEN_FOLDER, folder.folder);
    if (warden_call(&call, WARDEN_SANDBOX, &sandbox, err) < 0)
        return -1;
    int exit_fd = native_open_guest(&sandbox);
    return exit_fd < 0 ? error_system(err, "watching the new sandbox") : exit_fd;
}

struct sweep {
    survey_visitor *visit;
    const void *context;
};

/* Shown with no guest and no files, it is removed whether or not it has a row. */
static int disown(const struct trace *trace, const void *context, struct error *err)
{
    const struct sweep *sweep = context;
    fd_close(&(int){trace->exit_fd});
    log_warning("ending the local sandbox %s, since local.enabled is no longer set", trace->id);
    return sweep->visit(&(struct trace){trace->id, -1, .this_boot = trace->this_boot},
                        sweep->context, err);
}

static int survey(survey_visitor *visit, const void *context, struct error *err)
{
    auto_channel struct channel call = CHANNEL(-1);
    begin(&call, WARDEN_LIST, NULL);
    return account ? native_list(&call, visit, context, err)
                   : native_list(&call, disown, &(struct sweep){visit, context}, err);
}

static const struct profile local = {
    .name = "local",
    .label = "Local folder (no isolation)",
    .description = "No isolation: commands run on the server's host, with all that one account "
                   "there can reach. For trusted work only.",
    .features = FEATURE_STOP | FEATURE_FOLDERS,
    .needs_operator = true,
    .lacks_isolation = true,
    .probe = probe,
    .apply_template = apply_template,
    .check_spec = check_spec,
    .start = start,
    .connect = native_connect,
    .stop = stop,
    .remove = remove_sandbox,
    .survey = survey,
};

void local_add(const char *user)
{
    account = user;
    if (user)
        log_warning("the profile local is on, and has no isolation: the operator's key can run "
                    "anything on this host as the user %s",
                    user);
    profile_add(&local);
}
