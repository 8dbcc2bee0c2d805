/* The schema's version is the number of migrations that have run. Once a migration has been
 * released it never changes: append another. Times are milliseconds since the Unix epoch. */
#include <inttypes.h>

#include "base/text.h"
#include "store/remotes.h"
#include "store/seal.h"
#include "store/sql.h"

static const char *const migrations[] = {
    "CREATE TABLE tenants ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  name TEXT NOT NULL UNIQUE,"
    "  created_ms INTEGER NOT NULL"
    ") STRICT;"
    "CREATE TABLE keys ("
    "  id TEXT PRIMARY KEY,"
    "  hash TEXT NOT NULL,"
    "  name TEXT NOT NULL,"
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  operator INTEGER NOT NULL,"
    "  built_in INTEGER NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  expires_ms INTEGER NOT NULL"
    ") STRICT;"
    "CREATE TABLE sandboxes ("
    "  id TEXT PRIMARY KEY,"
    "  tenant INTEGER NOT NULL REFERENCES tenants,"
    "  state TEXT NOT NULL,"
    "  started_ms INTEGER NOT NULL,"
    "  deadline_ms INTEGER NOT NULL,"
    "  settings TEXT NOT NULL,"
    "  secrets BLOB NOT NULL"
    ") STRICT;"
    "CREATE TABLE attempts ("
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  key TEXT NOT NULL,"
    "  request_hash TEXT NOT NULL,"
    "  reply BLOB,"
    "  started_ms INTEGER NOT NULL,"
    "  server_run TEXT NOT NULL,"
    "  PRIMARY KEY (tenant, key)"
    ") STRICT, WITHOUT ROWID;"
    "CREATE INDEX attempts_by_age ON attempts (started_ms);",

    "ALTER TABLE sandboxes ADD COLUMN paused_ms INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE sandboxes ADD COLUMN retention_s INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tenants ADD COLUMN blocked INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE pairs ("
    "  access_key TEXT PRIMARY KEY,"
    "  secret_key BLOB NOT NULL,"
    "  name TEXT NOT NULL UNIQUE,"
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  created_ms INTEGER NOT NULL"
    ") STRICT;"
    "ALTER TABLE keys ADD COLUMN pair TEXT REFERENCES pairs ON DELETE CASCADE;"
    "CREATE INDEX keys_by_pair ON keys (pair);"
    "CREATE TABLE snapshots ("
    "  number INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  id TEXT NOT NULL UNIQUE,"
    "  tenant INTEGER NOT NULL REFERENCES tenants,"
    "  name TEXT,"
    "  sandbox TEXT NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  settings TEXT NOT NULL,"
    "  secrets BLOB NOT NULL,"
    "  UNIQUE (tenant, name)"
    ") STRICT;"
    "CREATE TABLE endings ("
    "  id TEXT PRIMARY KEY,"
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  started_ms INTEGER NOT NULL,"
    "  ended_ms INTEGER NOT NULL,"
    "  reason TEXT NOT NULL,"
    "  settings TEXT NOT NULL"
    ") STRICT;"
    "CREATE INDEX endings_by_tenant ON endings (tenant, ended_ms);"
    "CREATE TABLE events ("
    "  sandbox TEXT NOT NULL,"
    "  number INTEGER NOT NULL,"
    "  at_ms INTEGER NOT NULL,"
    "  is_warning INTEGER NOT NULL,"
    "  message BLOB NOT NULL,"
    "  PRIMARY KEY (sandbox, number)"
    ") STRICT, WITHOUT ROWID;"
    "CREATE TRIGGER events_go_with_ending AFTER DELETE ON endings"
    "  BEGIN DELETE FROM events WHERE sandbox = old.id; END;",

    "CREATE TABLE secrets ("
    "  number INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  id TEXT NOT NULL UNIQUE,"
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  name TEXT NOT NULL,"
    "  handle TEXT NOT NULL,"
    "  metadata TEXT NOT NULL,"
    "  value BLOB NOT NULL,"
    "  version INTEGER NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  updated_ms INTEGER NOT NULL,"
    "  UNIQUE (tenant, name),"
    "  UNIQUE (tenant, handle)"
    ") STRICT;"

    "CREATE TABLE own_secrets ("
    "  name TEXT PRIMARY KEY,"
    "  value BLOB NOT NULL"
    ") STRICT;"

    "CREATE TABLE volumes ("
    "  id TEXT PRIMARY KEY,"
    "  tenant INTEGER NOT NULL REFERENCES tenants,"
    "  name TEXT NOT NULL,"
    "  token BLOB NOT NULL,"
    "  size_mb INTEGER NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  UNIQUE (tenant, name)"
    ") STRICT;"

    "CREATE TABLE images ("
    "  id TEXT PRIMARY KEY,"
    "  tenant INTEGER NOT NULL REFERENCES tenants,"
    "  size_mb INTEGER NOT NULL,"
    "  cache_key TEXT,"
    "  template TEXT," /* that used it last */
    "  config BLOB NOT NULL,"
    "  used_ms INTEGER NOT NULL,"
    "  UNIQUE (tenant, cache_key)"
    ") STRICT;"

    "CREATE TABLE templates ("
    "  number INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  id TEXT NOT NULL UNIQUE,"
    "  tenant INTEGER NOT NULL REFERENCES tenants,"
    "  name TEXT NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  build_count INTEGER NOT NULL DEFAULT 0,"
    "  spawn_count INTEGER NOT NULL DEFAULT 0,"
    "  spawned_ms INTEGER NOT NULL DEFAULT 0,"
    "  UNIQUE (tenant, name)"
    ") STRICT;"

    "CREATE TABLE builds ("
    "  number INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  id TEXT NOT NULL UNIQUE,"
    "  template TEXT NOT NULL REFERENCES templates (id) ON DELETE CASCADE,"
    "  status TEXT NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  updated_ms INTEGER NOT NULL,"
    "  settings TEXT NOT NULL,"
    "  image TEXT REFERENCES images ON DELETE SET NULL"
    ") STRICT;"

    "CREATE INDEX builds_by_template ON builds (template);"

    "CREATE TABLE tags ("
    "  template TEXT NOT NULL REFERENCES templates (id) ON DELETE CASCADE,"
    "  tag TEXT NOT NULL,"
    "  build TEXT NOT NULL REFERENCES builds (id) ON DELETE CASCADE,"
    "  created_ms INTEGER NOT NULL,"
    "  PRIMARY KEY (template, tag)"
    ") STRICT;"

    "CREATE INDEX tags_by_build ON tags (build);"

    "CREATE TABLE build_lines ("
    "  build TEXT NOT NULL REFERENCES builds (id) ON DELETE CASCADE,"
    "  number INTEGER NOT NULL,"
    "  at_ms INTEGER NOT NULL,"
    "  level TEXT NOT NULL,"
    "  step TEXT NOT NULL,"
    "  message BLOB NOT NULL,"
    "  PRIMARY KEY (build, number)"
    ") STRICT, WITHOUT ROWID;",

    /* A blob outlasts its tenant until its object has been removed. Each version of an artifact
     * counts for a little, so that empty ones are not free. */
    "ALTER TABLE tenants ADD COLUMN stored_bytes INTEGER NOT NULL DEFAULT 0;"

    "CREATE TABLE blobs ("
    "  object TEXT PRIMARY KEY,"
    "  is_remote INTEGER NOT NULL,"
    "  tenant INTEGER NOT NULL,"
    "  digest TEXT,"
    "  size INTEGER NOT NULL,"
    "  used_ms INTEGER NOT NULL,"
    "  UNIQUE (tenant, digest)"
    ") STRICT;"
    "CREATE INDEX blobs_by_size ON blobs (tenant, size);"
    "CREATE INDEX blobs_to_remove ON blobs (is_remote) WHERE used_ms = 0;"
    "CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN"
    "  UPDATE tenants SET stored_bytes = stored_bytes + new.size WHERE id = new.tenant; END;"
    "CREATE TRIGGER blob_resized AFTER UPDATE OF size ON blobs BEGIN"
    "  UPDATE tenants SET stored_bytes = stored_bytes + new.size - old.size WHERE id = new.tenant; "
    "END;"

    "CREATE TABLE artifacts ("
    "  version INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  key TEXT NOT NULL,"
    "  path TEXT NOT NULL,"
    "  mode INTEGER NOT NULL,"
    "  digest TEXT,"
    "  size INTEGER NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  ended_ms INTEGER NOT NULL DEFAULT 0,"
    "  cost INTEGER NOT NULL,"
    "  FOREIGN KEY (tenant, digest) REFERENCES blobs (tenant, digest)"
    ") STRICT;"
    "CREATE UNIQUE INDEX artifacts_present ON artifacts (tenant, key, path) WHERE ended_ms = 0;"
    "CREATE INDEX artifacts_by_key ON artifacts (tenant, key);"
    "CREATE INDEX artifacts_by_path ON artifacts (tenant, key, path);"
    "CREATE INDEX artifacts_by_digest ON artifacts (tenant, digest);"
    "CREATE INDEX artifacts_by_end ON artifacts (ended_ms) WHERE ended_ms > 0;"
    "CREATE TRIGGER artifact_added AFTER INSERT ON artifacts BEGIN"
    "  UPDATE tenants SET stored_bytes = stored_bytes + new.cost WHERE id = new.tenant; END;"
    "CREATE TRIGGER artifact_removed AFTER DELETE ON artifacts BEGIN"
    "  UPDATE tenants SET stored_bytes = stored_bytes - old.cost WHERE id = old.tenant; END;"

    "CREATE TABLE skills ("
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  name TEXT NOT NULL,"
    "  cid TEXT NOT NULL,"
    "  description TEXT NOT NULL,"
    "  digest TEXT NOT NULL,"
    "  size INTEGER NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  PRIMARY KEY (tenant, name),"
    "  FOREIGN KEY (tenant, digest) REFERENCES blobs (tenant, digest)"
    ") STRICT;"
    "CREATE INDEX skills_by_digest ON skills (tenant, digest);"

    "CREATE TABLE notes ("
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,"
    "  kind INTEGER NOT NULL,"
    "  name TEXT NOT NULL,"
    "  value BLOB NOT NULL,"
    "  PRIMARY KEY (sandbox, kind, name)"
    ") STRICT, WITHOUT ROWID;"

    "CREATE TABLE bindings ("
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  key TEXT NOT NULL,"
    "  sandbox TEXT NOT NULL,"
    "  PRIMARY KEY (tenant, key)"
    ") STRICT, WITHOUT ROWID;"
    "CREATE INDEX bindings_by_sandbox ON bindings (sandbox);"
    "CREATE TRIGGER bindings_go_with_ending AFTER DELETE ON endings"
    "  BEGIN DELETE FROM bindings WHERE sandbox = old.id; END;"

    "CREATE TABLE apps ("
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  name TEXT NOT NULL,"
    "  size INTEGER NOT NULL,"
    "  footprint INTEGER NOT NULL,"
    "  app TEXT NOT NULL,"
    "  source TEXT NOT NULL,"
    "  PRIMARY KEY (tenant, name)"
    ") STRICT;"

    "CREATE TABLE actions ("
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  number INTEGER NOT NULL,"
    "  id TEXT NOT NULL,"
    "  parent TEXT,"
    "  tool TEXT NOT NULL,"
    "  at_ms INTEGER NOT NULL,"
    "  outcome TEXT NOT NULL,"
    "  duration_ms INTEGER NOT NULL,"
    "  PRIMARY KEY (tenant, number)"
    ") STRICT, WITHOUT ROWID;"
    "CREATE INDEX actions_running ON actions (outcome) WHERE outcome = 'running';"
    "CREATE TRIGGER action_added AFTER INSERT ON actions BEGIN"
    "  DELETE FROM actions WHERE tenant = new.tenant AND number <= new.number - 10000; END;"

    "CREATE TABLE left_values ("
    "  tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "  id TEXT NOT NULL,"
    "  expires_ms INTEGER NOT NULL,"
    "  value BLOB NOT NULL,"
    "  PRIMARY KEY (tenant, id)"
    ") STRICT;"

    "CREATE TABLE remotes (sandbox TEXT PRIMARY KEY, link BLOB NOT NULL) STRICT;"

    "ALTER TABLE keys ADD COLUMN kind TEXT NOT NULL DEFAULT 'user';"
    "ALTER TABLE keys ADD COLUMN holds INTEGER NOT NULL DEFAULT 3;"
    "ALTER TABLE keys ADD COLUMN profiles TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE keys ADD COLUMN templates TEXT NOT NULL DEFAULT '';"

    "CREATE TABLE grants ("
    "  id TEXT PRIMARY KEY,"
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,"
    "  grantor TEXT NOT NULL REFERENCES keys ON DELETE CASCADE,"
    "  grantee TEXT REFERENCES keys ON DELETE CASCADE,"
    "  kind TEXT,"
    "  created_ms INTEGER NOT NULL,"
    "  expires_ms INTEGER NOT NULL"
    ") STRICT;"
    "CREATE INDEX grants_by_sandbox ON grants (sandbox);"

    "CREATE TABLE passes ("
    "  id TEXT PRIMARY KEY,"
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,"
    "  key TEXT NOT NULL REFERENCES keys ON DELETE CASCADE,"
    "  UNIQUE (sandbox, key)"
    ") STRICT;"

    "CREATE TABLE upstreams (id INTEGER PRIMARY KEY CHECK (id = 1), list BLOB NOT NULL) STRICT;",
};

