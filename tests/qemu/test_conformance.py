"""The tests that every profile must pass, from tests/python/conformance, against the machine."""

# ruff: noqa: F401, F403
from pathlib import Path

import pytest
from conformance.conftest import directory, sandbox, world
from conformance.test_commands import *
from conformance.test_features import *
from conformance.test_files import *
from conformance.test_life import *
from conformance.test_tools import *
from conformance.world import World
from hutch import OWNERS

WORLDS = [f"{owner}-{profile}" for owner in OWNERS for profile in ("native", "local")]


class MachinesWorld(World):
    def make_folder(self):
        return Path(self.server.machine.make_folder(*self.owner))


@pytest.fixture(scope="module", params=WORLDS)
def lasting_world(request, serving):
    owner, profile = request.param.split("-")
    with serving(owner) as server:
        entered = MachinesWorld(server, profile, owner=server.local_ids)
        with entered.leftovers:
            yield entered


@pytest.fixture(scope="module")
def lasting_sandbox(lasting_world):
    made = lasting_world.create(envs={"GIVEN": "at create"})
    made.set_timeout(3600)
    return made
