"""Adds up a run of scripts/test, from the directory in which it left its results.

Each runner leaves NAME.status, its exit status, and should leave NAME.xml, a JUnit report. Each
process in which a sanitizer found something leaves sanitizer.PID.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

# All that the leak check leaves, if anything, when a test kills a process that is already exiting.
CUT_SHORT = re.compile(r"^==\d+==Unable to get registers from thread \d+\.\n", re.MULTILINE)


class Outcome(NamedTuple):
    name: str
    problem: str | None = None


def judge(case: ElementTree.Element) -> Outcome:
    name = case.get("name", "a nameless test")
    for detail in case:
        if detail.tag in ("failure", "error", "skipped"):
            reason = (detail.get("message") or detail.text or "").strip()
            return Outcome(name, f"{detail.tag}: {reason[:500]}")
    return Outcome(name)


def runner_outcomes(status_file: Path) -> Iterator[Outcome]:
    status = int(status_file.read_text())
    try:
        report = ElementTree.parse(status_file.with_suffix(".xml"))
    except (OSError, ElementTree.ParseError) as error:
        yield Outcome("its runner", f"exited with {status} and left no usable report: {error}")
        return

    outcomes = [judge(case) for case in report.iter("testcase")]
    yield from outcomes
    if not outcomes:
        yield Outcome("its runner", "ran no test")
    elif status != 0 and not any(outcome.problem for outcome in outcomes):
        yield Outcome("its runner", f"exited with {status}")


def suite_outcomes(results: Path) -> Iterator[tuple[str, Outcome]]:
    for status_file in sorted(results.glob("*.status")):
        for outcome in runner_outcomes(status_file):
            yield status_file.stem, outcome
    for report in sorted(results.glob("sanitizer.*")):
        if finding := CUT_SHORT.sub("", report.read_text(errors="replace")):
            yield "sanitizer", Outcome(f"process {report.suffix[1:]}", finding)


def main(results: Path) -> int:
    passed: Counter[str] = Counter()
    failed = 0
    for runner, outcome in suite_outcomes(results):
        if outcome.problem is None:
            passed[runner.partition("-")[0]] += 1
        else:
            failed += 1
            print(f"FAILED {runner}: {outcome.name}: {outcome.problem}")

    if len(passed) > 1:
        print("Passes by suite:", ", ".join(f"{suite} {n}" for suite, n in passed.items()))
    print(f"{passed.total()} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
