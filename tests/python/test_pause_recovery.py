"""What paused sandboxes outlast: the server, their guests and the host."""

import fcntl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPException

import pytest
from helpers import (
    cgroups_of,
    create,
    each_pause,
    epoch,
    fork,
    host_pids,
    is_running,
    listed_ids,
    listed_snapshots,
    log_of,
    output,
    pause,
    reasons_for_ending,
    resume,
    snapshot,
    state_of,
    wait_for_state,
    wait_until_removed,
)
from mishaps import kill_guest, kill_workers, reboot
from server import SMALL_POOL, Server
from waiting import wait_for

SLEEPERS = "pgrep --count --exact sleep || true"


def create_lived_in(api, **fields):
    """A sandbox with a file that holds its id, and a process."""
    sandbox_id, envd = create(api, **fields)
    output(envd, "echo $E2B_SANDBOX_ID > note; sleep 600 > /dev/null 2>&1 &")
    wait_for(lambda: "sleep" in host_pids(sandbox_id), "sleep to start")
    return sandbox_id, envd


@pytest.mark.parametrize("end", [Server.stop, Server.kill], ids=["stop", "kill -9"])
def test_both_kinds_of_pause_outlast_the_server(own, end):
    made = {kind: create_lived_in(own.api) for kind in ("full", "filesystem")}
    for kind, (sandbox_id, _) in made.items():
        pause(own.api, sandbox_id, kind)
    listing = own.api.get("/v2/sandboxes").expect(200)

    for _ in range(2):
        end(own)
        own.start()
    assert own.api.get("/v2/sandboxes").expect(200) == listing
    for kind, (sandbox_id, envd) in made.items():
        assert not is_running(envd)
        resume(own.api, sandbox_id)
        assert output(envd, f"cat note; {SLEEPERS}") == f"{sandbox_id}\n{int(kind == 'full')}"


def test_lifecycles_hold_across_a_restart(own):
    retained, _ = create(own.api, pausedRetentionSeconds=1)
    pause(own.api, retained, "filesystem")
    waking, envd = create_lived_in(own.api, autoPause=True, autoResume={"enabled": True})
    own.api.post(f"/sandboxes/{waking}/timeout", {"timeout": 1}).expect(204)
    deadline = epoch(own.api.get(f"/sandboxes/{waking}").expect(200)["endAt"])
    own.kill()
    wait_for(lambda: time.time() > deadline, "the deadline to pass")

    own.start()
    wait_for_state(own.api, waking, "full")
    assert output(envd, SLEEPERS) == "1"
    wait_until_removed(own, retained)


def lose_guests(server):
    server.kill()
    for sandbox_id in server.records():
        kill_guest(sandbox_id)
    server.start()


@pytest.mark.parametrize(
    "storage", [SMALL_POOL, {"driver": "directory"}], ids=["btrfs", "directory"]
)
@pytest.mark.parametrize(("mishap", "reason"), [(lose_guests, "lost"), (reboot, "host restarted")])
def test_only_what_was_to_be_kept_outlasts_its_guest(make_server, storage, mishap, reason):
    server = make_server(storage=storage)
    frozen, stopped, plain = (create_lived_in(server.api) for _ in range(3))
    auto_pausing = create_lived_in(server.api, autoPause=True)
    saved = snapshot(server.api, plain[0])
    pause(server.api, frozen[0])
    pause(server.api, stopped[0], "filesystem")

    mishap(server)
    assert reasons_for_ending(server.api) == {plain[0]: reason}
    assert log_of(server.api, plain[0])[-1].startswith(f"ended: {reason}")
    wait_until_removed(server, plain[0])
    for sandbox_id, envd in (frozen, stopped, auto_pausing):
        assert state_of(server.api, sandbox_id) == "filesystem"
        resume(server.api, sandbox_id)
        assert output(envd, f"cat note; {SLEEPERS}") == f"{sandbox_id}\n0"
    assert output(create(server.api, templateID=saved)[1], "cat note") == plain[0]


