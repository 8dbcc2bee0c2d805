"""Creates, uses and kills sandboxes over and over, and measures what might grow."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import census
from helpers import create, output, status_field

CLIENTS = 2
ROUNDS = 10

# How much each may grow after the first round, however many cycles follow. The gateway's is room
# for SQLite's cache of 2 MB to fill, and for what malloc keeps.
ALLOWANCES = {"gateway KiB": 3072, "warden KiB": 16}

# Each tenant's last 1,000 endings are kept, and the rest are removed once a minute.
ENDINGS_KEPT, PRUNED_WITHIN_S = 1000, 90


def cycle(api):
    sandbox_id, envd = create(api)
    assert output(envd, "echo $E2B_SANDBOX_ID > note; cat note") == sandbox_id
    api.delete(f"/sandboxes/{sandbox_id}").expect(204)


def count_quota_groups(server):
    """A removed disk's lasts until btrfs has freed its space."""
    (device,) = census.loop_devices(server)
    (member,) = Path("/sys/fs/btrfs").glob(f"*/devices/{device}")
    return sum(name.startswith("0_") for name in os.listdir(member.parents[1] / "qgroups"))


def measure(server):
    """Those named for the host count everything on it, so they are shown and not judged."""
    pool = os.statvfs(f"/proc/{server.warden_pid}/cwd/disks")
    memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    controllers = [line.split() for line in Path("/proc/cgroups").read_text().splitlines()[1:]]
    database = server.state.glob("data/hutch.db*")
    return {
        "gateway KiB": int(status_field(server.pid, "RssAnon")),
        "warden KiB": int(status_field(server.warden_pid, "RssAnon")),
        "gateway fds": len(census.descriptors(server.pid)),
        "warden fds": len(census.descriptors(server.warden_pid)),
        "database KiB": sum(path.stat().st_size for path in database) // 1024,
        "endings": census.query(server, "SELECT count(*) FROM endings")[0][0],
        "pool KiB": (pool.f_blocks - pool.f_bfree) * pool.f_frsize // 1024,
        "quota groups": count_quota_groups(server),
        "host cgroups": max(int(controller[2]) for controller in controllers),  # Dying ones too.
        "host slab KiB": int(memory["SUnreclaim:"]),
    }


def check_flat(samples, allowances):
    growth = {name: samples[-1][name] - samples[0][name] for name in allowances}
    if excess := {name: grown for name, grown in growth.items() if grown > allowances[name]}:
        raise census.Leak(excess)


def run(server, cycles):
    """Prints and returns a sample for each round. It leaves the server stopped."""
    baseline, api, samples = census.take_at_rest(server), server.api, []
    began, ends = time.monotonic(), []
    with ThreadPoolExecutor(CLIENTS) as threads:
        for done in range(1, ROUNDS + 1):
            list(threads.map(cycle, [api] * (cycles // ROUNDS)))
            census.check(lambda: census.take(server), baseline)
            ends.append(time.monotonic())
            sample = {"cycles": cycles // ROUNDS * done, "seconds": round(ends[-1] - began)}
            sample |= measure(server)
            if not samples:
                print("", "  ".join(sample), sep="\n")
            print("  ".join(f"{value:{len(name)}}" for name, value in sample.items()), flush=True)
            samples.append(sample)

            recent_rounds = 1 + sum(end > ends[-1] - PRUNED_WITHIN_S for end in ends[:-1])
            assert sample["endings"] <= ENDINGS_KEPT + recent_rounds * (cycles // ROUNDS)
    census.check_nothing_is_left(server, baseline)
    return samples
