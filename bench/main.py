"""Runs the measures on a server of its own, and prints each result as a Markdown table."""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import create
import density
import latency
import lifecycle
import network
import scripts
import sdk
import throughput
import workspace
from lab import Lab, open_lab
from result import Result

# They run in this order. Those that start servers come before those that use `Lab.rivals`.
MEASURES: dict[str, Callable[[Lab], Iterable[Result]]] = {
    "download": network.download,
    "network": network.cost_to_create,
    "create": create.create,
    "burst": create.burst,
    "neighbour": create.neighbour,
    "sdk": sdk.sdk,
    "command": latency.command,
    "fork": lifecycle.fork,
    "pause": lifecycle.pause,
    "workspace": workspace.workspace,
    "scripts": scripts.scripts,
    "files": throughput.files,
    "output": throughput.output,
    "density": density.density,  # last, as it leaves the kernel's memory cgroups larger
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="of each contender (default 100)")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    for name in arguments.measures:
        if name not in MEASURES:
            parser.error(f"there is no measure {name}: choose from {', '.join(MEASURES)}")
    return arguments


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    rivals = [
        subprocess.check_output([program, "--version"], text=True).splitlines()[0]
        for program in ("crun", "bwrap")
    ]
    return (
        f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()}), "
        f"Linux {platform.release()}, {', '.join(rivals)}, load average {os.getloadavg()[0]:.2f}"
    )


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    print(describe_machine(), flush=True)

    verdicts: list[bool] = []
    with open_lab(arguments.runs) as lab:
        for name in sorted(arguments.measures or MEASURES, key=list(MEASURES).index):
            for result in MEASURES[name](lab):
                print(f"\n{result}", flush=True)
                verdicts += map(result.meets, result.targets)
    print(f"\nTargets: {verdicts.count(True)} met, {verdicts.count(False)} missed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
