"""JavaScript through hutch's HTTP API, beside Executor's QuickJS runtime in a process of Node's."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial

from lab import Lab
from latency import BACK_TO_BACK, SPACED, Contender, race, timed
from result import Result, Target
from server import ROOT

RIVAL = "Executor, in process"
WARM_UP_RUNS = 500  # for V8 to compile the rival's hot paths
TRIVIAL = "return 1 + 1"
BUSY = (
    "const fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2)); const seen = new Map();"
    "for (let i = 0; i < 20000; i++) seen.set(`key${i % 500}`, [i]); return fib(25) + seen.size"
)


def run_rival(node: subprocess.Popen[str], code: str, expected: int) -> float:
    """It times itself, so the pipe to it does not count."""
    assert node.stdin
    assert node.stdout
    print(code, file=node.stdin, flush=True)
    seconds, outcome = json.loads(node.stdout.readline())
    if outcome["result"] != expected:
        raise RuntimeError(f"the rival's script failed: {outcome}")
    return float(seconds)


def scripts(lab: Lab) -> Iterator[Result]:
    command = ["node", str(ROOT / "tests/js/reference.js")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        for _ in range(WARM_UP_RUNS):
            run_rival(node, TRIVIAL, 2)
        for title, code, expected, pace in (
            ("A trivial script", TRIVIAL, 2, SPACED),
            ("A trivial script", TRIVIAL, 2, BACK_TO_BACK),
            ("A script that computes", BUSY, 75525, BACK_TO_BACK),
        ):
            contenders: dict[str, Contender] = {
                RIVAL: partial(run_rival, node, code, expected),
                "hutch": partial(timed, partial(lab.hutch.execute, code, expected)),
            }
            samples = race(contenders, lab.runs, pace)
            yield Result(f"{title}, {pace.name}", "ms", samples, RIVAL, Target("hutch", 1))
