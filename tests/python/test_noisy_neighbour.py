"""A sandbox that is at all of its limits at once."""

import base64

import pytest
from helpers import PROCESS, create, pause, python_command, resume, start, wait_until_removed
from pressure import Bystander, check_a_whole_life, check_calm

# Names each limit as it meets it, and never lets up. The first process alone makes others, and so
# replaces each glutton that the kernel kills.
RAMPAGE = python_command("""
    import os, signal

    def spawn(work):
        if (pid := os.fork()) == 0:
            try:
                work()
            finally:
                os._exit(1)
        return pid

    def spin():
        while True:
            pass

    def write():
        block, said = os.urandom(1 << 20), False
        while True:
            with open("/tmp/fill", "wb", buffering=0) as file:
                try:
                    while file.write(block):
                        os.fsync(file.fileno())
                except OSError:
                    said = said or os.write(1, b"disk ")

    def eat():
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
        hoard = []
        while True:
            hoard.append(b"x" * (1 << 20))

    for work in (spin, spin, spin, write):
        spawn(work)
    said = set()
    while True:
        glutton = spawn(eat)
        try:
            while True:
                spawn(lambda: os.execv("/bin/sleep", ["sleep", "600"]))
        except BlockingIOError:
            "processes" in said or os.write(1, b"processes ")
        if os.waitpid(glutton, 0)[1] == signal.SIGKILL:
            "memory" in said or os.write(1, b"memory ")
            said.add("memory")
        said.add("processes")
""")
LIMITS = {"cpus": 2, "memory_mb": 128, "processes": 64, "disk_mb": 32}


@pytest.mark.concurrent
def test_its_neighbours_work_and_it_can_be_paused_and_killed(make_server):
    server = make_server(defaults=LIMITS)
    bystander, (hog_id, hog) = Bystander(server.api), create(server.api)
    _, stream = start(hog, f"exec {RAMPAGE}")
    with stream:
        met = set()
        while met != {b"disk", b"processes", b"memory"}:
            met.update(base64.b64decode(next(stream)["event"]["data"]["stdout"]).split())

    for kind in ("full", "filesystem"):
        bystander.check()
        pause(server.api, bystander.id, kind)
        resume(server.api, bystander.id)
        check_a_whole_life(server.api)
    server.restart()
    bystander.check()
    check_calm(server)

    assert len(hog.post(PROCESS + "List", {}).expect(200)["processes"]) == 1, "it has let up"
    assert server.api.get(f"/sandboxes/{hog_id}/metrics").expect(200)
    pause(server.api, hog_id)
    resume(server.api, hog_id)
    server.api.delete(f"/sandboxes/{hog_id}").expect(204)
    wait_until_removed(server, hog_id)
    bystander.check()