@pytest.mark.parametrize("frozen", [True, False], ids=["frozen", "set to auto-pause"])
def test_a_guest_that_dies_under_a_running_server_leaves_the_files(api, frozen):
    sandbox_id, envd = create_lived_in(api, autoPause=not frozen)
    if frozen:
        pause(api, sandbox_id)
    kill_guest(sandbox_id)
    wait_for_state(api, sandbox_id, "filesystem")
    resume(api, sandbox_id)
    assert output(envd, "cat note") == sandbox_id
    assert "lost its processes: its guest died" in log_of(api, sandbox_id)


@contextmanager
def stuck_before_the_guest_dies(server, sandbox_id):
    with (server.state / "records" / sandbox_id).open() as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        yield lambda: state_of(server.api, sandbox_id) != "running"


@contextmanager
def stuck_after_the_guest_dies(server, sandbox_id):
    obstacle = cgroups_of(sandbox_id)[0] / "obstacle"  # Its parent cannot be removed.
    obstacle.mkdir()
    try:
        yield lambda: not host_pids(sandbox_id)
    finally:
        obstacle.rmdir()


@pytest.mark.parametrize("stuck", [stuck_before_the_guest_dies, stuck_after_the_guest_dies])
def test_a_filesystem_pause_whose_worker_is_killed_fails_and_keeps_the_files(own, stuck):
    sandbox_id, envd = create_lived_in(own.api)
    with ThreadPoolExecutor() as threads, stuck(own, sandbox_id) as is_stuck:
        pausing = threads.submit(own.api.post, f"/sandboxes/{sandbox_id}/pause", {"memory": False})
        wait_for(is_stuck, "the pause to get stuck")
        wait_for(lambda: kill_workers(own) or pausing.done(), "the pause to fail")
    assert pausing.result().status >= 500

    resume(own.api, sandbox_id)
    assert output(envd, f"cat note; {SLEEPERS}") == f"{sandbox_id}\n0"
    own.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    wait_until_removed(own, sandbox_id)


def crash_amid(server, steps):
    """Repeats each step in a thread of its own, kills the server under them, and restarts it."""
    rounds, failures = dict.fromkeys(steps, 0), []
    dying = threading.Event()

    def repeat(step):
        try:
            with suppress(OSError, HTTPException):
                while True:
                    step()
                    rounds[step] += 1
        except AssertionError as failure:
            if not dying.is_set():
                failures.append(failure)

    threads = [threading.Thread(target=repeat, args=[step]) for step in steps]
    for thread in threads:
        thread.start()
    try:
        wait_for(lambda: failures or all(rounds.values()), "a round of each")
    finally:
        dying.set()
        server.kill()
        for thread in threads:
            thread.join()
    assert not failures
    server.start()


@pytest.mark.concurrent
@each_pause
def test_a_crash_amid_pauses_and_resumes_loses_nothing(own, kind):
    made = [create_lived_in(own.api) for _ in range(4)]

    def cycle(sandbox_id):
        return lambda: (pause(own.api, sandbox_id, kind), resume(own.api, sandbox_id))

    for _ in range(3):
        crash_amid(own, [cycle(sandbox_id) for sandbox_id, _ in made])
        for sandbox_id, envd in made:
            state = state_of(own.api, sandbox_id)
            assert state in ("running", kind)
            if state == "filesystem":
                assert not host_pids(sandbox_id)
            if state != "running":
                resume(own.api, sandbox_id)
            assert output(envd, f"cat note; {SLEEPERS}") == f"{sandbox_id}\n{int(kind == 'full')}"


@pytest.mark.concurrent
def test_a_crash_amid_copies_leaves_no_source_frozen_and_no_stray_disk(own):
    (forked, forked_envd), (saved, saved_envd) = create_lived_in(own.api), create_lived_in(own.api)
    for _ in range(3):
        crash_amid(own, [lambda: fork(own.api, forked, count=2), lambda: snapshot(own.api, saved)])
        assert output(forked_envd, SLEEPERS) == output(saved_envd, SLEEPERS) == "1"

    snapshots = {name.removesuffix(":default") for name in listed_snapshots(own.api)}
    known = snapshots | set(listed_ids(own.api))
    wait_for(lambda: own.disks() == known, "the disks to match the listings")
    for template in snapshots:
        assert output(create(own.api, templateID=template)[1], "cat note") == saved
