"""Memory, processes, disk and CPU stay inside a sandbox's limits.

Every hog here has a ceiling of its own, so a broken limit fails a test rather than the machine.
Each test also shows the hog succeeding, or the sandbox unhindered, where no limit is reached.
"""

import gzip
import os
from pathlib import Path

import pytest
from e2b import NotEnoughSpaceException, RateLimitException
from helpers import (
    MIB,
    OCTET_STREAM,
    attempt,
    create_on,
    envd_of,
    host_pids,
    python_command,
    refusal,
    sh,
)
from waiting import wait_for

SMALL_MEMORY = {"hutch.memory_mb": "64"}
SMALL_DISK = {"hutch.disk_mb": "32"}


def hog(mb, then=""):
    return python_command(f"import time; held = b'x' * ({mb} << 20); {then}")


def test_a_memory_hog_is_killed_and_the_error_gives_the_limit(make_sandbox):
    small, roomy = make_sandbox(metadata=SMALL_MEMORY), make_sandbox()
    assert attempt(roomy, hog(128)).exit_code == 0
    assert attempt(small, hog(16)).exit_code == 0
    error = attempt(small, hog(128)).error
    assert error.startswith("signal: killed")
    assert "memory" in error and "64 MiB" in error
    assert attempt(small, "exit 1").error == "exit status 1"


def test_a_sandbox_answers_after_many_processes_exhaust_its_memory(make_sandbox):
    sandbox = make_sandbox(metadata=SMALL_MEMORY)
    storm = f"for n in $(seq 12); do {hog(16, 'time.sleep(600)')} & done; wait -n"
    assert "memory" in attempt(sandbox, storm).error
    sh(sandbox, "pkill python3; true")
    sandbox.files.write("note", "answering")
    assert sh(sandbox, "cat note") == "answering"


def test_shared_memory_gets_only_half_of_the_limit(make_sandbox):
    sandbox = make_sandbox(metadata=SMALL_MEMORY)
    assert "No space left" in attempt(sandbox, "head -c 100M /dev/zero > /dev/shm/fill").stderr
    assert sandbox.files.get_info("/dev/shm/fill").size == 32 * MIB


def test_dev_shares_that_half_and_only_its_shm_holds_programs(make_sandbox):
    sandbox = make_sandbox(metadata=SMALL_MEMORY)
    sh(sandbox, "cp /bin/true /dev/shm && /dev/shm/true && sudo cp /bin/true /dev")
    assert "Permission denied" in attempt(sandbox, "/dev/true").stderr
    assert sh(sandbox, "stat -c '%a %U' /dev/shm; ls -A /sys/fs") == "1777 root"
    assert "No space left" in attempt(sandbox, "sudo cp /dev/zero /dev/fill").stderr
    assert "No space left" in attempt(sandbox, "echo more > /dev/shm/more").stderr


def test_system_v_segments_get_only_a_quarter_of_the_limit(make_sandbox):
    sandbox = make_sandbox(metadata=SMALL_MEMORY)
    assert [attempt(sandbox, "ipcmk --shmem 10MiB").exit_code for _ in range(2)] == [0, 1]


# Sends up to 160 MiB that nobody reads, and prints how many the kernel took.
FILL_SOCKETS = python_command("""
    import socket
    listener, connections, total = socket.create_server(("127.0.0.1", 0), backlog=200), [], 0
    try:
        for _ in range(160):
            connections.append(socket.create_connection(listener.getsockname(), timeout=0.5))
            connections[-1].setblocking(False)
            total += connections[-1].send(bytes(1 << 20))
    except (BlockingIOError, TimeoutError):
        pass
    print(total >> 20)
""")


def test_unread_socket_buffers_are_no_way_round_the_memory_limit(make_sandbox):
    assert int(sh(make_sandbox(), FILL_SOCKETS)) > 96
    result = attempt(make_sandbox(metadata=SMALL_MEMORY), FILL_SOCKETS)
    assert "memory" in result.error if result.exit_code else int(result.stdout) <= 64


def test_the_guest_outlives_full_backlogs_and_many_watchers(sandbox):
    def churn():
        chatter = "read; head -c 3M /dev/zero; head -c 3M /dev/zero >&2"
        commands = [sandbox.commands.run(chatter, background=True, stdin=True) for _ in range(8)]
        for command in commands:
            command.disconnect()
        for command in commands:
            command.send_stdin("\n")
        wait_for(lambda: not sandbox.commands.list(), "the output to be written")

    # Each watcher is a fork of the guest, and would keep a copy of the backlogs of its day.
    watches = []
    for _ in range(12):
        churn()
        watches.append(sandbox.files.watch_dir("/work"))
    sh(sandbox, "mkdir /work/new")
    assert [len(watch.get_new_events()) for watch in watches] == [1] * 12


def test_a_file_may_be_larger_than_the_sandboxs_memory(make_sandbox):
    sandbox = make_sandbox(metadata={"hutch.memory_mb": "32"})
    data = os.urandom(MIB) * 80
    sandbox.files.write("large", data)
    assert sandbox.files.read("large", format="bytes") == data


