#include "warden/subids.h"

#include <pwd.h>
#include <sys/prctl.h>

#include "warden/program.h"
#include "warden/warden.h"

#define USUAL_FIRST_ID 100000

static const char *const tables[] = {"/etc/subuid", "/etc/subgid"};

struct entry {
    char line[512];
    const char *owner;
    uint64_t first;
    uint64_t count;
};

static bool read_entry(FILE *table, struct entry *entry)
{
    while (table && fgets(entry->line, sizeof entry->line, table)) {
        char *rest = entry->line;
        entry->owner = strsep(&rest, ":");
        if (!rest)
            continue;
        entry->first = strtoull(rest, &rest, 0);
        entry->count = *rest == ':' ? strtoull(rest + 1, NULL, 0) : 0;
        return true;
    }
    return false;
}

bool subids_are_delegated(uid_t first_id)
{
    for (size_t i = 0; i < COUNT(tables); i++) {
        auto_file FILE *table = fopen(tables[i], "re");
        for (struct entry entry; read_entry(table, &entry);)
            if (entry.first < first_id + RANGE_SIZE && first_id < entry.first + entry.count)
                return true;
    }
    return false;
}

static const char *own_name(void)
{
    const struct passwd *account = getpwuid(geteuid());
    return account ? account->pw_name : NULL;
}

static int find_in(const char *path, id_t own, id_t *first, struct error *err)
{
    const char *name = own_name(), *number = SHORT_PATH("%u", geteuid());
    auto_file FILE *table = fopen(path, "re");
    for (struct entry entry; read_entry(table, &entry);) {
        if (((name && text_equal(entry.owner, name)) || text_equal(entry.owner, number)) &&
            entry.count >= RANGE_SIZE && entry.first < UINT32_MAX - RANGE_SIZE &&
            (own < entry.first || own >= entry.first + RANGE_SIZE)) {
            *first = (id_t)entry.first;
            return 0;
        }
    }
    return error_set(err, ERROR_UNSUPPORTED, "%s gives the user %s no range of %d subordinate ids",
                     path, name ? name : number, RANGE_SIZE);
}

int subids_find(struct subids *ids, struct error *err)
{
    return find_in(tables[0], geteuid(), &ids->first_user, err) < 0
               ? -1
               : find_in(tables[1], getegid(), &ids->first_group, err);
}

static int run_mapper(const char *program, pid_t process, id_t own, id_t first, struct error *err)
{
    const id_t numbers[] = {(id_t)process, 0, own, 1, ROOTLESS_FIRST_ID, first, RANGE_SIZE};
    struct short_path words[COUNT(numbers)];
    const char *argv[COUNT(numbers) + 2] = {program};
    for (size_t i = 0; i < COUNT(numbers); i++)
        argv[i + 1] = short_path(&words[i], "%u", numbers[i]);
    return program_run(argv, err);
}

int subids_grant(const struct subids *ids, pid_t process, struct error *err)
{
    return run_mapper("newuidmap", process, geteuid(), ids->first_user, err) < 0
               ? -1
               : run_mapper("newgidmap", process, getegid(), ids->first_group, err);
}

const char *subids_remedy(void)
{
    static char remedy[256];
    struct subids ids;
    struct error missing;
    if (subids_find(&ids, &missing) == 0)
        return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1
                   ? "start hutch without no_new_privs, under which newuidmap has no power"
                   : "install newuidmap and newgidmap, setuid root: `sudo apt-get install uidmap`";

    uid_t first = USUAL_FIRST_ID;
    while (first < INT32_MAX && subids_are_delegated(first))
        first += RANGE_SIZE;
    const char *range = SHORT_PATH("%u-%u", first, first + RANGE_SIZE - 1), *name = own_name();
    text_format(remedy, sizeof remedy, "run `sudo usermod --add-subuids %s --add-subgids %s %s`",
                range, range, name ? name : "USER");
    return remedy;
}
