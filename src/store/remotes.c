#include "store/remotes.h"

#include "base/file.h"
#include "store/seal.h"

struct entry {
    const char *sandbox;
    struct buf sealed;
};

static struct buf identity = {.limit = KIB};

struct store_signature store_remote_owner(void)
{
    return store_sign("e2b owner", buf_str(&identity));
}

int store_load_identity(struct error *err)
{
    bool failed = file_read(AT_FDCWD, STORE_IDENTITY, &identity, err) < 0;
    return failed && err->kind != ERROR_NOT_FOUND ? -1 : 0;
}

static int set(void *argument, struct error *err)
{
    const struct entry *entry = argument;
    return sql_run(err, "INSERT OR REPLACE INTO remotes (sandbox, link) VALUES (?, ?)", "tx",
                   entry->sandbox, &entry->sealed);
}

int store_set_remote(const char *sandbox, const char *link, struct error *err)
{
    struct entry entry = {sandbox, BUF(SEALED_MAX)};
    int result = seal(link, sandbox, &entry.sealed, err) < 0 ? -1 : sql_durably(set, &entry, err);
    buf_free(&entry.sealed);
    return result;
}

int store_get_remote(const char *sandbox, struct buf *link, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT link FROM remotes WHERE sandbox = ?", "t", sandbox);
    int found = sql_step(&rows, err);
    return found > 0 && unseal_column(&rows, 0, sandbox, link, err) < 0 ? -1 : found;
}

int store_forget_remote(const char *sandbox, struct error *err)
{
    return sql_run(err, "DELETE FROM remotes WHERE sandbox = ?", "t", sandbox);
}

int store_prune_remotes(struct error *err)
{
    return sql_run(err, "DELETE FROM remotes WHERE sandbox NOT IN (SELECT id FROM sandboxes)", "");
}
