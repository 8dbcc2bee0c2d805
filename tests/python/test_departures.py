"""Where commands behave better than on E2B's server. Memory is in test_limits.py."""

import pytest
from e2b import CommandExitException, NotFoundException, TimeoutException
from helpers import MIB, PROCESS, collect, count_processes, output, sh, start
from waiting import wait_for

TWO_CHILDREN = "sleep 999 & sleep 999 & wait"


def wait_for_sleepers(sandbox, count):
    wait_for(lambda: count_processes(sandbox, "sleep") == count, f"{count} sleep processes")


def run_unheard(sandbox, script):
    """Runs a script to its end while nobody listens, and returns its pid."""
    command = sandbox.commands.run(f"read; {script}", background=True, stdin=True)
    command.disconnect()
    # Nothing shows when a hang-up has reached the guest, but by a later command's end it has.
    sh(sandbox, "sleep 0.2")
    sandbox.commands.send_stdin(command.pid, "\n")
    wait_for(lambda: not sandbox.commands.list(), "the command to end")
    return command.pid


def test_a_background_child_does_not_hold_up_its_command(sandbox):
    assert sh(sandbox, "sleep 600 & echo ok") == "ok"
    wait_for_sleepers(sandbox, 1)


def test_a_background_child_may_write_on_and_outlive_the_commands_timeout(sandbox):
    child = "sleep 1.5; head -c 5M /dev/zero && echo noise >&2 && touch survived"
    sh(sandbox, f"({child}) &", timeout=1.2)
    wait_for(lambda: sandbox.files.exists("survived"), "the child to finish")


def test_a_background_child_that_never_stops_writing_does_not_hold_up_its_command(envd):
    found = collect(start(envd, "(while :; do echo more; done) & echo ok >&2")[1])
    assert (found["stderr"], found["end"]["status"]) == (b"ok\n", "exit status 0")


def test_killing_a_command_kills_its_children(sandbox):
    command = sandbox.commands.run(TWO_CHILDREN, background=True)
    wait_for_sleepers(sandbox, 2)
    command.kill()
    assert count_processes(sandbox, "sleep") == 0


def test_a_timeout_kills_the_children_too(sandbox):
    command = sandbox.commands.run(TWO_CHILDREN, background=True, timeout=2)
    wait_for_sleepers(sandbox, 2)
    with pytest.raises(TimeoutException):
        command.wait()
    wait_for_sleepers(sandbox, 0)


def test_a_timeout_cannot_be_trapped(sandbox):
    with pytest.raises(TimeoutException):
        sandbox.commands.run("trap '' ALRM TERM; sleep 600", timeout=0.5)
    wait_for_sleepers(sandbox, 0)


def test_unheard_output_is_delivered_once_on_connect(sandbox):
    pid = run_unheard(sandbox, "echo out; echo err >&2")
    first, second = (sandbox.commands.connect(pid).wait() for _ in range(2))
    assert (first.stdout, first.stderr) == ("out\n", "err\n")
    assert (second.stdout, second.stderr) == ("", "")


def test_the_last_mebibyte_of_unheard_output_is_kept(sandbox):
    pid = run_unheard(sandbox, "seq 500000; echo err >&2")
    result = sandbox.commands.connect(pid).wait()
    assert len(result.stdout) == MIB
    assert "".join(f"{n}\n" for n in range(1, 500001)).endswith(result.stdout)
    assert result.stderr == "err\n"


def test_output_that_was_heard_is_not_replayed(sandbox):
    command = sandbox.commands.run("echo heard", background=True)
    assert command.wait().stdout == "heard\n"
    assert sandbox.commands.connect(command.pid).wait().stdout == ""


def test_the_exit_status_of_the_last_100_commands_is_kept(sandbox, envd):
    pid, stream = start(envd, "exit 7")
    stream.finish()
    for _ in range(99):
        output(envd, "true")
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.connect(pid).wait()
    assert failure.value.exit_code == 7

    output(envd, "true")
    with pytest.raises(NotFoundException):
        sandbox.commands.connect(pid)


@pytest.mark.parametrize(
    ("signal", "status"),
    [
        ("SIGNAL_SIGKILL", "killed"),
        ("SIGNAL_SIGTERM", "terminated"),
        ("SIGNAL_SIGHUP", "hangup"),
        ("SIGNAL_SIGINT", "interrupt"),
        ("SIGNAL_SIGQUIT", "quit"),
        (10, "user defined signal 1"),
    ],
)
def test_any_signal_reaches_the_whole_process_group(sandbox, envd, signal, status):
    pid, stream = start(envd, "sleep 999 | sleep 999")
    wait_for_sleepers(sandbox, 2)
    request = {"process": {"pid": pid}, "signal": signal}
    assert envd.post(PROCESS + "SendSignal", request).expect(200) == {}
    end = collect(stream)["end"]
    assert (end["exitCode"], end.get("exited", False)) == (-1, False)
    assert end["status"] == end["error"] == f"signal: {status}"
    wait_for_sleepers(sandbox, 0)
