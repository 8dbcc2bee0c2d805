"""Each limit binds on cgroup v2 and 6.1's btrfs, and the same work succeeds under a wider one."""

import pytest
from e2b import CommandExitException, NotEnoughSpaceException
from hutch import only_rootful
from terminal import PATIENCE_S
from waiting import wait_for

PROCESS_LIMIT = 64  # as in root/etc/hutch/

COUNT_FORKS = """
import os, signal
children = []
try:
    while len(children) < 200:
        children.append(os.fork() or signal.pause())
except BlockingIOError:
    pass
for child in children:
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
print(len(children))
"""


def test_memory_hog_is_killed_and_the_error_says_why(hutch):
    hog = "python3 -c 'print(len(b\"x\" * (128 << 20)) >> 20)'"
    assert hutch.create(memory_mb=256).commands.run(hog).stdout == "128\n"

    small = hutch.create(memory_mb=64)
    with pytest.raises(CommandExitException) as failure:
        small.commands.run(hog)
    assert "memory" in failure.value.error and "64" in failure.value.error
    assert small.commands.run("echo alive").stdout == "alive\n"


def test_sandbox_that_was_a_spare_has_its_limits(machine, hutch):
    def take_a_spare():
        made_ahead = machine.run(f"ls {hutch.scope}")
        sandbox = hutch.create(memory_mb=64)
        return sandbox.sandbox_id in made_ahead and sandbox

    with pytest.raises(CommandExitException) as failure:
        wait_for(take_a_spare, "a spare to be taken").commands.run("tail /dev/zero")
    assert "memory" in failure.value.error and "64" in failure.value.error


def test_many_small_hogs_leave_the_sandbox_answering(hutch):
    sandbox = hutch.create(memory_mb=64)
    hogs = "for i in {1..8}; do tail /dev/zero & done; for i in $(jobs -p); do wait $i; done"
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.run(hogs, timeout=PATIENCE_S)
    assert "memory" in failure.value.error
    assert sandbox.commands.run("echo alive").stdout == "alive\n"


def test_forks_stop_at_the_limit(machine, hutch, sandbox):
    sandbox.files.write("forks.py", COUNT_FORKS)
    count = "exec python3 forks.py"
    assert int(sandbox.commands.run(count).stdout) == PROCESS_LIMIT - 1

    machine.run(f"echo max >$(echo {hutch.cgroup(sandbox)})/work/pids.max")
    assert int(sandbox.commands.run(count).stdout) == 200


def test_sandbox_full_of_processes_can_be_put_right(machine, hutch, sandbox):
    fill = "import os, time\nwhile True:\n  try: os.fork()\n  except OSError: time.sleep(999)"
    crowd = sandbox.commands.run(f"exec python3 -c '{fill}'", background=True, timeout=0)
    count = f"$(cat {hutch.cgroup(sandbox)}/work/pids.current)"
    machine.wait_until(f"test {count} = {PROCESS_LIMIT}")

    assert sandbox.commands.run("echo alive").stdout == "alive\n"
    assert crowd.kill()
    machine.wait_until(f"test {count} = 0")


@pytest.fixture
def second_cpu(machine):
    switch = "/sys/devices/system/cpu/cpu1/online"
    machine.run(f"echo 1 >{switch}")
    yield
    machine.run(f"echo 0 >{switch}")


def test_busy_sandbox_gets_no_more_cpus_than_it_has(hutch, second_cpu):
    def cpus_used(sandbox):
        spin = "timeout 5 sh -c 'while :; do :; done'"
        result = sandbox.commands.run(f"TIMEFORMAT=%P; time {{ {spin} & {spin} & wait; }}")
        return float(result.stderr) / 100

    assert cpus_used(hutch.create(cpus=1)) < 1.15 < cpus_used(hutch.create(cpus=2))


@only_rootful
def test_disk_stops_at_its_quota_and_recovers(hutch):
    write = "dd if=/dev/zero of=big bs=1M count=96 status=none"
    hutch.create(disk_mb=256).commands.run(write)

    small = hutch.create(disk_mb=64)
    with pytest.raises(CommandExitException, match="Disk quota exceeded"):
        small.commands.run(write)
    assert 48 << 20 < small.files.get_info("big").size <= 64 << 20
    with pytest.raises(NotEnoughSpaceException):
        small.files.write("more", bytes(20 << 20))

    small.commands.run("rm -f big more")
    again = "dd if=/dev/zero of=again bs=1M count=32 status=none && echo written || true"
    wait_for(lambda: small.commands.run(again).stdout, "the space to come back", PATIENCE_S)


@only_rootful
def test_quota_groups_of_killed_sandboxes_do_not_pile_up(machine, hutch, sandbox):
    present = f"test -d {hutch.quota_group(sandbox)}"
    machine.run(f"btrfs filesystem sync {hutch.disks} && {present}")

    sandbox.kill()
    hutch.wait_until_removed(sandbox)
    hutch.wait_until_space_is_freed()
    living = hutch.create(disk_mb=16)
    for _ in range(100):
        hutch.create().kill()
        if machine.attempt(present)[0]:
            break
    machine.run(f"! {present}")

    assert machine.run("cat /sys/fs/btrfs/*/qgroups/inconsistent") == "0"
    with pytest.raises(CommandExitException, match="Disk quota exceeded"):
        living.commands.run("head -c 32M /dev/zero >big")
