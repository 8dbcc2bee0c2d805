"""What can befall a sandbox's guest, brought about from the host."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from helpers import cgroups_of, host_pids, range_claims
from server import children
from waiting import wait_for

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def kill_guest(sandbox_id):
    os.kill(host_pids(sandbox_id)["hutch-guest"], signal.SIGKILL)
    for cgroup in cgroups_of(sandbox_id):
        # On cgroup v1, a frozen process dies only once it is thawed.
        with suppress(OSError), (cgroup / "freezer.state").open("r+") as state:
            state.write("THAWED")
    wait_for(lambda: not host_pids(sandbox_id), "the guest to die")


def starve_guest(sandbox_id):
    """Lowers the guest's own limit on memory to about what it has, so that it cannot grow."""
    (cgroup,) = (path for path in cgroups_of(sandbox_id) if path.name.endswith("guest"))
    if (cgroup / "memory.max").exists():
        (cgroup / "memory.max").write_text((cgroup / "memory.current").read_text())
        return

    def lowered():
        with suppress(OSError):  # Version 1 refuses a limit that it cannot meet at once.
            usage = (cgroup / "memory.usage_in_bytes").read_text()
            for name in ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes"):
                if (cgroup / name).exists():
                    (cgroup / name).write_text(usage)
            return True

    wait_for(lowered, "the kernel to take the limit")


def kill_workers(server):
    """Kills the processes that are doing the warden's work just now."""
    for pid in children(server.warden_pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/comm").read_text() == "hutch-warden\n":  # Guests are there too.
                os.kill(pid, signal.SIGKILL)


def reboot(server):
    """Leaves a server and its sandboxes as a reboot of the host would, and starts it again."""
    server.kill()
    boot_id = BOOT_ID.read_bytes().strip()
    for sandbox_id in server.records():
        kill_guest(sandbox_id)
        wait_for(lambda gone=sandbox_id: remove_cgroups(gone), "its cgroups to empty")
        for claim in range_claims(sandbox_id):
            claim.unlink()

        record = server.state / "records" / sandbox_id
        assert boot_id in record.read_bytes()
        record.write_bytes(record.read_bytes().replace(boot_id, boot_id[::-1]))
    server.start()


def remove_cgroups(sandbox_id):
    for cgroup in cgroups_of(sandbox_id):
        with suppress(OSError):
            cgroup.rmdir()
    return not cgroups_of(sandbox_id)
