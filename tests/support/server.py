#!/usr/bin/env python3
"""A disposable hutch server for tests and benchmarks. It needs root and only the standard library.

    python3 tests/support/server.py -- COMMAND...

runs COMMAND with the HUTCH_* and E2B_* variables of a fresh server, and also HUTCH_TEST_STATE and
HUTCH_TEST_OPERATOR_KEY. HUTCH_BUILD names the build directory, and HUTCH_TEST_BASE the directory
that keeps the base layer between runs.
"""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from raw import Client
from waiting import PATIENCE_S, wait_for

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HUTCH_BUILD", ROOT / "build")).resolve()
BASE = Path(os.environ.get("HUTCH_TEST_BASE", ROOT / "build/test-base")).resolve()
HUTCH = BUILD / "hutch"

BASE_BUILD_TIMEOUT_S = 900
SMALL_POOL = {"pool_gb": 2, "reserve_mb": 128}
SANITIZER_REPORT = re.compile(r"^.*(?:\w+Sanitizer|runtime error:)", re.MULTILINE)


class Server:
    """One state directory, and the server that runs on it from time to time.

    Keyword arguments are the settings file's keys. `settings` may be changed between starts.
    There are no spares unless they are asked for, so that all that it holds is what a test made.
    Use it in a `with` block, or call `start` and later `close`.
    """

    def __init__(self, *, share_base: bool = True, **settings: Any) -> None:
        self.settings: dict[str, Any] = {"storage": SMALL_POOL, "spares": 0, **settings}
        self.environment = dict(os.environ)
        self.launcher: list[str] = []  # A program that execs the server, such as prlimit.
        self.listen = "127.0.0.1:0"
        self.process: subprocess.Popen[bytes] | None = None

        # Not /tmp, which may be in memory: the pool is preallocated.
        self.directory = Path(tempfile.mkdtemp(prefix="hutch-test-", dir="/var/tmp"))
        self.directory.chmod(0o755)
        self.config = self.directory / "hutch.yaml"
        self.log_file = self.directory / "log"
        self.log_file.touch()
        self.state = self.directory / "state"
        self.state.mkdir()
        if share_base:
            # The warden builds a missing layer under a lock, so the first server builds for all.
            (BASE / "layers").mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.state / "layers").symlink_to(BASE / "layers")

    def command(self) -> list[str]:
        options = {"--listen": self.listen, "--state": self.state, "--config": self.config}
        return [str(HUTCH), "serve", *(str(word) for pair in options.items() for word in pair)]

    def launch(self) -> None:
        """Starts the server and waits until it listens. A later start takes the same port."""
        assert self.process is None, "the server is running already"
        self.config.write_text(json.dumps(self.settings, indent=2))  # JSON is also YAML.
        url_file = self.state / "data/url"
        url_file.unlink(missing_ok=True)
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.launcher, *self.command()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.environment,
                start_new_session=True,
            )

        def announced() -> str:
            self._check_alive()
            return url_file.read_text().strip() if url_file.exists() else ""

        url = wait_for(announced, "the server to listen")
        if self.listen.endswith(":0"):
            self.listen = urlsplit(url).netloc

    def start(self) -> Self:
        """Starts the server and waits until it can create sandboxes."""
        self.launch()

        def healthy() -> bool:
            self._check_alive()
            return Client(self.url).get("/health").status == 204

        wait_for(healthy, "the server to be ready", BASE_BUILD_TIMEOUT_S)
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Stops the server cleanly. Its sandboxes live on."""
        status = self._end(how, warden_too=False)
        assert status == 0, f"the server exited with {status}:\n{self.log()[-4000:]}"

    def kill(self, *, warden_too: bool = True, announce: Callable[[], None] | None = None) -> None:
        """Does `kill -9` to the gateway and the warden, straight after calling `announce`."""
        self._end(signal.SIGKILL, warden_too=warden_too, announce=announce)

    def wait(self) -> int:
        """The exit status of a server that is expected to end by itself."""
        assert self.process, "the server is not running"
        status = self.process.wait(PATIENCE_S)
        self.process = None
        return status

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """Removes the sandboxes and the state. Fails if the server crashed or a sanitizer spoke."""
        try:
            if self.process:
                self.stop()
        finally:
            self._sweep()
            log = self.log()
            shutil.rmtree(self.directory)
        report = SANITIZER_REPORT.search(log)
        assert not report, f"a sanitizer reported:\n{log[report.start() :][:20000]}"

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        return f"http://{self.listen}"

    @property
    def key(self) -> str:
        return (self.state / "data/default.key").read_text().strip()

    @property
    def operator_key(self) -> str:
        return (self.state / "data/operator.key").read_text().strip()

    @property
    def api(self) -> Client:
        return Client(self.url).with_key(self.key)

    @property
    def operator(self) -> Client:
        return Client(self.url).with_key(self.operator_key)

    @property
    def pid(self) -> int:
        assert self.process, "the server is not running"
        return self.process.pid

    @property
    def warden_pid(self) -> int:
        (warden,) = children(self.pid, "hutch-warden")
        return warden

    def env(self, key: str | None = None) -> dict[str, str]:
        """What `hutch env` prints, for the default key or for `key`."""
        urls = ("HUTCH_URL", "E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL")
        return {
            **dict.fromkeys(urls, self.url),
            **dict.fromkeys(("HUTCH_API_KEY", "E2B_API_KEY"), key or self.key),
            "E2B_DOMAIN": f"localhost:{urlsplit(self.url).port}",
        }

    def log(self) -> str:
        """All that the server has logged, over all of its starts."""
        return self.log_file.read_text(errors="replace")

    def records(self) -> set[str]:
        """The ids of the sandboxes that have processes, or whose removal is unfinished."""
        return {path.name for path in self.state.glob("records/*")}

    def disks(self) -> set[str]:
        """The ids of all that has files: sandboxes, paused or not, and snapshots."""
        # Only the warden sees the pool's mount.
        return set(os.listdir(f"/proc/{self.warden_pid}/cwd/disks"))

    def _check_alive(self) -> None:
        assert self.process, "the server is not running"
        status = self.process.poll()
        if status is not None:
            self.process = None
            raise AssertionError(f"the server exited with {status}:\n{self.log()[-8000:]}")

    def _end(
        self, how: signal.Signals, *, warden_too: bool, announce: Callable[[], None] | None = None
    ) -> int:
        self._check_alive()
        assert self.process
        wardens = []
        for pid in children(self.pid):
            with suppress(ProcessLookupError):  # An upstream server, say, may end at any time.
                wardens.append(os.pidfd_open(pid))
        try:
            if announce:
                announce()
            self.process.send_signal(how)
            for warden in wardens if warden_too else []:
                with suppress(ProcessLookupError):  # It may have seen the gateway go.
                    signal.pidfd_send_signal(warden, how)
            status = self.process.wait(PATIENCE_S)
            self.process = None
            for warden in wardens:
                assert select.select([warden], [], [], PATIENCE_S)[0], "the warden lives on"
            return status
        finally:
            for warden in wardens:
                os.close(warden)

    def _sweep(self) -> None:
        """To a server with no database, every tenant's sandboxes are orphans to remove.

        What has a disk and no record holds nothing outside the state directory, and goes with it.
        """
        if self.process:
            self.kill()
        if self.records():
            shutil.rmtree(self.state / "data")
            try:
                self.start()
                wait_for(lambda: not self.records(), f"the sandboxes in {self.state} to go")
            finally:
                if self.process:
                    self.stop()


def children(pid: int, name: str | None = None) -> list[int]:
    found = [child for child, parent in parents().items() if parent == pid]
    return [child for child in found if not name or name_of(child) == name]


def name_of(pid: int) -> str | None:
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/comm").read_text().strip()
    return None


def parents() -> dict[int, int]:
    """Each process on the host, with its parent."""
    table = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            stat = Path("/proc", name, "stat").read_bytes()
        except (FileNotFoundError, ProcessLookupError):
            continue
        table[int(name)] = int(stat.rpartition(b")")[2].split()[1])
    return table


def main(arguments: list[str]) -> int:
    if len(arguments) < 2 or arguments[0] != "--":
        print(__doc__, file=sys.stderr)
        return 2
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with Server(storage=SMALL_POOL | {"pool_gb": 4}, spares=4) as server:
        environment = {**os.environ, **server.env()}
        environment["HUTCH_TEST_STATE"] = str(server.state)
        environment["HUTCH_TEST_OPERATOR_KEY"] = server.operator_key
        environment.pop("E2B_DEBUG", None)
        return subprocess.call(arguments[1:], env=environment)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
