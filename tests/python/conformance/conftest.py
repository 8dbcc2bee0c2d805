"""Runs each test in every world, one world after another. `-k NAME` chooses one."""

import importlib
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import sh

WORLDS = sorted(
    path.stem.removeprefix("world_") for path in Path(__file__).parent.glob("world_*.py")
)


@pytest.fixture(scope="package", params=WORLDS)
def lasting_world(request):
    module = importlib.import_module(f".world_{request.param}", __package__)
    with module.enter() as entered, entered.leftovers:
        yield entered


@pytest.fixture(scope="package")
def lasting_sandbox(lasting_world):
    made = lasting_world.create(envs={"GIVEN": "at create"})
    made.set_timeout(3600)
    return made


@pytest.fixture
def world(lasting_world):
    """What a test makes through it is removed afterwards."""
    with ExitStack() as leftovers:
        yield replace(lasting_world, leftovers=leftovers)


@pytest.fixture
def sandbox(lasting_sandbox):
    """One that tests share, and so must leave running."""
    return lasting_sandbox


@pytest.fixture
def directory(sandbox):
    """A new one in that sandbox."""
    return sh(sandbox, 'mktemp -d -p "$PWD"')
