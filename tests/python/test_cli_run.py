"""`hutch run` and `hutch exec` on pipes: streams, exit statuses and signals."""

import json
import os
import random
import select
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest
from waiting import PATIENCE_S, wait_for

pytest_plugins = ["cli_fixtures"]

SLEEPER = "echo ready; exec sleep 999"
STUBBORN = "trap 'echo heard' INT TERM; echo ready; while :; do sleep 999 & wait; done"


@pytest.fixture(params=["run", "exec"])
def either(request, cli):
    """The words that start a command. Afterwards, it must have left nothing running."""
    if request.param == "run":
        yield ["run"]
        assert cli.ids() == []
    else:
        box = cli.create()
        yield ["exec", box]
        assert cli.sh(box, "pgrep -lx 'sleep|yes|cat'; true") == ""


def resident_mib(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) / 256


def fill(pipe):
    """Writes until the reader has taken nothing for a while, and returns how much that was."""
    total = 0
    os.set_blocking(pipe.fileno(), False)
    while select.select([], [pipe], [], 1)[1] and total < 1 << 28:
        with suppress(BlockingIOError):
            total += os.write(pipe.fileno(), bytes(65536))
    os.set_blocking(pipe.fileno(), True)
    return total


def test_python_prints_its_answer(cli, either):
    assert cli(*either, "--", "python3", "-c", "print(6*7)") == "42\n"


def test_streams_stay_apart_and_the_status_is_the_commands(cli, either):
    result = cli.run(*either, "sh", "-c", "echo out; echo err >&2; exit 3", status=3)
    assert result == (b"out\n", b"err\n")


def test_arguments_meet_no_shell_and_are_not_taken_for_options(cli, either):
    words = ["$HOME", "a b", "", "*", "--help", "--", "-t", "📄"]
    assert cli(*either, "printf", "%s|", *words) == "|".join([*words, ""])
    assert "not UTF-8" in cli.fails(*either, "echo", b"\xff")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["nonesuch"], 127),
        (["/etc/passwd"], 126),
        (["sh", "-c", "exit 255"], 255),
        (["sh", "-c", "kill -KILL $$"], 137),
        (["sh", "-c", "kill -SEGV $$"], 139),
        (["sh", "-c", "kill -40 $$"], 168),
    ],
)
def test_statuses_are_a_shells(cli, command, status):
    cli.run("run", *command, status=status)


def test_user_directory_and_variables_can_be_chosen(cli, either):
    script = 'echo "$(id -un) $PWD $A $B ${C-unset} ${D-unset}"'
    assert cli(*either, "sh", "-c", script) == "user /home/user   unset unset\n"
    options = ["-u", "root", "-w/tmp", "-e", "A=1=2", "-eB", "--env", "C"]
    shown = cli(*either, *options, "sh", "-c", script, env={"B": "local", "D": "private"})
    assert shown == "root /tmp 1=2 local unset unset\n"


@pytest.mark.parametrize("option", ["-u", "-w"])
def test_a_command_that_cannot_start_is_hutchs_failure(cli, either, option):
    assert "nonesuch" in cli.fails(*either, option, "nonesuch", "true")


def test_a_timeout_kills_the_command(cli, either):
    script = "trap '' ALRM TERM; sleep 999"
    _, err = cli.run(*either, "--timeout", "1s", "sh", "-c", script, status=124)
    assert b"timed out after 1 s" in err


def test_running_out_of_memory_is_named(cli):
    _, err = cli.run("run", "-m", "64m", "python3", "-c", "b'x' * (1 << 30)", status=137)
    assert b"memory" in err


def test_piped_input_needs_no_option(cli, either):
    assert cli(*either, "cat", input=b"hi\n") == "hi\n"
    assert cli(*either, "-i", "cat", input=b"") == ""


def test_closed_input_is_an_end_of_file(cli):
    assert cli("run", "cat", preexec_fn=lambda: os.close(0)) == ""


def test_no_stdin_leaves_the_input_for_the_next_reader(cli):
    with open(__file__, "rb", buffering=0) as file:
        assert cli("run", "-n", "cat", stdin=file) == ""
        assert file.tell() == 0


def test_input_that_cannot_be_read_is_a_failure(cli, either, tmp_path):
    directory = os.open(tmp_path, os.O_RDONLY)
    assert "reading the input" in cli.fails(*either, "cat", stdin=directory)
    os.close(directory)


@pytest.mark.concurrent
def test_much_binary_data_goes_through_unchanged(cli, either):
    data = random.randbytes(5 << 20)
    assert cli.run(*either, "cat", input=data) == (data, b"")


def test_a_conversation_is_not_buffered(cli):
    process = cli.start("run", "cat", bufsize=0)
    for line in (b"one\n", b"two\n"):
        process.stdin.write(line)
        assert process.stdout.readline() == line
    cli.finish(process)


def test_non_blocking_streams_are_waited_for(cli):
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile("rb") as reader:
        theirs.setblocking(False)
        script = "echo ready; read n; head -c $n /dev/zero"
        process = cli.start("run", "sh", "-c", script, stdin=theirs, stdout=theirs)
        assert reader.readline() == b"ready\n"
        ours.sendall(b"8000000\n")
        assert reader.read(8_000_000) == bytes(8_000_000)
        cli.finish(process)


