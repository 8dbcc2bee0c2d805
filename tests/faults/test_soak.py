"""A server is no larger for all the sandboxes that have come and gone."""

import os

import pytest
import soak
from server import Server
from waiting import IS_SANITIZED

CYCLES = int(os.environ.get("HUTCH_TEST_CYCLES", 200))


@pytest.mark.timeout(180 + CYCLES)
def test_cycles_of_create_run_and_kill_leave_memory_and_descriptors_flat():
    with Server(spares=2) as server:
        samples = soak.run(server, CYCLES)
    # A sanitizer holds on to freed memory, and ASan looks for leaks itself as the server exits.
    if not IS_SANITIZED:
        soak.check_flat(samples, soak.ALLOWANCES)
