"""What an agent's call costs when its workspace is large and nothing in it changes."""

from collections.abc import Iterator

from lab import Lab
from latency import BACK_TO_BACK, SPACED, Contender, race, timed
from result import Result, Target

DIRECTORIES = FILES_IN_EACH = 100
FILL = f"""
    for d in $(seq {DIRECTORIES}); do
        mkdir $d; for f in $(seq {FILES_IN_EACH}); do echo $d $f > $d/$f; done
    done
"""
LAST_FILE = f"{DIRECTORIES}/{FILES_IN_EACH}"
FULL = f"{DIRECTORIES * FILES_IN_EACH:,} files"


def workspace(lab: Lab) -> Iterator[Result]:
    call = lab.hutch.call_tool
    call("full", "sandbox_run", code=FILL, timeout_ms=600_000)
    call("full", "artifact_get_by_path", path=LAST_FILE)

    contenders: dict[str, Contender] = {
        "empty": lambda: timed(lambda: call("empty", "sandbox_run", code="true")),
        FULL: lambda: timed(lambda: call("full", "sandbox_run", code="true")),
    }
    for pace in SPACED, BACK_TO_BACK:
        samples = race(contenders, lab.runs, pace)
        yield Result(f"An agent's call, {pace.name}", "ms", samples, "empty", Target(FULL, 2))
    for key in "empty", "full":
        call(key, "sandbox_kill")
