"""One machine serves all the tests. A test may stop hutch, reboot or cut the power, so long as it
leaves the machine logged in. test_restarts.py has an example of each."""

import os

import pytest
from disk import make_disk
from hutch import LOG, Hutch
from machine import Machine


@pytest.fixture(scope="session")
def machine():
    machine = Machine(make_disk())
    for name in [name for name in os.environ if name.startswith("E2B_")]:
        del os.environ[name]
    for name in "E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL":
        os.environ[name] = machine.url
    os.environ["E2B_DOMAIN"] = "localhost"
    try:
        machine.boot()
        yield machine
    finally:
        machine.cut_power()


@pytest.fixture(scope="session")
def shared_hutch(machine):
    return Hutch(machine)


@pytest.fixture
def hutch(shared_hutch, machine):
    """A running server with no sandboxes. A test that fails shows its log and the kernel's."""
    try:
        if not shared_hutch.running():
            shared_hutch.start()
        yield shared_hutch
        if not shared_hutch.running():
            shared_hutch.start()
        shared_hutch.clear()
    finally:
        kernel = machine.run("dmesg --read-clear")
        print(machine.run(f"cat {LOG}; : >{LOG}"), kernel[-4000:], sep="\n")
    assert "------------[ cut here ]" not in kernel, "the kernel warned of a bug"


@pytest.fixture
def sandbox(hutch):
    return hutch.create()
