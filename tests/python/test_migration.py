"""A state directory from before the newest schema."""

import sqlite3
from contextlib import closing

from helpers import create, fork, listed_ids, log_of, new_key, output, pause, resume

# Each table of schema 1, with its columns.
FIRST_SCHEMA = {
    "tenants": """
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,
        created_ms INTEGER NOT NULL""",
    "keys": """
        id TEXT PRIMARY KEY, hash TEXT NOT NULL, name TEXT NOT NULL,
        tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE, operator INTEGER NOT NULL,
        built_in INTEGER NOT NULL, created_ms INTEGER NOT NULL, expires_ms INTEGER NOT NULL""",
    "sandboxes": """
        id TEXT PRIMARY KEY, tenant INTEGER NOT NULL REFERENCES tenants, state TEXT NOT NULL,
        started_ms INTEGER NOT NULL, deadline_ms INTEGER NOT NULL, settings TEXT NOT NULL,
        secrets BLOB NOT NULL""",
    "attempts": """
        tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE, key TEXT NOT NULL,
        request_hash TEXT NOT NULL, reply BLOB, started_ms INTEGER NOT NULL,
        server_run TEXT NOT NULL, PRIMARY KEY (tenant, key)""",
}
LATER_SETTINGS = "'$.lifetime_s', '$.at_deadline', '$.wakes_on_traffic', '$.private_traffic'"


def rewrite_in_first_schema(server):
    """Replaces the database with one of schema 1 that holds the same tenants, keys and so on."""
    current, older = server.state / "data/hutch.db", server.directory / "older.db"
    with closing(sqlite3.connect(older, isolation_level=None)) as database:
        database.execute("ATTACH ? AS current", [str(current)])
        for table, definition in FIRST_SCHEMA.items():
            database.execute(f"CREATE TABLE {table} ({definition}) STRICT")
            columns = [row[1] for row in database.execute(f"PRAGMA main.table_info({table})")]
            rows = f"SELECT {', '.join(columns)} FROM current.{table}"
            database.execute(f"INSERT INTO main.{table} {rows}")
        database.execute(f"UPDATE sandboxes SET settings = json_remove(settings, {LATER_SETTINGS})")
        database.execute("PRAGMA user_version = 1")
    for log in server.state.glob("data/hutch.db-*"):
        log.unlink()
    current.write_bytes(older.read_bytes())


def test_the_first_schema_is_migrated_with_its_keys_and_sandboxes(own):
    api = own.api.with_key(new_key(own, "early", ttl_seconds=900)["key"])
    sandbox_id, envd = create(api, envVars={"SECRET": "kept"})
    first_keys, keys = (own.key, own.operator_key), own.operator.get("/v1/keys").expect(200)
    detail = api.get(f"/sandboxes/{sandbox_id}").expect(200)
    own.stop()
    rewrite_in_first_schema(own)

    own.start()
    assert log_of(api, sandbox_id) == []
    assert (own.key, own.operator_key) == first_keys
    assert own.operator.get("/v1/keys").expect(200) == keys
    assert api.get(f"/sandboxes/{sandbox_id}").expect(200) == detail
    assert listed_ids(own.api) == []

    output(envd, "echo $SECRET > note")
    pause(api, sandbox_id, "filesystem")
    own.restart()
    resume(api, sandbox_id)
    assert output(fork(api, sandbox_id)[0][1], "cat note") == "kept"
