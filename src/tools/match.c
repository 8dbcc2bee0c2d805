#include "tools/match.h"

#include "base/text.h"
#include "sandbox/mount.h"
#include "sandbox/profile.h"
#include "sandbox/snapshot.h"
#include "tools/roster.h"

bool match_template(const char *a, const char *b)
{
    size_t len = strcspn(a, ":");
    return len == strcspn(b, ":") && strncmp(a, b, len) == 0 &&
           text_equal(a[len] ? a + len + 1 : DEFAULT_TAG, b[len] ? b + len + 1 : DEFAULT_TAG);
}

static bool same_folders(const json_t *wanted, const json_t *mounted)
{
    struct mount a, b;
    for (size_t i = 0; mounts_get(wanted, i, &a); i++)
        if (!mounts_get(mounted, i, &b) || !b.folder || !text_equal(a.folder, b.folder) ||
            !text_equal(a.path, b.path) || a.read_only != b.read_only)
            return false;
    return json_array_size(wanted) == json_array_size(mounted);
}

/* One who only attaches need not know what is mounted. */
static bool find_difference(const struct selection *wanted, const struct sandbox_info *info,
                            struct buf *text)
{
    struct mount first;
    const char *template_name = json_string_value(roster_label(info, "template"));
    bool is_persistent = json_is_true(roster_label(info, "persistent"));
    if (wanted->template_name && !match_template(wanted->template_name, template_name))
        buf_printf(text, "another template (%s)", template_name);
    else if (wanted->profile ? !text_equal(wanted->profile, info->spec.profile)
                             : profile_lacks_isolation(info->spec.profile))
        buf_printf(text, "another profile (%s)", info->spec.profile);
    else if (wanted->says_persistent && wanted->is_persistent != is_persistent &&
             !json_is_true(roster_label(info, "timed")))
        buf_printf(text, "persistent=%s", is_persistent ? "true" : "false");
    else if ((!wanted->folders && wanted->create == CREATE_NEVER) ||
             same_folders(wanted->folders, info->spec.mounts))
        return false;
    else if (mounts_get(info->spec.mounts, 0, &first))
        buf_printf(text, "another mount (at %.100s%s)", first.path,
                   first.read_only ? ", read-only" : "");
    else
        buf_add_str(text, "no mount");
    return true;
}

int match_check(const struct selection *wanted, const struct sandbox_info *info, struct error *err)
{
    auto_buf struct buf difference = BUF(KIB);
    if (!find_difference(wanted, info, &difference))
        return 0;
    return error_set(err, ERROR_EXISTS,
                     "the key \"%.150s\" already names the sandbox %s, which has %s: use another "
                     "key, or remove that one with `hutch rm %s`, which stores nothing first",
                     wanted->key, info->id, buf_str(&difference), info->id);
}
