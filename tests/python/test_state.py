"""The state directory, and the privileges of the processes that use it."""

import base64
import copy
import os
import pwd
import sqlite3
from contextlib import closing
from pathlib import Path

from helpers import create, new_key, output, refused_start, status_field


def spellings(secret):
    plain = secret.encode()
    return [plain, plain.hex().encode(), base64.b64encode(plain)[:-4]]


def test_no_secret_is_in_the_database_or_the_log(make_server):
    server = make_server()
    key = new_key(server, "a-name-in-plain")["key"]
    client = server.api.with_key(key).with_headers({"Idempotency-Key": "remembered"})
    sandbox_id, envd = create(client, envVars={"PASSWORD": "correct-horse-battery"})
    output(envd, "true")
    client.with_key(key + "-mistyped").get("/v2/sandboxes").expect(401)
    server.kill()

    files = [*server.state.glob("data/hutch.db*"), *server.state.glob("records/*"), server.log_file]
    stored = b"".join(path.read_bytes() for path in files)
    assert b"a-name-in-plain" in stored and sandbox_id.encode() in stored
    keys = [key, server.key, server.operator_key]
    for secret in [*keys, envd.headers["X-Access-Token"], "correct-horse-battery"]:
        assert not any(spelling in stored for spelling in spellings(secret)), secret
    assert not any(bytes.fromhex(key.removeprefix("e2b_")) in stored for key in keys)


def test_other_users_of_the_host_can_reach_nothing(server, sandbox):
    for name in ("data", "sockets", "records", "layers", "pool.img", "data/master.key"):
        assert (server.state / name).stat().st_mode & 0o007 == 0, name


def test_only_the_warden_keeps_root(server):
    account = pwd.getpwnam("hutch")
    threads = Path(f"/proc/{server.pid}/status").read_text().splitlines()
    assert "Uid:" + f"\t{account.pw_uid}" * 4 in threads
    assert "Gid:" + f"\t{account.pw_gid}" * 4 in threads
    assert int(status_field(server.pid, "CapPrm"), 16) == 0
    assert status_field(server.warden_pid, "Uid") == "0"


def test_the_host_sees_none_of_hutchs_mounts(server, sandbox):
    assert str(server.state) in Path(f"/proc/{server.warden_pid}/mountinfo").read_text()
    assert str(server.state) not in Path("/proc/self/mountinfo").read_text()


def test_a_second_server_on_the_same_state_is_refused_and_disturbs_nothing(server, envd):
    second = copy.copy(server)
    second.listen = "127.0.0.1:0"
    complaint = refused_start(second)
    assert str(server.state) in complaint and "another" in complaint
    assert (server.state / "data/url").read_text() == server.url + "\n"
    assert output(envd, "echo unharmed") == "unharmed"


def test_a_newer_schema_is_refused_and_its_sandboxes_are_left_alone(make_server):
    server = make_server()
    _, envd = create(server.api)
    server.stop()

    def shift_version(step):
        with closing(sqlite3.connect(server.state / "data/hutch.db")) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            assert version > 0
            database.execute(f"PRAGMA user_version = {version + step}")

    shift_version(+1)
    assert "newer" in refused_start(server)
    shift_version(-1)
    server.start()
    assert output(envd, "echo unharmed") == "unharmed"


def test_a_lost_master_key_is_refused_rather_than_replaced(make_server):
    server = make_server()
    _, envd = create(server.api)
    server.stop()
    master, elsewhere = server.state / "data/master.key", server.directory / "master.key"
    os.rename(master, elsewhere)
    assert "master.key" in refused_start(server)
    os.rename(elsewhere, master)
    server.start()
    assert output(envd, "echo unharmed") == "unharmed"


def test_a_damaged_database_is_refused_and_its_sandboxes_are_left_alone(make_server):
    server = make_server()
    sandbox_id, _ = create(server.api)
    server.stop()
    for path in server.state.glob("data/hutch.db*"):
        path.write_bytes(b"not a database" * 1000)
    assert "database" in refused_start(server)
    assert server.records() == {sandbox_id}