static int read_version(int64_t *version, struct error *err)
{
    auto_rows struct rows rows = sql_query("PRAGMA user_version", "");
    if (sql_step(&rows, err) < 0)
        return -1;
    *version = sql_int(&rows, 0);
    return 0;
}

static int migrate(void *from, struct error *err)
{
    for (size_t i = (size_t) * (int64_t *)from; i < COUNT(migrations); i++)
        if (sql_script(migrations[i], err) < 0)
            return error_wrap(err, "migrating to schema %zu", i + 1);

    char stamp[40];
    text_format(stamp, sizeof stamp, "PRAGMA user_version = %zu", COUNT(migrations));
    return sql_script(stamp, err);
}

/* The first read makes the index that readers share, in a file. With no room for that it is kept in
 * memory, and other programs cannot read the database until the next start. */
static int read_first(const char *path, int64_t *version, struct error *err)
{
    if (sql_connect(path, err) < 0)
        return -1;
    if (read_version(version, err) == 0)
        return 0;
    if (err->kind != ERROR_NO_SPACE || sql_connect(path, err) < 0 ||
        sql_script("PRAGMA locking_mode = EXCLUSIVE", err) < 0)
        return -1;
    return read_version(version, err);
}

int64_t store_schema_version(void)
{
    return COUNT(migrations);
}

int store_open_file(const char *path, struct error *err)
{
    int64_t version;
    if (read_first(path, &version, err) < 0)
        return -1;
    if (version < 0 || version > (int64_t)COUNT(migrations))
        return error_set(err, ERROR_UNSUPPORTED,
                         "the state directory was written by a newer hutch (its schema is %" PRId64
                         ", and this one knows up to %zu): upgrade hutch, or use another directory",
                         version, COUNT(migrations));

    if (seal_load_key(version == 0, err) < 0 ||
        sql_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = "
                   "ON; PRAGMA secure_delete = ON",
                   err) < 0)
        return -1;
    return version == COUNT(migrations) ? 0 : sql_durably(migrate, &version, err);
}

int store_open(struct error *err)
{
    return store_load_identity(err) < 0 ? -1 : store_open_file(STORE_DATABASE, err);
}
