"""hutch as a service of systemd's, which kills all in a service's cgroup when that stops."""

from contextlib import contextmanager

import pytest
from e2b import CommandExitException
from hutch import only_rootful, only_rootless
from rootless import NAME
from terminal import PATIENCE_S
from waiting import wait_for


def wait_until_ready(hutch, terminal, manager):
    def is_ready():
        terminal.run(f"systemctl {manager} is-active served")
        return hutch.is_healthy()

    wait_for(is_ready, "the service to be ready", PATIENCE_S)


@contextmanager
def service(hutch, terminal, manager, *properties):
    """Takes the place of the login shell's job."""
    hutch.stop()
    options = " ".join(f"-p {each}" for each in [*properties, f"StandardError=append:{hutch.log}"])
    command = f"/opt/hutch/hutch {hutch.serve}"
    terminal.run(f"systemd-run {manager} --collect --unit served {options} {command}")
    try:
        wait_until_ready(hutch, terminal, manager)
        yield
    finally:
        terminal.run(f"systemctl {manager} stop served")


def test_sandboxes_outlive_a_restart_of_the_service(hutch):
    with service(hutch, hutch.terminal, hutch.manager):
        sandboxes = hutch.create(), hutch.create_local()
        sleepers = [each.commands.run("sleep 999 & echo $!").stdout for each in sandboxes]

        hutch.terminal.run(f"systemctl {hutch.manager} restart served")
        wait_until_ready(hutch, hutch.terminal, hutch.manager)
        for sandbox, sleeper in zip(sandboxes, sleepers, strict=True):
            sandbox.commands.run(f"kill -0 {sleeper}")


def check_limits_in_the_services_own_cgroup(machine, hutch, *properties):
    root = machine.terminals["root"]
    with service(hutch, root, "--system", "Delegate=yes", "KillMode=mixed", *properties):
        sandbox = hutch.create(memory_mb=64, cpus=1)
        cgroup = f"/sys/fs/cgroup/system.slice/served.service/hutch-*/{sandbox.sandbox_id}"
        assert machine.run(f"cat {cgroup}/cpu.max") == "100000 100000"
        with pytest.raises(CommandExitException) as failure:
            sandbox.commands.run("tail /dev/zero")
        assert "memory" in failure.value.error
        sandbox.files.write("note", "kept")
        sandbox.pause(mode="full")

    hutch.start()
    assert sandbox.connect().files.read("note") == "kept"


@only_rootless
def test_system_service_of_a_users_has_limits(machine, hutch):
    check_limits_in_the_services_own_cgroup(machine, hutch, f"User={NAME}")


@only_rootful
def test_server_that_sees_no_systemd_has_limits(machine, hutch):
    """As in a container."""
    check_limits_in_the_services_own_cgroup(machine, hutch, "TemporaryFileSystem=/run/systemd")
