"""Both kinds of pause, on cgroup v2's freezer and 6.1's btrfs."""

import pytest
from e2b import CommandExitException, SandboxException
from hutch import only_rootful
from terminal import PATIENCE_S
from waiting import wait_for

SPINNER = "sh -c while :; do :; done"


def start_spinner(machine, sandbox):
    """Returns its pid on the host."""
    sandbox.commands.run("exec sh -c 'while :; do :; done'", background=True).disconnect()
    return machine.wait_until(f"pgrep --full --exact '{SPINNER}'")


def test_full_pause_keeps_the_processes_and_uses_no_cpu(machine, hutch, sandbox):
    spinner = start_spinner(machine, sandbox)
    cpu_used = f"grep usage_usec {hutch.cgroup(sandbox)}/cpu.stat"

    sandbox.pause(mode="full")
    machine.run(f"grep 'frozen 1' {hutch.cgroup(sandbox)}/cgroup.events")
    at_pause = machine.run(cpu_used)
    assert hutch.create().commands.run("echo neighbour").stdout == "neighbour\n"
    assert machine.run(cpu_used) == at_pause

    sandbox.connect()
    ticks = f"cut -d' ' -f14 /proc/{spinner}/stat"
    machine.wait_until(f"test $({ticks}) -gt {machine.run(ticks)}")
    assert len(sandbox.commands.list()) == 1


def test_filesystem_pause_keeps_only_the_files(machine, hutch, sandbox):
    spinner = start_spinner(machine, sandbox)
    digest = sandbox.commands.run("head -c 4M /dev/urandom >data; md5sum data").stdout

    sandbox.pause(mode="filesystem")
    machine.run(f"! test -d /proc/{spinner} && ! test -d {hutch.cgroup(sandbox)}")

    sandbox.connect()
    assert sandbox.commands.list() == []
    assert sandbox.commands.run("md5sum data").stdout == digest


def test_kill_of_a_frozen_sandbox_leaves_nothing(machine, hutch, sandbox):
    spinner = start_spinner(machine, sandbox)
    sandbox.pause(mode="full")

    assert sandbox.kill()
    hutch.wait_until_removed(sandbox)
    machine.run(f"! test -d /proc/{spinner}")


@pytest.mark.parametrize("mode", ["full", "filesystem"])
@only_rootful
def test_sandbox_with_a_full_disk_resumes_and_can_free_it(hutch, mode):
    sandbox = hutch.create(disk_mb=16)
    fill = "head -c 32M /dev/zero >>big"
    with pytest.raises(CommandExitException, match="Disk quota exceeded"):
        sandbox.commands.run(fill)
    size = sandbox.files.get_info("big").size

    sandbox.pause(mode=mode)
    sandbox.connect()
    assert sandbox.files.get_info("big").size == size
    with pytest.raises(CommandExitException, match="Disk quota exceeded"):
        sandbox.commands.run(fill)

    sandbox.commands.run("rm big")
    again = "head -c 8M /dev/zero >again && echo written || true"
    wait_for(lambda: sandbox.commands.run(again).stdout, "the space to come back", PATIENCE_S)


@pytest.mark.parametrize("mode", ["full", "filesystem"])
@only_rootful
def test_sandbox_pauses_and_resumes_while_the_pool_is_full(machine, hutch, sandbox, mode):
    sandbox.files.write("note", "kept")
    filler = f"{hutch.disks}.filler"
    try:
        for step in "256M", "16M", "1M":
            grow = f"fallocate --offset $(stat --format=%s {filler}) --length {step} {filler}"
            machine.run(f"touch {filler}; while {grow}; do :; done")
        with pytest.raises(SandboxException, match="reserve"):
            hutch.create()

        sandbox.pause(mode=mode)
        assert sandbox.connect().commands.run("cat note; rm note").stdout == "kept"
    finally:
        machine.run(f"rm {filler}; sync")
