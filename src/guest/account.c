#include "guest/account.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "guest/path.h"

#define MAX_GROUPS 256

static bool is_fixed;

/* The fields of /etc/passwd and /etc/group. */
enum {
    NAME,
    NUMBER = 2,
    USER_GROUP,
    MEMBERS = USER_GROUP,
    USER_HOME = 5,
    FIELD_COUNT,
};

/* libc's readers of these make a system call for each line, which every command would pay for. */
struct table {
    FILE *file;
    char *line;
    size_t size;
    char *fields[FIELD_COUNT]; /* those that the row lacks are empty */
    id_t number;
};

static struct table table_open(const char *path)
{
    auto_fd int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (file)
        fd_take(&fd);
    return (struct table){.file = file};
}

static void table_close(struct table *table)
{
    if (table->file)
        fclose(table->file);
    free(table->line);
}

#define auto_table AUTO(table_close)

static bool read_id(const char *text, id_t *id)
{
    int64_t number;
    if (!text_to_int(text, 0, UINT32_MAX - 1, &number))
        return false;
    *id = (id_t)number;
    return true;
}

/* Passes over comments, and rows that have no number. */
static bool table_next(struct table *table)
{
    while (table->file && getline(&table->line, &table->size, table->file) > 0) {
        char *rest = table->line + strspn(table->line, " \t"), *end = strchrnul(rest, '\n');
        *end = '\0';
        for (size_t i = 0; i < FIELD_COUNT; i++)
            table->fields[i] = rest ? strsep(&rest, ":") : end;
        if (*table->fields[NAME] != '#' && read_id(table->fields[NUMBER], &table->number))
            return true;
    }
    return false;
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
    auto_table struct table users = table_open("/etc/passwd");
    while (!home && table_next(&users))
        if (users.number == account->uid)
            home = users.fields[USER_HOME];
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

    auto_table struct table users = table_open("/etc/passwd");
    while (table_next(&users)) {
        if (text_equal(users.fields[NAME], name) &&
            read_id(users.fields[USER_GROUP], &account->gid)) {
            const char *home = users.fields[USER_HOME];
            account->uid = users.number;
            text_format(account->home, sizeof account->home, "%s", *home == '/' ? home : "/");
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
    auto_table struct table groups = table_open("/etc/group");
    while (table_next(&groups)) {
        if (text_equal(groups.fields[NAME], name)) {
            *gid = groups.number;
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
    auto_table struct table table = table_open("/etc/group");
    while (table_next(&table))
        for (char *member;
             count < COUNT(groups) && (member = strsep(&table.fields[MEMBERS], ", \t"));)
            if (text_equal(member, account->name))
                groups[count++] = table.number;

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

    auto_table struct table table = table_open(path);
    while (table_next(&table)) {
        if (table.number == id) {
            text_format(cached->name.text, sizeof cached->name.text, "%s", table.fields[NAME]);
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
