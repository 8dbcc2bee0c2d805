"""`hutch shell`, -i and -t, on real pseudo-terminals."""

import os
import signal

import pytest
from waiting import wait_for

pytest_plugins = ["cli_fixtures"]

PROMPT = "$ "


def test_a_shell_without_an_id_has_a_throwaway_sandbox(cli):
    terminal = cli.in_terminal("shell", "-e", "N=6")
    terminal.expect(PROMPT)
    assert terminal.is_raw()
    assert len(cli.ids()) == 1
    terminal.type("echo $((N * 7)) $TERM; exit 3\r")
    terminal.expect("42 xterm-256color")
    terminal.finish(3)
    assert cli.ids() == []


def test_a_shell_with_an_id_leaves_the_sandbox(cli, box):
    terminal = cli.in_terminal("shell", box)
    terminal.expect(PROMPT)
    terminal.type("echo kept >note\r")
    terminal.expect(PROMPT)
    terminal.type("\x04")
    terminal.finish(0)
    assert cli.sh(box, "cat note") == "kept\n"


def test_a_shell_reads_a_piped_script(cli):
    assert cli.run("shell", input=b"echo $((6 * 7)); exit 4", status=4) == (b"42\n", b"")


def test_control_c_reaches_the_shells_job_and_not_hutch(cli):
    terminal = cli.in_terminal("shell")
    terminal.expect(PROMPT)
    terminal.type("sh -c 'echo $((1 + 1))nd; exec sleep 999'\r")
    terminal.expect("2nd")
    terminal.type("\x03")
    terminal.expect(PROMPT)
    terminal.type("exit\r")
    terminal.finish(130)


@pytest.mark.concurrent
@pytest.mark.parametrize("options", ["-it", "-t"])
def test_the_size_is_passed_on_and_followed(cli, options):
    script = "trap 'stty size' WINCH; stty size; while :; do sleep 999 & wait; done"
    terminal = cli.in_terminal("run", options, "sh", "-c", script, size=(31, 101))
    terminal.expect("31 101")
    terminal.resize(50, 132)
    terminal.expect("50 132")
    terminal.type("\x03")
    terminal.finish(130)


def test_a_terminal_is_not_read_without_i(cli):
    cli.in_terminal("run", "cat").finish(0)


def test_i_alone_passes_on_lines_and_the_end_of_file(cli):
    terminal = cli.in_terminal("run", "-i", "sh", "-c", "tty; tr a-z A-Z")
    terminal.expect("not a tty")
    assert not terminal.is_raw()
    terminal.type("hello\n\x04")
    terminal.expect("HELLO")
    terminal.finish(0)


def test_control_c_ends_a_command_that_has_no_terminal(cli):
    terminal = cli.in_terminal("run", "sh", "-c", "echo ready; exec sleep 999")
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.finish(130)
    assert cli.ids() == []


@pytest.mark.parametrize("text", [b"abc\n", b"abcd"])
def test_t_with_piped_input_still_sees_its_end(cli, text):
    shown = cli("run", "-t", "sh", "-c", 'echo "<$(wc -c)>" $(stty size)', input=text)
    assert shown.endswith("<4> 24 80\r\n")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGABRT"])
def test_the_terminal_is_restored_after_a_signal(cli, name):
    terminal = cli.in_terminal("run", "-it", "sh", "-c", "echo ready; exec sleep 999")
    terminal.expect("ready")
    assert terminal.is_raw()
    terminal.process.send_signal(signal.Signals[name])
    terminal.finish(128 + signal.Signals[name])
    assert cli.ids() == []


def test_the_terminal_is_restored_when_the_sandbox_goes(cli, box):
    terminal = cli.in_terminal("shell", box)
    terminal.expect(PROMPT)
    cli("rm", box)
    terminal.expect("its time ran out\r\n")
    terminal.finish(125)


def test_the_terminal_is_restored_when_the_command_cannot_start(cli):
    cli.in_terminal("shell", "-u", "nonesuch").finish(125)


def test_the_terminal_is_restored_while_hutch_is_suspended(cli):
    terminal = cli.in_terminal("shell", controlling=False)
    terminal.expect(PROMPT)
    terminal.process.send_signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(terminal.process.pid, os.WUNTRACED)[1])
    assert terminal.modes() == terminal.first_modes
    terminal.process.send_signal(signal.SIGCONT)
    wait_for(terminal.is_raw, "raw mode again")
    terminal.type("exit\r")
    terminal.finish(0)


def test_closing_the_terminal_removes_the_sandbox(cli):
    terminal = cli.in_terminal("shell")
    terminal.expect(PROMPT)
    terminal.keyboard.close()
    wait_for(lambda: terminal.process.poll() is not None, "hutch to exit")
    assert cli.ids() == []
