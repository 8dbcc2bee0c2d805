"""Whatever is killed amid a random workload, nothing acknowledged is lost and nothing leaks."""

import os

import pytest
import workload
from private_network import private_network
from server import Server

KILLS = int(os.environ.get("HUTCH_TEST_KILLS", 10))
SEED = int(os.environ.get("HUTCH_TEST_SEED", 1))


@pytest.mark.concurrent
@pytest.mark.timeout(180 + 20 * KILLS)
def test_random_kills_lose_nothing_and_leak_nothing():
    print(f"\nseed {SEED}, {KILLS} kills")
    # There, nobody else can take the server's port while it is down.
    with private_network(), Server(spares=2) as server:
        tally = workload.run(server, SEED, KILLS)
    print(", ".join(f"{name} {count}" for name, count in sorted(tally.items())))
    assert sum(count for name, count in tally.items() if name.startswith("kill_")) == KILLS
    assert tally["cut short"]
