"""A create and `node -v` through E2B's own Python SDK, beside the parts that it is made of."""

import os
import time
from collections.abc import Iterator
from functools import partial

from client import Hutch
from e2b import Sandbox
from lab import Lab
from latency import SPACED, Contender, race, timed
from result import Result
from rivals import TRUE

WHOLE = "SDK: create and `node -v`"


def through_sdk(*, count_command: bool) -> float:
    start = time.perf_counter()
    sandbox = Sandbox.create()
    created = time.perf_counter()
    version = sandbox.commands.run("node -v").stdout
    ran = time.perf_counter()
    sandbox.kill()
    if not version.startswith("v"):
        raise RuntimeError(f"node -v printed {version!r}")
    return (ran if count_command else created) - start


def through_socket(hutch: Hutch, *command: str) -> float:
    start = time.perf_counter()
    sandbox = hutch.create()
    elapsed = time.perf_counter() - start
    if command:
        elapsed += timed(lambda: hutch.run(sandbox, *command))
    hutch.kill(sandbox)
    return elapsed


def sdk(lab: Lab) -> Iterator[Result]:
    os.environ.pop("E2B_DEBUG", None)
    os.environ.update(lab.server.env())
    bare = partial(through_socket, lab.hutch)
    contenders: dict[str, Contender] = {
        "bare: create": bare,
        "bare: create and `/bin/true`": partial(bare, TRUE),
        "bare: create and a login shell": partial(bare, "/bin/bash", "-l", "-c", "true"),
        "bare: create and `node -v` in one": partial(bare, "/bin/bash", "-l", "-c", "node -v"),
        "SDK: create": partial(through_sdk, count_command=False),
        WHOLE: partial(through_sdk, count_command=True),
    }
    samples = race(contenders, lab.runs, SPACED)
    yield Result(f"A stock SDK, {SPACED.name}", "ms", samples, WHOLE)