def test_input_waits_for_a_command_that_is_not_reading(cli, box):
    script = "echo ready; until [ -e go ]; do sleep 0.05; done; wc -c"
    process = cli.start_script("exec", box, script=script)
    written = fill(process.stdin)
    assert written < 4 << 20
    cli.sh(box, "touch go")
    assert cli.finish(process) == (f"{written}\n".encode(), b"")


def test_output_waits_for_a_reader_that_is_not_reading(cli, box):
    process = cli.start_script("exec", box, script="echo ready; exec yes")
    counts = [None]

    def stalled():
        counts.append(cli.sh(box, "sleep 0.2; grep wchar /proc/$(pgrep -x yes)/io"))
        return counts[-1] == counts[-2]

    wait_for(stalled, "yes to be held up")
    assert resident_mib(process) < 200
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        process.send_signal(number)
    assert process.wait(PATIENCE_S) == 143


@pytest.mark.parametrize("script", ["exit 7", "head -c 1 >/dev/null; exec <&-; sleep 0.3; exit 7"])
def test_a_command_need_not_read_its_input(cli, either, script):
    with open("/dev/zero", "rb") as endless:
        assert cli.run(*either, "sh", "-c", script, stdin=endless, status=7) == (b"", b"")


def test_it_ends_while_its_input_is_still_open(cli, either):
    assert cli.start(*either, "true").wait(PATIENCE_S) == 0


@pytest.mark.concurrent
def test_a_closed_pipe_ends_it_quietly(cli, either):
    process = cli.start(*either, "yes")
    assert process.stdout.readline() == b"y\n"
    process.stdout.close()
    assert process.wait(PATIENCE_S) == 141
    assert process.stderr.read() == b""


def test_a_background_child_does_not_hold_up_exec(cli, box):
    assert cli.sh(box, "sleep 600 & echo ok") == "ok\n"
    assert cli.sh(box, "pgrep -cx sleep") == "1\n"


@pytest.mark.concurrent
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1"])
def test_a_signal_ends_the_command(cli, either, name):
    process = cli.start_script(*either, script=SLEEPER)
    process.send_signal(signal.Signals[name])
    assert cli.finish(process, 128 + signal.Signals[name]) == (b"", b"")


def test_a_command_can_handle_a_signal_while_its_input_is_full(cli, either):
    script = "trap 'echo bye; exit 5' INT; echo ready; sleep 999"
    process = cli.start_script(*either, script=script)
    fill(process.stdin)
    process.send_signal(signal.SIGINT)
    assert cli.finish(process, 5)[0] == b"bye\n"


def test_the_third_interrupt_is_final(cli, either):
    process = cli.start_script(*either, script=STUBBORN)
    for _ in range(2):
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == b"heard\n"
    process.send_signal(signal.SIGINT)
    cli.finish(process, 130)


def test_a_command_cannot_ignore_sigterm_for_long(cli):
    process = cli.start_script("run", script=STUBBORN)
    process.terminate()
    assert cli.finish(process, 143)[0] == b"heard\n"
    assert cli.ids() == []


def test_nohup_is_respected(cli):
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    process = cli.start_script("run", script=SLEEPER, **ignore)
    process.send_signal(signal.SIGHUP)
    process.terminate()
    cli.finish(process, 143)


def test_an_interrupt_at_any_moment_leaves_no_sandbox(cli):
    for delay_ms in range(0, 60, 2):
        process = cli.start("run", "sleep", "999")
        select.select([], [], [], delay_ms / 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_S) in (130, -signal.SIGINT)
    assert cli.ids() == []


@pytest.mark.concurrent
def test_the_sandbox_lasts_while_run_does_and_not_long_after_a_kill(cli):
    kept = cli.start_script("run", script="echo ready; cat")
    (survivor,) = cli.ids()
    cli.start_script("run", script=SLEEPER).kill()
    assert len(cli.ids()) == 2
    wait_for(lambda: len(cli.ids()) < 2, "the abandoned sandbox to expire", 60)
    assert cli.ids() == [survivor]
    assert cli.finish(kept, input=b"still here")[0] == b"still here"


def test_exec_leaves_the_deadline_alone(cli):
    box = cli.create("--timeout", "100")
    before = json.loads(cli("ls", "--json"))
    cli("exec", box, "true")
    assert json.loads(cli("ls", "--json")) == before


@pytest.mark.parametrize("command", ["run", "exec"])
def test_losing_the_sandbox_is_reported(cli, command):
    words = ["run"] if command == "run" else ["exec", cli.create()]
    process = cli.start_script(*words, script=SLEEPER)
    cli("rm", *cli.ids())
    _, err = cli.finish(process, 125)
    assert b"is no longer running" in err
    assert err.count(b"\n") == 1


def test_losing_the_server_is_reported(hutch, make_server):
    server = make_server()
    process = hutch.start_script("run", "-n", script=SLEEPER, env=server.env())
    server.kill()
    _, err = hutch.finish(process, 125)
    assert f"the connection to {server.url} failed".encode() in err
    assert b"it expires within" in err


def test_a_server_that_hangs_does_not_trap_the_user(hutch, make_server):
    server = make_server()
    process = hutch.start_script("run", script=SLEEPER, env=server.env())
    os.kill(server.pid, signal.SIGSTOP)
    try:

        def interrupted():
            process.send_signal(signal.SIGINT)
            return process.poll()

        assert wait_for(interrupted, "it to give up") == 130
    finally:
        os.kill(server.pid, signal.SIGCONT)
