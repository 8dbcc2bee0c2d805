"""Running commands through the SDK."""

import hashlib
import os

import pytest
from e2b import (
    AuthenticationException,
    InvalidArgumentException,
    NotFoundException,
    SandboxException,
    TimeoutException,
)
from helpers import MIB, attempt, count_processes, sh
from waiting import wait_for


def test_output_and_exit_code_come_back_apart(sandbox):
    result = attempt(sandbox, "echo out; echo err >&2; exit 3")
    assert (result.stdout, result.stderr) == ("out\n", "err\n")
    assert (result.exit_code, result.error) == (3, "exit status 3")


def test_output_arrives_while_the_command_runs(sandbox):
    command = sandbox.commands.run("echo first; read; echo second", background=True, stdin=True)
    events = iter(command)
    assert next(events)[0] == "first\n"
    command.send_stdin("\n")
    assert [stdout for stdout, _, _ in events] == ["second\n"]


def test_long_output_is_whole_and_in_order(sandbox):
    result = sandbox.commands.run("seq 500000 & seq 500000 >&2; wait")
    expected = "".join(f"{n}\n" for n in range(1, 500001))
    assert result.stdout == expected == result.stderr


def test_a_character_written_byte_by_byte_arrives_whole(sandbox):
    pieces = []
    script = r"printf '\xe2'; sleep 0.1; printf '\x89'; sleep 0.1; printf '\xa4'"
    sandbox.commands.run(script, on_stdout=pieces.append)
    assert pieces == ["≤"]


def test_the_default_user_is_user_at_home(sandbox):
    script = "echo $(id -un) $(id -gn) $USER $LOGNAME $HOME $PWD $(umask)"
    assert sh(sandbox, script) == "user user user user /home/user /home/user 0022"
    assert sh(sandbox, script, user="root") == "root root root root /root /root 0022"


def test_a_user_made_inside_can_be_used_and_has_its_groups(sandbox):
    sh(sandbox, "useradd --create-home --groups audio,video alice", user="root")
    assert sh(sandbox, "id -Gn; pwd", user="alice") == "alice audio video\n/home/alice"


def test_an_unknown_user_is_refused(sandbox):
    with pytest.raises(AuthenticationException, match="invalid username: 'nobody-here'"):
        sandbox.commands.run("true", user="nobody-here")


@pytest.mark.parametrize(
    ("cwd", "resolved"), [("/tmp", "/tmp"), ("~", "/home/user"), ("..", "/home"), ("~/..", "/home")]
)
def test_cwd_resolves_against_home(sandbox, cwd, resolved):
    assert sh(sandbox, "pwd", cwd=cwd) == resolved


@pytest.mark.parametrize("cwd", ["/missing", "/etc/hosts", "~root"])
def test_an_unusable_cwd_is_named(sandbox, cwd):
    with pytest.raises(InvalidArgumentException, match=cwd):
        sandbox.commands.run("true", cwd=cwd)


def test_a_commands_variables_win_over_the_sandboxs_and_do_not_last(make_sandbox):
    sandbox = make_sandbox(envs={"A": "sandbox", "B": "sandbox", "PATH": "/custom:/usr/bin"})
    assert sh(sandbox, "echo $A $B", envs={"B": "command"}) == "sandbox command"
    assert sh(sandbox, "echo $A $B $PATH") == "sandbox sandbox /custom:/usr/bin"


def test_a_command_that_is_too_long_for_linux_says_what_to_do(sandbox):
    assert sh(sandbox, "echo ok #" + "x" * 100_000) == "ok"
    with pytest.raises(InvalidArgumentException, match="upload it as a file"):
        sandbox.commands.run("echo ok #" + "x" * 200_000)


def test_without_stdin_a_reader_gets_end_of_file(sandbox):
    assert sh(sandbox, "cat; echo done") == "done"


def test_stdin_is_sent_and_closed(sandbox):
    command = sandbox.commands.run("cat", background=True, stdin=True)
    for piece in ("one ", "", b"two"):
        command.send_stdin(piece)
    command.close_stdin()
    assert command.wait().stdout == "one two"


