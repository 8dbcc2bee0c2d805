"""How long it takes to fork a sandbox, and to pause and resume one."""

import time
from collections.abc import Iterator

from client import Hutch, Sandbox
from lab import Lab
from latency import SPACED, Contender, race, timed
from result import Result, Target
from rivals import TRUE, spawn

FILES = 16384
FILE_BYTES = (1 << 30) // FILES
FILL = f"head -c 1G /dev/urandom | split --bytes {FILE_BYTES} -d --suffix-length 5 - /var/tmp/"
HAS_LAST_FILE = ("/bin/test", "-s", f"/var/tmp/{FILES - 1}")


def fork_and_check(hutch: Hutch, source: Sandbox, *check: str) -> float:
    start = time.perf_counter()
    copy = hutch.fork(source)
    elapsed = time.perf_counter() - start
    hutch.run(copy, *check)
    hutch.kill(copy)
    return elapsed


def pause_and_resume(hutch: Hutch, sandbox: Sandbox) -> float:
    elapsed = timed(lambda: hutch.pause(sandbox))
    return elapsed + timed(lambda: hutch.resume(sandbox))


def fork(lab: Lab) -> Iterator[Result]:
    empty, full = lab.hutch.create(), lab.hutch.create()
    lab.hutch.run(full, "/bin/sh", "-c", FILL)
    # A pause writes the files to disk. `sync` in a sandbox does not, as its overlay is volatile.
    pause_and_resume(lab.hutch, full)

    contenders: dict[str, Contender] = {
        "empty": lambda: fork_and_check(lab.hutch, empty, TRUE),
        "1 GiB": lambda: fork_and_check(lab.hutch, full, *HAS_LAST_FILE),
    }
    samples = race(contenders, lab.runs, SPACED)
    yield Result(f"A fork, {SPACED.name}", "ms", samples, "empty", Target("1 GiB", 2))
    lab.hutch.kill(empty)
    lab.hutch.kill(full)


def pause(lab: Lab) -> Iterator[Result]:
    sandbox = lab.hutch.create()
    contenders: dict[str, Contender] = {
        "crun run": lambda: spawn(lab.rivals.crun_run),
        "hutch": lambda: pause_and_resume(lab.hutch, sandbox),
    }
    samples = race(contenders, lab.runs, SPACED)
    lab.hutch.run(sandbox, TRUE)
    title = f"A pause and a resume, {SPACED.name}"
    yield Result(title, "ms", samples, "crun run", Target("hutch", 1))
    lab.hutch.kill(sandbox)
