"""What hutch is for, through today's SDK in both its forms and through an older one."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
from e2b import AsyncSandbox, CommandExitException, PtySize, Sandbox, TimeoutException
from helpers import python_command, sh, wait_until_removed
from server import ROOT
from waiting import PATIENCE_S

OLD_SDK_PYTHON = os.environ.get("HUTCH_OLD_SDK_PYTHON", ROOT / "build/venv-old-sdk/bin/python")

PROJECT = {
    "primes/__init__.py": """
def below(limit):
    return [n for n in range(2, limit) if all(n % d for d in range(2, n))]
""",
    "primes/__main__.py": """
import json, primes
print(json.dumps(primes.below(30)))
""",
    "test_primes.py": """
import unittest, primes

class Primes(unittest.TestCase):
    def test_small(self):
        self.assertEqual(primes.below(10), [2, 3, 5, 7])

    def test_none(self):
        self.assertEqual(primes.below(2), [])
""",
}
UPLOAD = [{"path": f"/work/{name}", "data": source} for name, source in PROJECT.items()]
RESULT = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]


def test_a_project_is_uploaded_tested_and_its_result_downloaded(server):
    sandbox = Sandbox.create()
    sandbox.files.write_files(UPLOAD)
    assert "Ran 2 tests" in sandbox.commands.run("python3 -m unittest", cwd="/work").stderr

    sh(sandbox, "python3 -m primes > result.json", cwd="/work")
    assert json.loads(sandbox.files.read("/work/result.json")) == RESULT

    assert sandbox.kill()
    assert not sandbox.is_running()
    wait_until_removed(server, sandbox.sandbox_id)


def test_a_failing_project_reports_its_failure(sandbox):
    sandbox.files.write_files(UPLOAD)
    sandbox.files.write("/work/primes/__init__.py", "def below(limit): return []")
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.run("python3 -m unittest", cwd="/work")
    assert failure.value.exit_code == 1
    assert "FAIL: test_small" in failure.value.stderr


def test_the_async_sdk_does_the_same_job(server):
    async def job():
        async with await AsyncSandbox.create() as sandbox:
            await sandbox.files.write_files(UPLOAD)
            tests, _ = await asyncio.gather(
                sandbox.commands.run("python3 -m unittest", cwd="/work"),
                sandbox.commands.run("python3 -m primes > result.json", cwd="/work"),
            )
            assert "Ran 2 tests" in tests.stderr
            again = await AsyncSandbox.connect(sandbox.sandbox_id)
            assert json.loads(await again.files.read("/work/result.json")) == RESULT
        assert not await sandbox.is_running()

    asyncio.run(job())


def test_the_async_sdk_feeds_commands_and_terminals_and_times_out(sandbox):
    async def job():
        box = await AsyncSandbox.connect(sandbox.sandbox_id)
        upper = python_command("import sys; print(sys.stdin.read().upper())")
        command = await box.commands.run(upper, background=True, stdin=True)
        await command.send_stdin("quiet")
        await command.close_stdin()
        assert (await command.wait()).stdout == "QUIET\n"

        screen = bytearray()
        terminal = await box.pty.create(PtySize(rows=24, cols=80), on_data=screen.extend)
        await box.pty.send_stdin(terminal.pid, b"echo $((6 * 7)); exit\n")
        await asyncio.wait_for(terminal.wait(), PATIENCE_S)
        assert b"42\r\n" in screen

        with pytest.raises(TimeoutException):
            await box.commands.run("sleep 600", timeout=0.3)

    asyncio.run(job())


def test_an_sdk_from_before_2_51_creates_connects_and_runs(server, sandbox):
    sandbox.files.write("greeting", "from the new SDK")
    program = Path(__file__).with_name("old_sdk_client.py")
    report = subprocess.check_output([OLD_SDK_PYTHON, program, sandbox.sandbox_id])
    assert json.loads(report) == {
        "generation": "old",
        "read from the new SDK's sandbox": "from the new SDK",
        "ran": "42 hello\n",
        "streamed": "x" * 100,
        "listed": 1,
        "killed": True,
        "running afterwards": False,
    }
