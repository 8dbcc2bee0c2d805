"""What must hold whatever a server is short of, and whatever a client or a sandbox does to it."""

import itertools
import os
import resource
import subprocess
import uuid
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from helpers import OCTET_STREAM, create, idle_footprint, output, status_field
from waiting import wait_for

REPEATS = 30  # LOG_BURST in src/base/log.h


class Bystander:
    """A sandbox that minds its own business, and remembers which writes were acknowledged."""

    def __init__(self, api):
        self.api = api
        self.id, self.envd = create(api)
        self.written = []

    def check(self):
        """It takes a file and runs a command, and still has all that it took before."""
        name = uuid.uuid4().hex
        path = f"/files?path=notes/{name}"
        self.envd.post(path, body=name.encode(), headers=OCTET_STREAM).expect(200)
        self.written.append(name)
        assert self.envd.get(path).body == name.encode()
        assert output(self.envd, "cat notes/*") == "".join(sorted(self.written))

    def kill(self):
        self.api.delete(f"/sandboxes/{self.id}").expect(204)


def check_a_whole_life(api):
    newcomer = Bystander(api)
    newcomer.check()
    newcomer.kill()


def is_asleep(pid):
    """A thread that spins is never asleep, however little of a busy machine it gets."""
    with suppress(OSError):  # A thread has ended.
        return all(") S " in stat.read_text() for stat in Path(f"/proc/{pid}/task").glob("*/stat"))
    return False


def check_calm(server):
    """Nothing spins, and the log says nothing over and over."""
    for pid in (server.pid, server.warden_pid):
        wait_for(lambda pid=pid: is_asleep(pid), "the server to come to rest")
    lines = Counter(line.partition(" ")[2] for line in server.log().splitlines())
    assert max(lines.values()) <= REPEATS, lines.most_common(1)


def set_limit(pid, soft):
    """As the process's own user, since root may lack the capability to do it to another's."""
    user, group = (int(status_field(pid, name)) for name in ("Uid", "Gid"))
    command = ["prlimit", f"--pid={pid}", f"--nofile={soft}:"]
    subprocess.run(command, user=user, group=group, check=True)


@contextmanager
def leaving(pid, room):
    """Lets the process open only `room` more descriptors."""
    taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    free = (number for number in itertools.count() if number not in taken)
    set_limit(pid, next(itertools.islice(free, room, None)))
    try:
        yield
    finally:
        set_limit(pid, resource.getrlimit(resource.RLIMIT_NOFILE)[1])


@contextmanager
def short(server, program, room):
    idle_footprint(server)
    with leaving(server.pid if program == "gateway" else server.warden_pid, room):
        yield


def measured(server):
    """Starts a server whose memory is to be watched."""
    # AddressSanitizer holds on to freed memory, in all and in each thread, and to old frames of
    # each thread's stack, which would look like growth.
    server.environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + (
        ":quarantine_size_mb=1:thread_local_quarantine_size_kb=4:detect_stack_use_after_return=0"
    )
    return server.start()
