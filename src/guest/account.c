#include "guest/account.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "guest/path.h"
#include <fcntl.h>

#define MAX_GROUPS 256

static bool is_fixed;

static FILE *open_table(const char *path)
{
    auto_fd int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    FILE *table = fd < 0 ? NULL : fdopen(fd, "r");
    if (table)
        fd_take(&fd);
    return table;
}

static bool can_change_user(void)
{
    const uint32_t needed =
        CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID) | CAP_TO_MASK(CAP_CHOWN);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

    /* A user namespace that maps one id grants the capabilities, but refuses setgroups. */
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & needed) == needed &&
           setgroups(0, NULL) == 0;
}

void account_settle(void)
{
    is_fixed = !can_change_user();
}

bool account_is_fixed(void)
{
    return is_fixed;
}

/* It need not be in the table: a container may run as any number. */
static void find_own(struct account *account)
{
    *account = (struct account){.uid = geteuid(), .gid = getegid(), .home = "/"};
    text_format(account->name, sizeof account->name, "%s", account_user_name(account->uid).text);

    const char *home = getenv("HOME");
    auto_file FILE *table = home ? NULL : open_table("/etc/passwd");
    for (const struct passwd *entry; table && !home && (entry = fgetpwent(table));)
        if (entry->pw_uid == account->uid)
            home = entry->pw_dir;
    if (home && home[0] == '/')
        text_format(account->home, sizeof account->home, "%s", home);
}

int account_find(const char *name, struct account *account, struct error *err)
{
    if (is_fixed) {
        find_own(account);
        return 0;
    }
    if (!name || !text_format(account->name, sizeof account->name, "%s", name))
        return error_set(err, ERROR_UNKNOWN_USER, "invalid username");

    auto_file FILE *table = open_table("/etc/passwd");
    for (const struct passwd *entry; table && (entry = fgetpwent(table));) {
        if (text_equal(entry->pw_name, name)) {
            account->uid = entry->pw_uid;
            account->gid = entry->pw_gid;
            text_format(account->home, sizeof account->home, "%s",
                        entry->pw_dir[0] == '/' ? entry->pw_dir : "/");
            return 0;
        }
    }

    /* Root can always get in, to mend a broken table. */
    if (!text_equal(name, "root"))
        return error_set(err, ERROR_UNKNOWN_USER, "invalid username: '%s'", name);
    *account = (struct account){.name = "root", .home = "/root"};
    return 0;
}

static int find_group(const char *name, gid_t *gid, struct error *err)
{
    int64_t number;
    if (text_to_int(name, 0, UINT16_MAX, &number)) {
        *gid = (gid_t)number;
        return 0;
    }
    auto_file FILE *table = open_table("/etc/group");
    for (const struct group *entry; table && (entry = fgetgrent(table));) {
        if (text_equal(entry->gr_name, name)) {
            *gid = entry->gr_gid;
            return 0;
        }
    }
    return error_set(err, ERROR_INVALID, "there is no group '%s'", name);
}

int account_find_owner(const char *owner, struct account *account, struct error *err)
{
    if (is_fixed)
        return account_find(owner, account, err);

    char user[2 * sizeof account->name], *group = user;
    text_format(user, sizeof user, "%s", owner);
    strsep(&group, ":");

    int64_t number;
    if (text_to_int(user, 0, UINT16_MAX, &number))
        account->uid = account->gid = (id_t)number;
    else if (account_find(user, account, err) < 0)
        return -1;
    return group && *group ? find_group(group, &account->gid, err) : 0;
}

int account_become(const struct account *account, struct error *err)
{
    if (is_fixed)
        return 0;

    gid_t groups[MAX_GROUPS] = {account->gid};
    size_t count = 1;
    auto_file FILE *table = open_table("/etc/group");
    for (const struct group *entry; table && (entry = fgetgrent(table));)
        for (char **member = entry->gr_mem; *member && count < COUNT(groups); member++)
            if (text_equal(*member, account->name))
                groups[count++] = entry->gr_gid;

    if (setgroups(count, groups) < 0 || setgid(account->gid) < 0 || setuid(account->uid) < 0)
        return error_system(err, "becoming the user %s", account->name);
    return 0;
}

/* A listing asks for the same few names again and again. */
struct name_cache {
    struct cached_name {
        id_t id;
        struct account_name name;
    } entries[7];
};

static struct account_name name_of(id_t id, const char *path, struct name_cache *cache)
{
    struct cached_name *cached = &cache->entries[id % COUNT(cache->entries)];
    if (cached->id == id && cached->name.text[0])
        return cached->name;

    cached->id = id;
    text_format(cached->name.text, sizeof cached->name.text, "%u", id);

    /* Both tables have a name first and its number third. */
    auto_file FILE *table = open_table(path);
    auto_free char *line = NULL;
    for (size_t size = 0; table && getline(&line, &size, table) > 0;) {
        char *rest = line;
        const char *name = strsep(&rest, ":");
        strsep(&rest, ":");
        if (rest && text_equal(strsep(&rest, ":"), cached->name.text)) {
            text_format(cached->name.text, sizeof cached->name.text, "%s", name);
            break;
        }
    }
    return cached->name;
}

struct account_name account_user_name(uid_t uid)
{
    static struct name_cache cache;
    return name_of(uid, "/etc/passwd", &cache);
}

struct account_name account_group_name(gid_t gid)
{
    static struct name_cache cache;
    return name_of(gid, "/etc/group", &cache);
}
