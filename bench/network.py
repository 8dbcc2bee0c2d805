"""How fast a sandbox downloads, and what its network adds to a create."""

import ctypes
import os
import socketserver
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from create import create_and_run
from lab import Lab, open_hutch
from latency import SPACED, Contender, race
from result import Result, Target
from waiting import PATIENCE_S

CLONE_NEWNET = 0x40000000
SOURCE = "203.0.113.1"
MIB = 1 << 20
DOWNLOAD_MIB = 256
CURL = [
    *("/usr/bin/curl", "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*"),
    *("--output", "/dev/null", "--write-out", "%{size_download} %{time_total}", f"http://{SOURCE}"),
]

# pasta copies the default route, so there is one. It ends at a cable with nothing on it.
LAYOUT = f"""link set lo up
address add {SOURCE} dev lo
link add uplink type veth peer name nowhere
address add 198.51.100.1/24 dev uplink
link set uplink up
link set nowhere up
route add default via 198.51.100.2
"""


@contextmanager
def own_network() -> Iterator[None]:
    """Moves this thread, and so all that it starts, to a network with no way out."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as home:
        if libc.unshare(CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "making a network namespace")
        try:
            subprocess.run(["ip", "-batch", "-"], input=LAYOUT, text=True, check=True)
            yield
        finally:
            libc.setns(home.fileno(), CLONE_NEWNET)


@contextmanager
def source() -> Iterator[None]:
    """A web server that sends from memory without copying, so as to take little of the CPUs."""

    class Download(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            while self.rfile.readline().strip():
                pass
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (DOWNLOAD_MIB * MIB)
            )
            self.connection.sendfile(content, 0)

    with (
        open(os.memfd_create("download"), "w+b") as content,
        socketserver.TCPServer((SOURCE, 80), Download) as server,
    ):
        content.writelines([os.urandom(MIB)] * DOWNLOAD_MIB)
        content.seek(0)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()


def output_of(command: list[str]) -> bytes:
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE_S, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.decode()}")
    return done.stdout


def by_curls_clock(run_curl: Callable[[], bytes]) -> float:
    size, seconds = run_curl().split()
    if int(size) != DOWNLOAD_MIB * MIB:
        raise RuntimeError(f"the download ended after {int(size)} bytes")
    return float(seconds)


def download(lab: Lab) -> Iterator[Result]:
    pasta = [
        "pasta",
        "--quiet",
        "--config-net",
        "--netns-only",
        "--runas",
        "0",
        "--ipv4-only",
        "--",
    ]
    with own_network(), source(), open_hutch(network={"allow_private": [SOURCE]}) as (_, hutch):
        ways: dict[str, Callable[[], bytes]] = {
            "no sandbox": partial(output_of, CURL),
            "pasta": partial(output_of, [*pasta, *CURL]),
            "hutch": partial(hutch.output, hutch.create(), *CURL),
        }
        contenders: dict[str, Contender] = {
            name: partial(by_curls_clock, way) for name, way in ways.items()
        }
        times = race(contenders, lab.runs, SPACED)
    speeds = {name: [DOWNLOAD_MIB / 1024 * 1000 / ms for ms in times[name]] for name in times}
    yield Result("A download", "GiB/s", speeds, "pasta", Target("hutch", 1, is_floor=True))


def cost_to_create(lab: Lab) -> Iterator[Result]:
    with (
        own_network(),
        open_hutch(network={"enabled": False}) as (_, without),
        open_hutch(network={"enabled": True}) as (_, connected),
    ):
        # A server whose kernel lacks what it needs would carry on with no network.
        probe = connected.create()
        connected.run(probe, "/bin/sh", "-c", "ip route show | grep default")
        connected.kill(probe)

        contenders: dict[str, Contender] = {
            "no network": partial(create_and_run, without, count_kill=False),
            "network": partial(create_and_run, connected, count_kill=False),
        }
        samples = race(contenders, lab.runs, SPACED)
    title = f"What the network adds to a new sandbox, {SPACED.name}"
    yield Result(title, "ms", samples, "no network", Target("network", 1, is_margin=True))
