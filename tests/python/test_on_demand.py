"""Commands that find no server, and start one."""

import fcntl
import json
import os
import shutil
import signal
import struct
from contextlib import suppress

import pytest
from helpers import at_once
from mcp_calls import tool_result
from server import BUILD, SMALL_POOL
from waiting import wait_for

pytest_plugins = ["cli_fixtures"]

FLOCK = struct.Struct("hhqqi")


def holder(server):
    """The pid of the server that has the state directory, or None."""
    with suppress(FileNotFoundError), open(server.state / "lock") as lock:
        found = fcntl.fcntl(lock, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
        kind, *_, pid = FLOCK.unpack(found)
        return None if kind == fcntl.F_UNLCK else pid
    return None


def configure(server, **settings):
    (server.state / "hutch.yaml").write_text(json.dumps({"storage": SMALL_POOL, **settings}))


@pytest.fixture
def absent(make_server):
    """A state directory with no server. One that a command starts is stopped afterwards."""
    server = make_server(start=False)
    configure(server, on_demand={"idle_s": 1}, mcp={"idle_s": 1})
    yield server
    if pid := holder(server):
        with suppress(ProcessLookupError):  # It may be leaving by itself.
            os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not holder(server), "the server to stop")
    with server.log_file.open("ab") as log:
        log.writelines(path.read_bytes() for path in server.state.glob("server.log*"))


def ask(process, method, **params):
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        file=process.stdin,
        flush=True,
    )


def hear(process):
    return json.loads(process.stdout.readline())


def test_run_starts_a_server_that_leaves_once_it_is_empty(hutch, absent):
    out, err = hutch.run("run", "--state", absent.state, "sh", "-c", "sleep 2; echo hi")
    assert out == b"hi\n"
    assert b"started a server" in err
    wait_for(lambda: not holder(absent), "the server to leave")
    assert absent.records() == set()
    assert "no server" in hutch.fails("ls", "--state", absent.state)


def test_it_stays_while_a_sandbox_runs(hutch, absent):
    box = hutch.run("create", "--state", absent.state, "--timeout", "3s")[0].decode().strip()
    wait_for(lambda: not holder(absent), "the server to leave")
    assert box not in absent.records()


@pytest.mark.concurrent
def test_commands_that_race_share_one_server(hutch, absent):
    configure(absent)
    runs = at_once([lambda: hutch.run("run", "--state", absent.state, "echo", "hi")] * 4)
    assert [out for out, _ in runs] == [b"hi\n"] * 4
    assert sum(b"started a server" in err for _, err in runs) == 1


def test_mcp_finds_its_files_after_its_server_has_left(hutch, absent, tmp_path):
    (project := tmp_path / "project").mkdir()
    os.chown(project, 1234, 1234)
    process = hutch.start("mcp", "--state", absent.state, "--mount", ".", cwd=project, text=True)
    ask(
        process,
        "tools/call",
        name="sandbox_run",
        arguments={"code": "echo a > here; echo b > ~/kept"},
    )
    assert tool_result(hear(process)["result"])["success"]
    wait_for(lambda: not holder(absent), "the server to leave")

    ask(process, "tools/call", name="sandbox_run", arguments={"code": "cat here ~/kept"})
    assert tool_result(hear(process)["result"])["output"] == "a\nb\n"
    assert (project / "here").read_text() == "a\n"


def test_mcp_starts_a_server_after_an_upgrade_has_replaced_its_file(hutch, absent):
    def install():
        for program in BUILD.glob("hutch*"):
            (absent.directory / program.name).unlink(missing_ok=True)
            shutil.copy(program, absent.directory)

    install()
    process = hutch.start(
        "mcp", "--state", absent.state, executable=absent.directory / "hutch", text=True
    )
    ask(process, "tools/list")
    assert hear(process)["result"]["tools"]
    wait_for(lambda: not holder(absent), "the server to leave")

    install()
    ask(process, "tools/list")
    assert hear(process)["result"]["tools"]


def test_while_the_first_template_builds_only_calls_wait(hutch, absent):
    # To the warden, a layer whose lock another holds is one that is still being built.
    layers = absent.state / "layers"
    real = layers.resolve()
    layers.unlink()
    layers.mkdir(mode=0o700)
    lock = os.open(layers, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = hutch.start("mcp", "--state", absent.state, text=True)
        ask(process, "initialize", protocolVersion="2025-11-25", capabilities={})
        assert hear(process)["result"]["serverInfo"]["name"] == "hutch"
        ask(process, "tools/list")
        assert hear(process)["result"]["tools"]

        call = {"name": "sandbox_run", "arguments": {"code": "echo hi"}}
        ask(process, "tools/call", **call, _meta={"progressToken": 7})
        assert "base template" in hear(process)["params"]["message"]
        layers.rename(absent.directory / "stand-in")
        layers.symlink_to(real)
    finally:
        os.close(lock)
    while "result" not in (message := hear(process)):
        assert message["method"] == "notifications/progress"
    assert tool_result(message["result"])["output"] == "hi\n"


def test_a_server_that_cannot_start_says_why(hutch, absent):
    configure(absent, lisen="127.0.0.1:0")
    assert '"listen"' in hutch.fails("run", "--state", absent.state, "true")


def test_none_takes_the_place_of_one_that_had_other_settings(hutch, own):
    own.stop()
    assert "--config" in hutch.fails("run", "--state", own.state, "true")
    assert not holder(own)


def test_none_is_started_when_the_environment_names_one(hutch, absent):
    hutch.fails("run", "--state", absent.state, "true", env={"HUTCH_API_KEY": "e2b_00"})
    assert not (absent.state / "lock").exists()
