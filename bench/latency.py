"""How long it takes to run /bin/true, in a new sandbox and in a running one."""

import gc
import itertools
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from client import Hutch
from lab import Lab
from result import Result, Target
from rivals import TRUE, spawn

# Does the thing once, checks the outcome, and returns the seconds that count.
Contender = Callable[[], float]

WARM_UP_RUNS = 5
SETTLE_S = 0.1


@dataclass(frozen=True)
class Pace:
    """Contenders take turns, each after a pause and each of `burst` runs with none between."""

    name: str
    burst: int


# Pace matters: a move into a cgroup waits for the kernel's RCU, unless another has just done so.
SPACED = Pace("100 ms apart", burst=1)
BACK_TO_BACK = Pace("back to back", burst=20)


def race(contenders: dict[str, Contender], runs: int, pace: Pace) -> dict[str, list[float]]:
    """Milliseconds for each run. Turns are shuffled, so none always follows the same rival."""
    for contender, _ in itertools.product(contenders.values(), range(WARM_UP_RUNS)):
        contender()

    samples: dict[str, list[float]] = {name: [] for name in contenders}
    gc.disable()
    for done in range(0, runs, pace.burst):
        for name in random.sample(list(contenders), len(contenders)):
            time.sleep(SETTLE_S)
            samples[name] += [contenders[name]() * 1000 for _ in range(pace.burst)[: runs - done]]
    gc.enable()
    return samples


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def create_and_run(hutch: Hutch, *, count_kill: bool) -> float:
    start = time.perf_counter()
    sandbox = hutch.create()
    hutch.run(sandbox, TRUE)
    ran = time.perf_counter()
    hutch.kill(sandbox)
    return (time.perf_counter() if count_kill else ran) - start


def create(lab: Lab) -> Iterator[Result]:
    contenders: dict[str, Contender] = {
        "fork+exec": lab.rivals.fork_exec,
        "bubblewrap": lambda: spawn(lab.rivals.bubblewrap),
        "crun run": lambda: spawn(lab.rivals.crun_run),
        "hutch": lambda: create_and_run(lab.hutch, count_kill=False),
        "hutch, and the kill": lambda: create_and_run(lab.hutch, count_kill=True),
    }
    for pace, target in (SPACED, Target("hutch", 0.5)), (BACK_TO_BACK, None):
        samples = race(contenders, lab.runs, pace)
        yield Result(f"A new sandbox, {pace.name}", "ms", samples, "crun run", target)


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
            yield Result(title, "ms", samples, "crun exec", Target("hutch", 0.5))
    lab.hutch.kill(sandbox)
