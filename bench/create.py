"""How long it takes to make a sandbox and run /bin/true in it: alone, in a crowd, and disturbed."""

import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from client import Hutch, Sandbox
from lab import Lab
from latency import SPACED, Contender, Pace, race
from result import Result, Target
from rivals import TRUE, spawn
from server import Server

COLD = "hutch, no spares"
CROWD = 100
SUSTAINED = Pace("back to back, with the kill", burst=200, waits_for_quiet=True)
IN_WAVES = Pace(f"{CROWD} at once", burst=1, waits_for_quiet=True, warm_up_runs=1)

# The first fills the page cache, and the second keeps the disk's queue full.
WRITERS = (
    "cd; write() { while dd if=/dev/zero bs=1M conv=notrunc $@; do :; done; }; "
    "{ write of=cached count=1024 & write of=direct count=512 oflag=direct & } >/dev/null 2>&1"
)


def create_and_run(hutch: Hutch, *, count_kill: bool) -> float:
    start = time.perf_counter()
    sandbox = hutch.create()
    hutch.run(sandbox, TRUE)
    ran = time.perf_counter()
    hutch.kill(sandbox)
    return (time.perf_counter() if count_kill else ran) - start


def create(lab: Lab) -> Iterator[Result]:
    for pace, runs, targets in (
        (SPACED, lab.runs, [Target("hutch", 0.2), Target("hutch", 1, baseline="bubblewrap")]),
        (SUSTAINED, lab.runs * 10, [Target("hutch", 0.9), Target(COLD, 0.9)]),
    ):
        contenders: dict[str, Contender] = {
            "fork+exec": lab.rivals.fork_exec,
            "bubblewrap": partial(spawn, lab.rivals.bubblewrap),
            "crun run": partial(spawn, lab.rivals.crun_run),
            "hutch": partial(create_and_run, lab.hutch, count_kill=pace is SUSTAINED),
            COLD: partial(create_and_run, lab.cold_hutch, count_kill=pace is SUSTAINED),
        }
        samples = race(contenders, runs, pace)
        yield Result(f"A new sandbox, {pace.name}", "ms", samples, "crun run", *targets)


def create_crowd(server: Server) -> float:
    """Each has a connection and a thread, which are made before the clock starts."""
    started: list[float] = []
    line = threading.Barrier(CROWD, lambda: started.append(time.perf_counter()))

    def take_part(hutch: Hutch) -> tuple[Sandbox, float]:
        line.wait()
        sandbox = hutch.create()
        hutch.run(sandbox, TRUE)
        return sandbox, time.perf_counter()

    with ExitStack() as stack, ThreadPoolExecutor(CROWD) as pool:
        clients = [
            stack.enter_context(closing(Hutch(server.url, server.key))) for _ in range(CROWD)
        ]
        outcomes = list(pool.map(take_part, clients))
        for sandbox, _ in outcomes:
            clients[0].kill(sandbox)
    return max(ended for _, ended in outcomes) - started[0]


def burst(lab: Lab) -> Iterator[Result]:
    contenders: dict[str, Contender] = {
        "crun run": partial(spawn, *lab.rivals.crun_runs(CROWD)),
        "hutch": partial(create_crowd, lab.server),
        COLD: partial(create_crowd, lab.cold_server),
    }
    samples = race(contenders, max(lab.runs // 10, 1), IN_WAVES)
    yield Result(f"New sandboxes, {IN_WAVES.name}", "ms", samples, "crun run", Target("hutch", 0.7))


def mib_written() -> float:
    """To every block device, so what goes through the pool's loop device counts twice."""
    found = re.search(r"^pgpgout (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)
    assert found
    return int(found[1]) / 1024


@contextmanager
def writing_neighbour(hutch: Hutch) -> Iterator[None]:
    sandbox = hutch.create()
    hutch.run(sandbox, "/bin/sh", "-c", WRITERS)
    start, written = time.monotonic(), mib_written()
    yield
    rate = (mib_written() - written) / 2 / (time.monotonic() - start)
    hutch.run(sandbox, "/bin/sh", "-c", "until [ $(pgrep -cx dd) = 2 ]; do timeout 0.01 true; done")
    hutch.kill(sandbox)
    print(f"\nThe neighbour wrote {rate:.0f} MiB/s to disk.")


def neighbour(lab: Lab) -> Iterator[Result]:
    for name, hutch in ("hutch", lab.hutch), (COLD, lab.cold_hutch):
        contenders: dict[str, Contender] = {
            "crun run": partial(spawn, lab.rivals.crun_run),
            name: partial(create_and_run, hutch, count_kill=False),
        }
        with writing_neighbour(hutch):
            samples = race(contenders, lab.runs * 2, SPACED)
        targets = [Target(name, 1, percentile=99)] if hutch is lab.hutch else []
        title = f"A new sandbox beside one that writes flat out, {SPACED.name}"
        yield Result(title, "ms", samples, "crun run", *targets)
