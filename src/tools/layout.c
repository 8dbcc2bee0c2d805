#include "tools/layout.h"

#include "base/text.h"
#include "sandbox/mount.h"
#include "sandbox/process.h"
#include "sandbox/profile.h"
#include "tools/workspace.h"
#include "wire/warden.h"

#define FURNISH_TIMEOUT_MS 30000

const char *workspace_directory(const struct sandbox *box)
{
    const struct sandbox_spec *spec = &sandbox_info(box)->spec;
    return mounts_have_folder(spec->mounts) ? spec->workdir : WORKSPACE_DATA;
}

struct scratch workspace_scratch(const struct sandbox *box)
{
    const struct sandbox_info *info = sandbox_info(box);
    struct scratch scratch = {"/tmp/hutch"};
    if (profile_lacks_isolation(info->spec.profile))
        text_format(scratch.path, sizeof scratch.path, LOCAL_SCRATCH "%s", info->id);
    return scratch;
}

int workspace_furnish(struct sandbox *box, struct error *err)
{
    static const char script[] =
        "mkdir -p " WORKSPACE_DATA " && cd " WORKSPACE_DATA " && "
        "{ [ -e output ] || [ -L output ] || mkdir output; } && chown -h \"$0\" . output && "
        "{ [ -e /workspace/output ] || ln -sfn data/output /workspace/output; }";
    const struct sandbox_spec *spec = &sandbox_info(box)->spec;
    if (mounts_have_folder(spec->mounts))
        return 0;

    struct process_end end;
    json_auto_t *args = json_pack(
        "[sso]", "-c", script, json_sprintf("%jd:%jd", (intmax_t)spec->uid, (intmax_t)spec->gid));
    const struct process_spec shell = {
        .program = "/bin/sh", .args = args, .cwd = "/", .is_quiet = true};
    auto_operation struct operation op = OPERATION(box, "root", WAIT_MS(FURNISH_TIMEOUT_MS));
    if (process_run(&op, &shell, NULL, &end, err) < 0 || process_check_end(&end, err) < 0)
        return error_wrap(err, "making " WORKSPACE_DATA);
    return 0;
}
