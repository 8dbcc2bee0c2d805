"""How fast 1 GiB goes into and out of a sandbox, as a file and as a command's output."""

import base64
import json
import os
import random
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from client import FRAME, STREAM
from file_server import open_nginx
from lab import Lab
from latency import Contender, timed
from result import Result, Target
from server import children

MIB = 1 << 20
SIZE = 1 << 30
RUNS_MAX = 5
GROWTH_MAX_MIB = 8
HALF = Target("hutch", 0.5, is_floor=True)
INSIDE = "/home/user/contents"
CURL = ["curl", "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*"]


def curl(arguments: list[str]) -> tuple[float, int]:
    """The seconds by curl's own clock, and the size of the reply, which is discarded."""
    report = ["--output", os.devnull, "--write-out", "%{time_total} %{size_download}"]
    seconds, size = subprocess.check_output([*CURL, *report, *arguments]).split()
    return float(seconds), int(size)


def fetch(arguments: list[str], least_size: int) -> float:
    seconds, size = curl(arguments)
    if size < least_size:
        raise RuntimeError(f"the reply ended after {size} bytes")
    return seconds


def pieces_of_file(reply: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(reply.read, MIB), b"")


def pieces_of_output(reply: IO[bytes]) -> Iterator[bytes]:
    status = None
    while header := reply.read(FRAME.size):
        event = json.loads(reply.read(FRAME.unpack(header)[1])).get("event", {})
        status = event.get("end", {}).get("status", status)
        yield base64.b64decode(event.get("data", {}).get("stdout", ""))
    if status != "exit status 0":
        raise RuntimeError(f"the command ended with {status}")


def checksum(report: bytes) -> list[bytes]:
    """The CRC and the size, from what cksum prints."""
    return report.split()[:2]