# Doubles seven times, to 128 processes if nothing stops it. The first counts them once all have
# finished forking, and so closed the pipe.
FORK_BOMB = python_command("""
    import os, signal
    first, (tally, mark) = os.getpid(), os.pipe()
    for _ in range(7):
        try:
            os.fork()
        except BlockingIOError:
            pass
    os.write(mark, b".")
    os.close(mark)
    if os.getpid() == first:
        os.write(1, b"%d" % len(open(tally).read()))
    signal.pause()
""")


def detonate(sandbox):
    """Returns the bomb, and how many processes it came to."""
    bomb = sandbox.commands.run(FORK_BOMB, background=True)
    return bomb, int(next(iter(bomb))[0])


def test_a_fork_bomb_stays_inside_and_can_be_killed(make_server, sandbox):
    assert detonate(sandbox)[1] == 128

    server = make_server(defaults={"processes": 40})
    bombed, neighbour = create_on(server), create_on(server)
    bomb, processes = detonate(bombed)
    assert 30 < processes <= 40
    assert sh(neighbour, "echo calm | cat") == "calm"
    bombed.files.write("note", "answering")
    assert bomb.kill()
    assert sh(bombed, "cat note | cat") == "answering"


def test_the_api_is_no_way_round_the_process_limit(make_server):
    server = make_server(defaults={"processes": 16})
    sandbox = create_on(server)
    with pytest.raises(RateLimitException, match="limit of 16 processes"):
        for _ in range(40):
            sandbox.commands.run("exec sleep 600", background=True).disconnect()
    for command in sandbox.commands.list():
        assert sandbox.commands.kill(command.pid)
    assert sh(sandbox, "echo calm | cat") == "calm"


def test_a_full_disk_stays_inside_and_recovers(make_sandbox):
    small, roomy = make_sandbox(metadata=SMALL_DISK), make_sandbox()
    fill = "head -c 64M /dev/zero > /tmp/fill"
    assert "quota exceeded" in attempt(small, fill, user="root").stderr
    assert 16 * MIB < small.files.get_info("/tmp/fill").size <= 32 * MIB
    with pytest.raises(NotEnoughSpaceException):
        small.files.write("more", bytes(8 * MIB))
    assert attempt(roomy, fill).exit_code == 0

    small.files.remove("/tmp/fill")
    refill = "head -c 8M /dev/zero > /tmp/again"
    wait_for(lambda: attempt(small, refill).exit_code == 0, "the space to come back")


def test_a_gzip_bomb_stops_at_the_quota_and_leaves_no_file(server, make_sandbox):
    sandbox = make_sandbox(metadata=SMALL_DISK)
    bomb = gzip.compress(bytes(MIB)) * 1000
    headers = OCTET_STREAM | {"Content-Encoding": "gzip"}
    refusal(envd_of(server, sandbox).post("/files?path=bomb", body=bomb, headers=headers), 507)
    assert not sandbox.files.exists("bomb")


def cpu_cgroup(sandbox):
    cgroups = Path(f"/proc/{host_pids(sandbox.sandbox_id)['hutch-guest']}/cgroup").read_text()
    for _, controllers, path in (line.split(":") for line in cgroups.splitlines()):
        own = Path(f"/sys/fs/cgroup/{controllers}{path.removesuffix('/guest')}")
        if own.name == sandbox.sandbox_id and (own / "cpu.stat").exists():
            return own
    raise AssertionError(f"no cgroup limits the sandbox's CPU:\n{cgroups}")


def periods_throttled(sandbox, busy_processes):
    """In how many of ten scheduling periods the sandbox was held back."""
    cgroup = cpu_cgroup(sandbox)

    def counter(name):
        return int(dict(map(str.split, (cgroup / "cpu.stat").read_text().splitlines()))[name])

    # On a busy machine it would not reach its limit, so this test's server gets first call.
    for weight in (cgroup.parent / "cpu.shares", cgroup.parent / "cpu.weight"):
        if weight.exists():
            weight.write_text("10000")
    sandbox.commands.run("yes > /dev/null & " * busy_processes + "wait", background=True)
    wait_for(lambda: counter("nr_periods") >= 10, "ten periods")
    assert sh(sandbox, "echo answering") == "answering"
    throttled = counter("nr_throttled")
    sandbox.kill()
    return throttled


def test_busy_processes_are_held_to_the_cpu_limit(make_server):
    server = make_server()
    assert periods_throttled(create_on(server, cpu_count=2), busy_processes=1) == 0
    assert periods_throttled(create_on(server, cpu_count=1), busy_processes=4) > 0


def test_a_sandbox_that_uses_up_inotify_takes_none_from_its_neighbour(make_sandbox):
    exhaust = python_command("""
        import ctypes, signal
        libc, count = ctypes.CDLL(None), 0
        while libc.inotify_init() >= 0:
            count += 1
        print(count, flush=True)
        signal.pause()
    """)
    counts = [
        int(next(iter(make_sandbox().commands.run(exhaust, background=True)))[0]) for _ in range(2)
    ]
    assert counts[0] == counts[1] > 0
