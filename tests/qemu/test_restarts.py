"""Sandboxes outlive the server and the login session, and a new boot keeps what was saved."""

import os

import pytest
from e2b import SandboxState


def terminate(machine, hutch):
    hutch.stop()


def kill_gateway_and_warden(machine, hutch):
    hutch.kill()


def end_login_session(machine, hutch):
    session = hutch.terminal.run("cut -d: -f3 /proc/self/cgroup")
    machine.run(f"loginctl enable-linger {hutch.user}")
    hutch.terminal.end_session()
    machine.wait_until(f"! test -d /sys/fs/cgroup{session}")
    hutch.wait_until_gone()
    hutch.terminal.run("true")
    machine.run(f"loginctl disable-linger {hutch.user}")


@pytest.mark.parametrize("end", [terminate, kill_gateway_and_warden, end_login_session])
def test_new_server_adopts_a_sandbox(machine, hutch, sandbox, end):
    sandbox.files.write("note", "kept")
    echo = sandbox.commands.run("exec head -n 1", background=True, stdin=True, timeout=0)
    echo.disconnect()
    deadline = sandbox.get_info().end_at

    end(machine, hutch)
    hutch.start()

    assert hutch.listed() == [sandbox.sandbox_id]
    assert sandbox.get_info().end_at == deadline
    assert sandbox.files.read("note") == "kept"
    echo = sandbox.commands.connect(echo.pid)
    sandbox.commands.send_stdin(echo.pid, "still here\n")
    assert echo.wait().stdout == "still here\n"

    assert hutch.create().commands.run("echo new").stdout == "new\n"
    assert len(machine.run("losetup --list --noheadings").splitlines()) == (hutch.user == "root")

    sandbox.kill()
    hutch.wait_until_removed(sandbox)


@pytest.mark.parametrize("end", [terminate, kill_gateway_and_warden])
def test_new_server_resumes_both_kinds_of_pause(machine, hutch, end):
    frozen, stopped = hutch.create(), hutch.create()
    echo = frozen.commands.run("exec head -n 1", background=True, stdin=True, timeout=0)
    echo.disconnect()
    frozen.pause(mode="full")
    stopped.files.write("note", "kept")
    stopped.pause(mode="filesystem")

    end(machine, hutch)
    hutch.start()

    assert frozen.get_info().state == stopped.get_info().state == SandboxState.PAUSED
    machine.run(f"grep 'frozen 1' {hutch.cgroup(frozen)}/cgroup.events")
    assert stopped.connect().files.read("note") == "kept"
    echo = frozen.connect().commands.connect(echo.pid)
    frozen.commands.send_stdin(echo.pid, "still here\n")
    assert echo.wait().stdout == "still here\n"


@pytest.mark.parametrize("end", [terminate, kill_gateway_and_warden])
def test_server_with_no_sandboxes_restarts_at_once(machine, hutch, end):
    end(machine, hutch)
    hutch.start()
    assert hutch.create().commands.run("echo new").stdout == "new\n"


def test_limits_outlast_a_reload_of_systemd(machine, hutch):
    sandbox = hutch.create(cpus=1, memory_mb=64)
    hutch.terminal.run(f"systemctl {hutch.manager} daemon-reload")
    hutch.terminal.run(f"systemctl {hutch.manager} daemon-reexec")
    limits = machine.run(f"cat {hutch.cgroup(sandbox)}/{{cpu.max,work/memory.max,work/pids.max}}")
    assert limits.splitlines() == ["100000 100000", str(64 << 20), "64"]
    assert hutch.create().commands.run("echo new").stdout == "new\n"


def test_systemd_stops_the_scope_without_waiting_out_its_timeout(machine, hutch, sandbox):
    """As it does when the host shuts down."""
    unit = machine.run(f"basename $(dirname {hutch.cgroup(sandbox)})")
    hutch.terminal.run(f"systemctl {hutch.manager} stop {unit}")
    machine.run("journalctl --sync")
    outcome = machine.run(f"journalctl --lines 4 --output cat UNIT={unit} + USER_UNIT={unit}")
    assert "Stopped" in outcome and "timeout" not in outcome
    hutch.wait_until_gone()

    hutch.start()
    assert hutch.listed() == []
    hutch.wait_until_removed(sandbox)


def test_reboot_keeps_what_was_saved_and_sweeps_the_rest(machine, hutch):
    key, content = hutch.key, os.urandom(1 << 20)
    plain, stopped, frozen = hutch.create(), hutch.create(), hutch.create()
    auto_pausing = hutch.create(lifecycle={"on_timeout": "pause"})
    auto_pausing.files.write("data", content)

    plain.commands.run("sleep 999 &")
    plain.files.write("data", content)
    snapshot = hutch.snapshot(plain)
    for sandbox, mode in (stopped, "filesystem"), (frozen, "full"):
        sandbox.files.write("data", content)
        sandbox.pause(mode=mode)
    machine.reboot()
    hutch.start()

    assert hutch.key == key
    kept = auto_pausing, stopped, frozen
    assert set(hutch.listed()) == {sandbox.sandbox_id for sandbox in kept}
    assert not plain.is_running()
    assert hutch.why_ended(plain) == "host restarted"
    hutch.wait_until_removed(plain)

    for sandbox in kept:
        assert sandbox.get_info().state == SandboxState.PAUSED
        assert sandbox.connect().files.read("data", format="bytes") == content
    assert hutch.create(snapshot).files.read("data", format="bytes") == content
    assert hutch.create().commands.run("echo new").stdout == "new\n"
