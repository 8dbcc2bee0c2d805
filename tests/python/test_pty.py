"""Terminals, through the SDK."""

import pytest
from e2b import CommandExitException, PtySize
from helpers import PROCESS, collect, count_processes, start
from waiting import wait_for

SIZE = PtySize(rows=24, cols=80)


class Terminal:
    def __init__(self, sandbox, handle):
        self.sandbox, self.handle, self.events = sandbox, handle, iter(handle)

    def type(self, text):
        self.sandbox.pty.send_stdin(self.handle.pid, text.encode())

    def expect(self, text):
        screen = b""
        while text.encode() not in screen:
            screen += next(self.events)[2]

    def ask(self, expression, answer):
        """The brackets tell the shell's answer from the echo of the question."""
        self.type(f'printf "[%s]\\n" "{expression}"\n')
        self.expect(f"[{answer}]")


@pytest.fixture
def terminal(sandbox):
    return Terminal(sandbox, sandbox.pty.create(SIZE, timeout=30))


def test_the_shell_has_a_controlling_terminal_of_the_size_asked_for(terminal):
    terminal.ask("$(tty) $(stty size < /dev/tty) $TERM", "/dev/pts/0 24 80 xterm-256color")


def test_user_cwd_and_variables_apply(sandbox):
    handle = sandbox.pty.create(SIZE, user="root", cwd="/tmp", envs={"WORD": "≤"}, timeout=30)
    Terminal(sandbox, handle).ask("$USER $PWD $WORD", "root /tmp ≤")


def test_a_resize_is_signalled_to_the_program(sandbox, terminal):
    terminal.type("sh -c 'trap \"stty size\" WINCH; echo wait$((0)); read x'\n")
    terminal.expect("wait0")
    sandbox.pty.resize(terminal.handle.pid, PtySize(rows=50, cols=132))
    terminal.expect("50 132")


def test_ctrl_c_interrupts_the_program_and_spares_the_shell(sandbox, terminal):
    terminal.type("sleep 600\n")
    wait_for(lambda: count_processes(sandbox, "sleep"), "sleep to start")
    terminal.type("\x03")
    wait_for(lambda: not count_processes(sandbox, "sleep"), "sleep to end")
    terminal.ask("$?", "130")


def test_the_shells_exit_code_is_the_terminals(terminal):
    terminal.type("exit 9\n")
    with pytest.raises(CommandExitException) as failure:
        terminal.handle.wait()
    assert failure.value.exit_code == 9


def test_a_terminal_keeps_its_state_between_connections(sandbox, terminal):
    terminal.ask("${kept:=yes}", "yes")
    terminal.handle.disconnect()
    Terminal(sandbox, sandbox.pty.connect(terminal.handle.pid, timeout=30)).ask("$kept", "yes")


def test_input_can_be_streamed(sandbox, terminal):
    sandbox.pty.stream_input(terminal.handle.pid, [b"echo $((6 ", b"* 7))done\n"])
    terminal.expect("42done")


def test_killing_a_terminal_ends_its_foreground_job(sandbox, terminal):
    terminal.type("sleep 600\n")
    wait_for(lambda: count_processes(sandbox, "sleep"), "sleep to start")
    assert sandbox.pty.kill(terminal.handle.pid)
    assert not sandbox.pty.kill(terminal.handle.pid)
    wait_for(lambda: not count_processes(sandbox, "sleep"), "sleep to end")


def test_sudo_works_in_a_terminal(terminal):
    terminal.ask("$(sudo whoami)", "root")


def test_all_that_a_program_wrote_before_exiting_arrives(envd):
    _, stream = start(envd, "seq 20000", pty={"size": {"cols": 80, "rows": 24}})
    assert collect(stream)["pty"] == b"".join(b"%d\r\n" % n for n in range(1, 20001))


def test_a_sandbox_has_64_terminals_and_its_neighbour_has_its_own(envd, make_sandbox):
    request = {"process": {"cmd": "cat"}, "pty": {"size": {"cols": 80, "rows": 24}}}
    for _ in range(64):
        with envd.stream(PROCESS + "Start", request) as stream:
            assert "start" in next(stream)["event"]
    assert envd.stream(PROCESS + "Start", request).finish() == "resource_exhausted"

    neighbour = make_sandbox()
    Terminal(neighbour, neighbour.pty.create(SIZE, timeout=30)).ask("$(tty)", "/dev/pts/0")
