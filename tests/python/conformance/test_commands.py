"""Commands, terminals and ports."""

import pytest
from e2b import CommandExitException, PtySize, TimeoutException
from helpers import attempt, python_command, sh
from previews import by_headers, by_host

from .world import first_line, is_alive, wait_until_gone

SITE = """
    import http.server
    site = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    print(site.server_port, flush=True)
    site.serve_forever()
"""


def test_a_command_gives_its_two_streams_and_its_exit_code(sandbox):
    hello = sandbox.commands.run("echo hello")
    assert (hello.exit_code, hello.stdout, hello.stderr) == (0, "hello\n", "")
    failed = attempt(sandbox, "echo out; echo err >&2; exit 7")
    assert (failed.exit_code, failed.stdout, failed.stderr) == (7, "out\n", "err\n")
    assert attempt(sandbox, "no-such-program").exit_code == 127


def test_the_directory_and_the_variables_apply(sandbox, directory):
    assert sh(sandbox, "pwd") not in ("", "/")
    said = sh(sandbox, 'echo "$PWD,$GIVEN,$OWN"', cwd=directory, envs={"OWN": "≤"})
    assert said == f"{directory},at create,≤"


def test_none_of_the_servers_variables_reach_a_command(world, sandbox):
    inherited = {"PYTEST_VERSION", "HUTCH_TEST_BASE", "HUTCH_BUILD"} & {*world.server.environment}
    assert inherited
    assert not inherited & {*sh(sandbox, "compgen -e").split()}


def test_a_character_that_is_written_in_pieces_arrives_whole(sandbox):
    assert sh(sandbox, r"printf '\342'; sleep 0.1; printf '\211'; sleep 0.1; printf '\244'") == "≤"


def test_stdin_is_at_its_end_unless_it_is_asked_for(sandbox):
    assert sh(sandbox, "cat; echo ended") == "ended"
    handle = sandbox.commands.run("tr a-z A-Z", background=True, stdin=True)
    sandbox.commands.send_stdin(handle.pid, "quiet\n")
    sandbox.commands.close_stdin(handle.pid)
    assert handle.wait().stdout == "QUIET\n"


def test_a_child_in_the_background_neither_delays_its_command_nor_dies_with_it(sandbox):
    child = sh(sandbox, "sleep 600 & echo $!")
    assert is_alive(sandbox, child)
    sh(sandbox, f"kill {child}")


def test_a_kill_ends_the_commands_tree_and_spares_its_siblings(sandbox):
    sibling = sandbox.commands.run("sleep 600", background=True)
    handle = sandbox.commands.run("sleep 999 & a=$!; sleep 999 & echo $a $!; wait", background=True)
    children = first_line(handle).split()
    assert {handle.pid, sibling.pid} <= {each.pid for each in sandbox.commands.list()}
    assert handle.kill()
    assert [is_alive(sandbox, pid) for pid in [*children, sibling.pid]] == [False, False, True]
    assert sibling.kill()
    with pytest.raises(CommandExitException):
        sibling.wait()


def test_a_timeout_ends_a_tree_that_ignores_signals(sandbox, directory):
    script = "trap '' ALRM TERM; sleep 600 & echo $$ $! >pids; sleep 600"
    with pytest.raises(TimeoutException):
        sandbox.commands.run(script, cwd=directory, timeout=2)
    wait_until_gone(sandbox, *sandbox.files.read(f"{directory}/pids").split())


def test_a_flood_that_nobody_reads_holds_up_nothing_else(sandbox):
    handle = sandbox.commands.run("yes", background=True)
    assert sh(sandbox, "echo unread") == "unread"
    handle.disconnect()
    assert sh(sandbox, "echo unheard") == "unheard"
    assert sandbox.commands.kill(handle.pid)


def test_a_terminal_has_its_size_and_can_be_resized(sandbox):
    handle = sandbox.pty.create(PtySize(rows=24, cols=80), timeout=30)
    events = iter(handle)

    def expect_size(size):
        sandbox.pty.send_stdin(handle.pid, b'echo "[$(stty size </dev/tty)]"\n')
        screen = b""
        while size not in screen:
            screen += next(events)[2]

    expect_size(b"[24 80]")
    sandbox.pty.resize(handle.pid, PtySize(rows=50, cols=132))
    expect_size(b"[50 132]")
    assert sandbox.pty.kill(handle.pid)


def test_a_port_is_reached_while_something_listens_on_it(world, sandbox, directory):
    sandbox.files.write(f"{directory}/page", "served")
    handle = sandbox.commands.run("exec " + python_command(SITE), cwd=directory, background=True)
    port = int(first_line(handle))
    ways = [way(world.server, sandbox.sandbox_id, port) for way in (by_host, by_headers)]
    assert [way.get("/page").body for way in ways] == [b"served"] * 2

    about = f"/v1/sandboxes/{sandbox.sandbox_id}"
    assert [each["port"] for each in world.api.get(f"{about}/ports").expect(200)] == [port]
    running = {each["pid"]: each for each in world.api.get(f"{about}/processes").expect(200)}
    assert "serve_forever" in running[handle.pid]["command"]

    assert handle.kill()
    assert ways[0].get("/page").status == 502