class Cargo:
    """1 GiB of random bytes in a file on the host, and a sandbox to carry them to and from."""

    def __init__(self, lab: Lab, directory: Path) -> None:
        self.hutch = lab.hutch
        self.sandbox = lab.hutch.create()
        self.directory = directory
        self.file = directory / "contents"
        with self.file.open("wb") as file:
            file.writelines(os.urandom(MIB) for _ in range(SIZE // MIB))
            os.fsync(file)
        self.checksum = checksum(subprocess.check_output(["cksum", self.file]))
        self.request = partial(self._request, lab.server.url)
        self.raw = [
            *("--request", "POST", "--header", "Content-Type: application/octet-stream"),
            *("--upload-file", str(self.file)),
        ]

    def _request(self, url: str, path: str, headers: str = "") -> list[str]:
        lines = (self.sandbox.headers + headers).splitlines()
        return [*(word for line in lines for word in ("--header", line)), url + path]

    def upload(self, body: list[str]) -> float:
        seconds, _ = curl([*body, *self.request(f"/files?path={INSIDE}")])
        self.check(self.hutch.output(self.sandbox, "cksum", INSIDE))
        return seconds

    def place(self) -> None:
        """Leaves the file in the sandbox, cached and with nothing still to be written to disk."""
        self.upload(self.raw)
        self.hutch.run(self.sandbox, "sync", INSIDE)

    def check(self, report: bytes) -> None:
        if checksum(report) != self.checksum:
            raise RuntimeError(f"the copy differs: cksum gives {report!r}, not {self.checksum}")

    def compare(self, arguments: list[str], decode: Callable[[IO[bytes]], Iterator[bytes]]) -> None:
        """Checks each byte of a reply. That is slower than the server, so it is not timed."""
        with (
            subprocess.Popen([*CURL, *arguments], stdout=subprocess.PIPE) as client,
            self.file.open("rb") as file,
        ):
            assert client.stdout
            is_same = all(piece == file.read(len(piece)) for piece in decode(client.stdout))
            if not is_same or file.read(1):
                raise RuntimeError("the reply differs from the file")


@contextmanager
def open_cargo(lab: Lab) -> Iterator[Cargo]:
    # Beside the server's state, so that nginx writes to the disk that holds the pool.
    with tempfile.TemporaryDirectory(dir=lab.server.directory) as directory:
        cargo = Cargo(lab, Path(directory))
        yield cargo
        lab.hutch.kill(cargo.sandbox)


def memory_mib(pid: int, field: str) -> float:
    """Zero for a process that has exited."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1]) / 1024
    return 0


def find_guest(lab: Lab, cargo: Cargo) -> int:
    namespace = lab.hutch.output(cargo.sandbox, "readlink", "/proc/self/ns/pid").decode().strip()
    for pid in children(lab.server.warden_pid):
        with suppress(FileNotFoundError):
            if str(Path(f"/proc/{pid}/ns/pid").readlink()) == namespace:
                return pid
    raise RuntimeError("the sandbox's guest is not among the warden's children")


def peak_memory(lab: Lab, cargo: Cargo, title: str, *actions: Callable[[], object]) -> Result:
    """The guest moves a file in a child, whose peak must be read before it exits."""
    gateway, guest = lab.server.pid, find_guest(lab, cargo)
    for pid in gateway, guest:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    before = memory_mib(gateway, "VmRSS") + memory_mib(guest, "VmRSS")
    jobs = [0.0]
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            jobs.extend(memory_mib(job, "VmHWM") for job in children(guest, "hutch-files"))

    threading.Thread(target=watch).start()
    try:
        for action in actions:
            action()
    finally:
        done.set()
    peaks = memory_mib(gateway, "VmHWM"), memory_mib(guest, "VmHWM") + max(jobs)
    samples = {
        "gateway's peak": [peaks[0]],
        "guest's peak": [peaks[1]],
        "both, before": [before],
        "both peaks": [sum(peaks)],
    }
    flat = Target("both peaks", GROWTH_MAX_MIB, is_margin=True)
    return Result(title, "MiB", samples, "both, before", flat)


def speeds(contenders: dict[str, Contender], runs: int) -> dict[str, list[float]]:
    """GiB/s for each run, in shuffled turns. The caller has warmed each contender up."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(min(runs, RUNS_MAX)):
        for name in random.sample(list(contenders), len(contenders)):
            samples[name].append(1 / contenders[name]())
    return samples


def files(lab: Lab) -> Iterator[Result]:
    with open_cargo(lab) as cargo, open_nginx(cargo.directory) as nginx:

        def to_nginx() -> float:
            copy = cargo.directory / "copy"
            seconds, _ = curl(["--upload-file", str(cargo.file), f"{nginx}/{copy.name}"])
            cargo.check(subprocess.check_output(["cksum", copy]))
            copy.unlink()
            return seconds

        def to_hutch(body: list[str]) -> float:
            seconds = cargo.upload(body)
            lab.hutch.run(cargo.sandbox, "rm", INSIDE)
            return seconds

        raw = partial(to_hutch, cargo.raw)
        multipart = partial(to_hutch, ["--form", f"file=@{cargo.file}"])
        to_nginx()
        yield peak_memory(lab, cargo, "Memory in uploads of 1 GiB", raw, multipart)
        uploads = speeds({"nginx": to_nginx, "raw": raw, "multipart": multipart}, lab.runs)
        for kind in "raw", "multipart":
            samples = {"nginx": uploads["nginx"], "hutch": uploads[kind]}
            yield Result(f"A {kind} upload of 1 GiB", "GiB/s", samples, "nginx", HALF)

        cargo.place()
        requests = {
            "nginx": [f"{nginx}/{cargo.file.name}"],
            "hutch": cargo.request(f"/files?path={INSIDE}"),
        }
        checks = [partial(cargo.compare, each, pieces_of_file) for each in requests.values()]
        yield peak_memory(lab, cargo, "Memory in a download of 1 GiB", *checks)
        samples = speeds(
            {name: partial(fetch, requests[name], SIZE) for name in requests}, lab.runs
        )
        yield Result("A download of 1 GiB", "GiB/s", samples, "nginx", HALF)


def output(lab: Lab) -> Iterator[Result]:
    with open_cargo(lab) as cargo:
        cargo.place()
        message = json.dumps({"process": {"cmd": "cat", "args": [INSIDE]}, "stdin": False}).encode()
        body = cargo.directory / "request"
        body.write_bytes(FRAME.pack(0, len(message)) + message)
        start = ["--data-binary", f"@{body}", *cargo.request("/process.Process/Start", STREAM)]

        pipeline = ["bash", "-o", "pipefail", "-c", 'cat "$0" | base64 --wrap=0', str(cargo.file)]
        encode = partial(subprocess.check_call, pipeline, stdout=subprocess.DEVNULL)
        encode()
        check = partial(cargo.compare, start, pieces_of_output)
        yield peak_memory(lab, cargo, "Memory in 1 GiB of a command's output", check)
        contenders: dict[str, Contender] = {
            "base64": partial(timed, encode),
            "hutch": partial(fetch, start, SIZE * 4 // 3),
        }
        samples = speeds(contenders, lab.runs)
        yield Result("1 GiB of a command's output", "GiB/s", samples, "base64", HALF)