@pytest.mark.parametrize("streamed", [False, True], ids=["SendInput", "StreamInput"])
def test_large_binary_input_arrives_exactly(sandbox, streamed):
    data = os.urandom(5 * MIB)
    command = sandbox.commands.run("sha256sum", background=True, stdin=True)
    if streamed:
        pieces = (data[at : at + 300_000] for at in range(0, len(data), 300_000))
        sandbox.commands.stream_input(command.pid, pieces)
    else:
        command.send_stdin(data)
    command.close_stdin()
    assert command.wait().stdout.split()[0] == hashlib.sha256(data).hexdigest()


def test_input_to_a_command_that_takes_none_is_an_error(sandbox):
    command = sandbox.commands.run("sleep 600", background=True)
    with pytest.raises(SandboxException, match="stdin"):
        sandbox.commands.send_stdin(command.pid, "unwanted")


def test_the_standard_streams_can_be_opened_by_name(sandbox):
    result = sandbox.commands.run("echo out > /dev/stdout; echo err > /dev/stderr")
    assert (result.stdout, result.stderr) == ("out\n", "err\n")


def test_a_writer_dies_of_a_closed_pipe_as_usual(sandbox):
    assert sh(sandbox, "yes | head -1; echo ${PIPESTATUS[0]}") == "y\n141"


def test_list_shows_only_running_commands(sandbox):
    sh(sandbox, "true")
    command = sandbox.commands.run("sleep 600", background=True, envs={"A": "b"}, cwd="/tmp")
    (listed,) = sandbox.commands.list()
    assert (listed.pid, listed.cmd) == (command.pid, "/bin/bash")
    assert (listed.args, listed.envs, listed.cwd) == (["-l", "-c", "sleep 600"], {"A": "b"}, "/tmp")
    command.kill()
    assert sandbox.commands.list() == []


def test_a_killed_command_is_gone_at_once_by_the_pid_seen_inside(sandbox):
    command = sandbox.commands.run("sleep 600", background=True)
    assert attempt(sandbox, f"kill -0 {command.pid}").exit_code == 0
    assert command.kill()
    assert attempt(sandbox, f"kill -0 {command.pid}").exit_code == 1
    assert not command.kill()
    with pytest.raises(SandboxException) as failure:
        command.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")


def test_several_listeners_hear_the_same_output(sandbox):
    first = sandbox.commands.run("head -1", background=True, stdin=True)
    second = sandbox.commands.connect(first.pid)
    first.send_stdin("to all\n")
    assert first.wait().stdout == second.wait().stdout == "to all\n"


def test_a_disconnect_does_not_kill(sandbox):
    command = sandbox.commands.run("head -1 > heard", background=True, stdin=True)
    command.disconnect()
    sandbox.commands.send_stdin(command.pid, "still here\n")
    sandbox.commands.connect(command.pid).wait()
    assert sandbox.files.read("heard") == "still here\n"


def test_a_timeout_kills_even_after_a_disconnect(sandbox):
    sandbox.commands.run("sleep 600", background=True, timeout=1).disconnect()
    wait_for(lambda: not sandbox.commands.list(), "the command to be killed")
    assert count_processes(sandbox, "sleep") == 0


def test_a_listeners_timeout_does_not_kill(sandbox):
    command = sandbox.commands.run("sleep 600", background=True, timeout=0)
    with pytest.raises(TimeoutException):
        sandbox.commands.connect(command.pid, timeout=0.3).wait()
    assert [listed.pid for listed in sandbox.commands.list()] == [command.pid]


def test_an_unknown_pid_is_not_found(sandbox):
    for pid in (99999, 1):
        assert not sandbox.commands.kill(pid)
        with pytest.raises(NotFoundException):
            sandbox.commands.connect(pid)
        with pytest.raises(NotFoundException):
            sandbox.commands.send_stdin(pid, "x")


def test_orphans_are_reaped(sandbox):
    orphan = sh(sandbox, "(sleep 600 > /dev/null 2>&1 & echo $!)")
    sh(sandbox, f"kill {orphan}")
    wait_for(lambda: not sandbox.files.exists(f"/proc/{orphan}"), "the zombie to go")
