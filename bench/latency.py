"""How contenders take turns, and how long it takes to run /bin/true in a running sandbox."""

import gc
import itertools
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lab import Lab
from result import Result, Target
from rivals import TRUE, spawn

# Does the thing once, checks the outcome, and returns the seconds that count.
Contender = Callable[[], float]

SETTLE_S = 0.1
LONGEST_SETTLE_S = 5


@dataclass(frozen=True)
class Pace:
    """Contenders take turns, each after a pause and each of `burst` runs with none between."""

    name: str
    burst: int
    waits_for_quiet: bool = False  # where a turn leaves more work behind than a pause covers
    warm_up_runs: int = 5


# Pace matters: a move into a cgroup waits for the kernel's RCU, unless another has just done so.
SPACED = Pace("100 ms apart", burst=1)
BACK_TO_BACK = Pace("back to back", burst=20)


def busy_ticks() -> int:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return user + nice + system + irq + softirq


def settle(pace: Pace) -> None:
    for _ in range(round(LONGEST_SETTLE_S / SETTLE_S)):
        before = busy_ticks()
        time.sleep(SETTLE_S)
        if not pace.waits_for_quiet or busy_ticks() - before <= 1:
            return


def race(contenders: dict[str, Contender], runs: int, pace: Pace) -> dict[str, list[float]]:
    """Milliseconds for each run. Turns are shuffled, so none always follows the same rival."""
    for contender, _ in itertools.product(contenders.values(), range(pace.warm_up_runs)):
        contender()

    samples: dict[str, list[float]] = {name: [] for name in contenders}
    gc.disable()
    for done in range(0, runs, pace.burst):
        for name in random.sample(list(contenders), len(contenders)):
            settle(pace)
            samples[name] += [contenders[name]() * 1000 for _ in range(pace.burst)[: runs - done]]
    gc.enable()
    return samples


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def command(lab: Lab) -> Iterator[Result]:
    sandbox = lab.hutch.create()
    with lab.rivals.running_container() as crun_exec:
        contenders: dict[str, Contender] = {
            "HTTP round trip": lambda: timed(lab.hutch.check_health),
            "fork+exec": lab.rivals.fork_exec,
            "crun exec": lambda: spawn(crun_exec),
            "hutch": lambda: timed(lambda: lab.hutch.run(sandbox, TRUE)),
        }
        for pace in SPACED, BACK_TO_BACK:
            samples = race(contenders, lab.runs, pace)
            title = f"A running sandbox, {pace.name}"
            targets = Target("hutch", 2), Target("hutch", 0.5, baseline="crun exec")
            yield Result(title, "ms", samples, "fork+exec", *targets)
    lab.hutch.kill(sandbox)
