"""The scripts that decide whether CI passes must be able to say no."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
PASS = '<testcase name="good"/>'
CUT_SHORT = "==8==Unable to get registers from thread 7.\n"


def run_on(script, directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    command = [sys.executable, SCRIPTS / script, directory]
    return subprocess.run(command, capture_output=True, text=True)


def runner(status, cases):
    return {"b.status": str(status), "b.xml": f"<testsuite>{cases}</testsuite>"}


@pytest.mark.parametrize(
    ("files", "passed", "failed"),
    [
        pytest.param(runner(0, PASS), 2, 0, id="nothing"),
        pytest.param(runner(1, "<testcase><failure/></testcase>"), 1, 1, id="a failure"),
        pytest.param(runner(1, "<testcase><error/></testcase>"), 1, 1, id="an error"),
        pytest.param(runner(0, "<testcase><skipped/></testcase>"), 1, 1, id="a skip"),
        pytest.param(runner(0, ""), 1, 1, id="an empty suite"),
        pytest.param(runner(86, PASS), 2, 1, id="a bad exit after passing"),
        pytest.param({"b.status": "0"}, 1, 1, id="a missing report"),
        pytest.param({"sanitizer.7": "data race"}, 1, 1, id="a sanitizer's report"),
        pytest.param({"sanitizer.7": CUT_SHORT}, 1, 0, id="a leak check that was cut short"),
        pytest.param({"sanitizer.7": CUT_SHORT + "leak"}, 1, 1, id="one that had found something"),
    ],
)
def test_the_tally_counts_whatever_went_wrong(tmp_path, files, passed, failed):
    result = run_on("tally.py", tmp_path, {"a.status": "0", "a.xml": PASS, **files})
    assert result.stdout.splitlines()[-1] == f"{passed} passed, {failed} failed"
    assert result.returncode == failed


@pytest.mark.parametrize(
    ("file", "header", "allowed"),
    [
        ("api/e2b/x.c", '"sandbox/sandbox.h"', True),
        ("sandbox/x.c", '"api/api.h"', False),
        ("guest/x.c", '"wire/frame.h"', True),
        ("guest/x.c", '"warden/warden.h"', False),
        ("server/x.c", '"warden/warden.h"', False),
        ("cli/x.c", '"client/client.h"', True),
        ("cli/x.c", '"store/store.h"', False),
        ("cli/x.c", "<store/store.h>", False),
        ("cli/x.c", '"base/../store/store.h"', False),
        ("store/x.c", "<sqlite3.h>", True),
        ("auth/x.c", "<sqlite3.h>", False),
        ("api/x.c", '"sandbox/profiles/native.h"', False),
        ("unplanned/x.c", "<stdio.h>", False),
    ],
)
def test_the_rule_on_includes(tmp_path, file, header, allowed):
    result = run_on("check_includes.py", tmp_path, {file: f"#include {header}\n"})
    assert (result.returncode, file in result.stderr) == ((0, False) if allowed else (1, True))
