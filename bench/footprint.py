"""What the whole machine spends on memory and CPU. Most of a container's cost is the kernel's, and
shows in no process or cgroup."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from server import children, parents

PAGE_KIB = os.sysconf("SC_PAGE_SIZE") // 1024
STEADY_KIB = 1024
LONGEST_WAIT_S = 60
TOTAL = "all"
KTHREADD = 2

# Kernel stacks are among the rest, as most kernels count them twice.
PARTS = {
    "processes' own pages": ("AnonPages", "Shmem"),
    "page tables": ("PageTables",),
    "kernel objects": ("SUnreclaim", "Percpu"),
    "kernel caches": ("SReclaimable",),
}


def memory_kib() -> dict[str, int]:
    """All that is neither free nor the cache of a file on disk."""
    lines = map(str.split, Path("/proc/meminfo").read_text().splitlines())
    table = {name.rstrip(":"): int(figure) for name, figure, *_ in lines}

    # Each CPU keeps free pages of its own, which MemFree leaves out.
    kept = sum(map(int, re.findall(r"count: +(\d+)", Path("/proc/zoneinfo").read_text())))
    spare = table["MemFree"] + kept * PAGE_KIB + table["Active(file)"] + table["Inactive(file)"]
    total = table["MemTotal"] - spare
    parts = {part: sum(table[name] for name in names) for part, names in PARTS.items()}
    return {**parts, "the rest": total - sum(parts.values()), TOTAL: total}


def steady_memory_kib() -> dict[str, int]:
    """The kernel frees namespaces and cgroups well after their last process has gone."""
    latest = memory_kib()
    for _ in range(LONGEST_WAIT_S // 2):
        time.sleep(2)
        earlier, latest = latest, memory_kib()
        if abs(latest[TOTAL] - earlier[TOTAL]) < STEADY_KIB:
            return latest
    raise RuntimeError("the machine's memory is not steady: is something else running?")


def machine_cpu_s() -> float:
    """From the time spent idle, which is measured where the other times are only sampled."""
    whole, *others = Path("/proc/stat").read_text().splitlines()
    _, _, _, idle, iowait, _, _, stolen = map(int, whole.split()[1:9])
    cpus = sum(line.startswith("cpu") for line in others)
    return time.monotonic() * cpus - (idle + iowait + stolen) / os.sysconf("SC_CLK_TCK")


def processes_cpu_s(pids: list[int]) -> float:
    """With their threads, even those that have ended."""
    total = 0.0
    for pid in pids:
        with suppress(OSError):
            total += time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid makes it
    return total


def programs() -> set[int]:
    """Every process but the kernel's threads."""
    return {pid for pid, parent in parents().items() if KTHREADD not in (pid, parent)}


def server_processes(gateway: int, warden: int) -> list[int]:
    return [gateway, warden, *children(warden, "hutch-guest")]
