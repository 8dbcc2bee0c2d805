"""What 2,000 idle sandboxes cost, and whether they slow the server."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from client import Hutch, Sandbox
from footprint import (
    TOTAL,
    machine_cpu_s,
    processes_cpu_s,
    programs,
    server_processes,
    steady_memory_kib,
)
from lab import Lab
from latency import BACK_TO_BACK, SPACED, Contender, race, timed
from result import Result, Target, markdown_table
from rivals import TRUE
from server import Server

FEW, MANY = 200, 2000
LISTED = 10
BUDGET_KIB = 1280.0
WINDOW_S, WINDOWS = 4, 5
WITH_KERNEL, WITH_NONE = "hutch and the kernel", "the same, with no sandbox"
IN_BATCHES = replace(BACK_TO_BACK, waits_for_quiet=True, warm_up_runs=BACK_TO_BACK.burst)
SAMPLED_FOR_S = 15  # after its last command, a sandbox's metrics may be read twice


class Footprints(Result):
    """A column for each contender, and a row for each kind of memory."""

    def __init__(self, parts: dict[str, dict[str, float]]) -> None:
        self.parts = parts
        totals = {name: [each[TOTAL]] for name, each in parts.items()} | {"1.25 MiB": [BUDGET_KIB]}
        targets = Target("hutch", 1), Target("hutch", 1, baseline="1.25 MiB")
        super().__init__(f"Memory for each of {MANY:,} idle", "KiB", totals, "crun", *targets)

    def __str__(self) -> str:
        rows = [[self.unit, *self.parts]]
        for kind in self.parts["hutch"]:
            rows.append([kind, *(f"{each[kind]:.0f}" for each in self.parts.values())])
        return "\n\n".join(
            [f"### {self.title}", markdown_table(rows), *map(self.verdict, self.targets)]
        )


@dataclass
class Crowd:
    server: Server
    hutch: Hutch
    sandboxes: list[Sandbox]

    def grow_to(self, count: int) -> None:
        """Each has run a command. The oldest few share a job, so a list of it passes all others."""
        for number in range(len(self.sandboxes), count):
            job = "first" if number < LISTED else f"job-{number}"
            self.sandboxes.append(self.hutch.create({"team": "bench", "job": job}))
            self.hutch.run(self.sandboxes[-1], TRUE)
        time.sleep(SAMPLED_FOR_S)

    def time_requests(self, runs: int) -> dict[str, list[float]]:
        made: list[Sandbox] = []

        def create(kill_after: int) -> float:
            elapsed = timed(lambda: made.append(self.hutch.create()))
            if len(made) == kill_after:
                while made:
                    self.hutch.kill(made.pop())
            return elapsed

        samples = {}
        for pace in SPACED, IN_BATCHES:
            contenders: dict[str, Contender] = {
                "A create": partial(create, pace.burst),
                "A command": lambda: timed(lambda: self.hutch.run(self.sandboxes[0], TRUE)),
                "A filtered list": lambda: timed(lambda: self.hutch.find("job", "first", LISTED)),
            }
            whole_turns = runs + -runs % pace.burst
            for name, each in race(contenders, whole_turns, pace).items():
                samples[f"{name}, {pace.name}"] = each
        churn = "A create, back to back, each after a kill"
        return samples | race({churn: partial(create, 1)}, runs, BACK_TO_BACK)

    def watch_cpu(self) -> dict[str, list[float]]:
        """Percentages of a core. Other programs count apart, since some scan every process."""
        ours = server_processes(self.server.pid, self.server.warden_pid)
        others = list(programs() - {*ours})

        def read() -> tuple[float, float, float]:
            return machine_cpu_s(), processes_cpu_s(ours), processes_cpu_s(others)

        shares: dict[str, list[float]] = {"hutch": [], WITH_KERNEL: [], "other programs": []}
        for _ in range(WINDOWS):
            before = read()
            time.sleep(WINDOW_S)
            whole, own, other = (
                100 * (now - then) / WINDOW_S for now, then in zip(read(), before, strict=True)
            )
            for column, share in zip(shares.values(), (own, whole - other, other), strict=True):
                column.append(share)
        return shares


def growth_for_each(before: dict[str, int]) -> dict[str, float]:
    return {kind: (kib - before[kind]) / MANY for kind, kib in steady_memory_kib().items()}


def density(lab: Lab) -> Iterator[Result]:
    crowd = Crowd(lab.cold_server, lab.cold_hutch, [])  # so that no spare hides a create's cost
    before = steady_memory_kib()
    cpu = {WITH_NONE: crowd.watch_cpu()[WITH_KERNEL]}
    crowd.grow_to(FEW)
    among_few = crowd.time_requests(lab.runs)
    crowd.grow_to(MANY)
    memory = {"hutch": growth_for_each(before)}
    cpu |= crowd.watch_cpu()
    among_many = crowd.time_requests(lab.runs)
    for sandbox in crowd.sandboxes:
        crowd.hutch.kill(sandbox)

    few, many = f"among {FEW}", f"among {MANY:,}"
    for title, samples in among_few.items():
        yield Result(title, "ms", {few: samples, many: among_many[title]}, few, Target(many, 1.5))
    target = Target(WITH_KERNEL, 2, is_margin=True)
    yield Result(f"CPU with {MANY:,} idle", "% of a core", cpu, WITH_NONE, target)

    # Second, since what a memory cgroup costs depends on the most file systems that the machine has
    # had at once, and crun's containers have more.
    before = steady_memory_kib()
    with ExitStack() as containers:
        for number in range(MANY):
            containers.enter_context(lab.rivals.running_container(f"idle-{number}"))
        memory["crun"] = growth_for_each(before)
    yield Footprints(memory)
