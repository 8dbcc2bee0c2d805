"""`hutch pair`, `hutch tenant` and `hutch template`."""

import fcntl
import json
import os
import re
from contextlib import contextmanager

import pytest
from helpers import new_key

pytest_plugins = ["cli_fixtures"]

INTERPRETER = "code-interpreter-v1"


@pytest.fixture
def operator(hutch, server):
    hutch.env |= server.env(server.operator_key)
    return hutch


@pytest.fixture
def hollow(make_server):
    """A server with an empty base layer, on which a build fails before it fetches anything."""
    server = make_server(start=False, share_base=False)
    (server.state / "layers").mkdir(mode=0o700)
    (server.state / "layers/base-1").mkdir()
    return server


@contextmanager
def builds_held(server):
    """As if another server were building a layer."""
    layers = os.open(server.state / "layers", os.O_RDONLY)
    try:
        fcntl.flock(layers, fcntl.LOCK_EX)
        yield
    finally:
        os.close(layers)


def test_pairs_are_made_listed_and_revoked(operator):
    printed = operator("pair", "create", "cli-pair")
    assert re.fullmatch(r"[A-Z0-9]+ [A-Za-z0-9]+\n", printed)
    access, secret = printed.split()
    other = operator("pair", "create", "cli-second", "--tenant", "cli-pair").split()[0]

    table = operator("pair", "ls")
    assert re.search(rf"{access} +cli-pair +cli-pair +\d+s ago\n", table)
    assert re.search(rf"{other} +cli-second +cli-pair ", table)
    assert secret not in table + operator("pair", "ls", "--json")
    assert "already" in operator.fails("pair", "create", "cli-pair")

    assert operator("pair", "rm", access) + operator("pair", "rm", "cli-second") == ""
    assert not {access, other} & set(operator("pair", "ls", "-q").split())
    assert "cli-pair" in operator.fails("pair", "rm", "cli-pair")


def test_a_new_tenant_whose_name_is_taken_is_pointed_out(operator):
    operator("key", "create", "cli-taken")
    assert b"give --tenant" in operator.run("pair", "create", "cli-taken")[1]
    operator("pair", "rm", "cli-taken")


def test_a_tenant_is_blocked_unblocked_and_erased(operator, server):
    theirs = server.env(operator("key", "create", "cli-tenant").strip())
    box = operator("create", env=theirs).strip()
    assert re.search(r"\ncli-tenant +no +1 +1 +0 +\d+s ago\n", operator("tenant", "ls"))

    assert operator("tenant", "block", "cli-tenant") == ""
    assert re.search(r"\ncli-tenant +yes ", operator("tenant", "ls"))
    assert "blocked" in operator.fails("ls", env=theirs)

    assert operator("tenant", "unblock", "cli-tenant") == ""
    assert json.loads(operator("ls", "--json", env=theirs))[0]["state"] == "paused"

    assert operator("tenant", "erase", "cli-tenant") == ""
    assert "cli-tenant" not in operator("tenant", "ls", "-q").split()
    assert "key" in operator.fails("resume", box, env=theirs)


@pytest.mark.parametrize(
    ("name", "message"), [("default", "operator's own"), ("a b?c", '"a b?c"'), ("", "is empty")]
)
def test_a_tenant_that_cannot_be_blocked_is_explained(operator, name, message):
    assert message in operator.fails("tenant", "block", name)


@pytest.mark.parametrize("line", ["pair create x", "pair ls", "tenant ls", "tenant erase x"])
def test_an_ordinary_key_is_told_whose_is_needed(cli, line):
    assert "only the operator's key" in cli.fails(*line.split())


@pytest.mark.parametrize("group", ["skill", "app"])
def test_a_key_that_only_lacks_a_right_is_not_sent_to_the_operator(hutch, server, group):
    hutch.env |= server.env(new_key(server, f"cli-{group}-reader", holds=[])["key"])
    refusal = hutch.fails(group, "rm", "x")
    assert "manage" in refusal
    assert "only the operator's key" not in refusal


def test_a_template_that_is_built_is_ready_at_once(cli):
    assert cli("template", "build", "base") == "base is ready\n"
    assert INTERPRETER in cli.fails("template", "build", "nope")


@pytest.mark.parametrize(
    ("line", "output"),
    [("run --state {} echo hi", b"hi\n"), ("template build --state {} base", b"base is ready\n")],
)
def test_a_first_start_is_waited_for(hutch, server, make_server, tmp_path, line, output):
    first = make_server(start=False, share_base=False)
    (first.state / "layers").symlink_to(tmp_path)
    with builds_held(first):
        first.launch()
        process = hutch.start(*line.format(first.state).split(), bufsize=0)
        assert re.fullmatch(rb"hutch: waiting for the server: .+\n", process.stderr.readline())
        (first.state / "built").symlink_to((server.state / "layers").resolve())
        (first.state / "built").replace(first.state / "layers")
    assert hutch.finish(process) == (output, b"")


def test_a_failed_build_shows_its_output_and_the_reason(hutch, hollow):
    message = hutch.fails("template", "build", INTERPRETER, env=hollow.start().env())
    assert "installing Python packages" in message
    assert f"the build failed: making the {INTERPRETER} template" in message.splitlines()[-1]


def test_run_says_that_its_template_is_being_built_and_build_waits_for_it(hutch, hollow):
    hutch.env |= hollow.start().env()
    with builds_held(hollow):
        message = hutch.fails("run", "--template", INTERPRETER, "true")
        assert f"follow it with `hutch template build {INTERPRETER}`" in message
        process = hutch.start("template", "build", INTERPRETER, bufsize=0)
        assert process.stderr.readline().startswith(b"hutch: building ")
        (hollow.state / "layers/interpreter-1").mkdir()
    assert hutch.finish(process) == (f"{INTERPRETER} is ready\n".encode(), b"")


def test_build_shows_each_line_of_progress_once(hutch, stand_in):
    stand_in.earlier = [
        (204, b""),
        (202, {"status": "building", "log": []}),
        (200, {"status": "building", "log": ["one"]}),
    ]
    stand_in.reply = (200, {"status": "ready", "log": ["one", "\x1b[2Jtwo"]})
    out, err = hutch.run("template", "build", "x", env=stand_in.env)
    _, *progress = err.decode().splitlines()
    assert (progress, out) == (["hutch: one", "hutch: ?[2Jtwo"], b"x is ready\n")


def test_a_build_that_the_server_has_forgotten_fails(hutch, stand_in):
    stand_in.earlier = [(204, b""), (202, {"status": "building"})]
    stand_in.reply = (200, {"status": "absent"})
    assert "try again" in hutch.fails("template", "build", "x", env=stand_in.env)
