"""What only an ordinary user's server does, with the cgroups that systemd's user manager gives."""

import json

import pytest
from e2b import SandboxException, SandboxState
from hutch import only_rootless
from rootless import GROUP, NAME, USER
from terminal import PATIENCE_S
from waiting import wait_for

pytestmark = only_rootless


def test_doctor_finds_the_users_cgroups(machine, hutch):
    report = json.loads(hutch.terminal.run("hutch doctor --json"))
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert statuses["cgroups"] == statuses["overlay"] == statuses["network"] == "ok", report
    machine.wait_until(f"! find {hutch.slice} -name '*doctor*' | grep .")


def test_sandbox_over_its_disk_limit_is_ended(hutch):
    write = "head -c 32M /dev/zero >big"
    roomy, small = hutch.create(disk_mb=64), hutch.create(disk_mb=16)
    roomy.commands.run(write)
    with pytest.raises(SandboxException):
        small.commands.run(f"{write}; sleep {PATIENCE_S}", timeout=0)
    wait_for(lambda: hutch.listed() == [roomy.sandbox_id], "it to end", PATIENCE_S)
    assert hutch.why_ended(small) == "out of disk"


def test_files_made_in_a_folder_are_the_users(machine, hutch):
    folder = machine.make_folder(USER, GROUP)
    script = "touch made ~/at-home; sudo touch roots"
    hutch.terminal.run(f"hutch run -n --mount {folder} sh -c '{script}'")
    owners = f"stat --format %U:%G {folder}/made {folder}/roots | uniq"
    machine.wait_until(f'test "$({owners})" = {NAME}:{NAME}')


def test_last_logout_without_lingering_ends_sandboxes_but_not_paused_ones(machine, hutch):
    running, frozen = hutch.create(), hutch.create()
    frozen.files.write("note", "kept")
    frozen.pause(mode="full")

    hutch.terminal.end_session()
    machine.wait_until(f"! test -d {hutch.slice} && ! pgrep --uid {NAME} && ! pgrep hutch-guest")
    hutch.start()

    assert hutch.listed() == [frozen.sandbox_id]
    hutch.wait_until_removed(running)
    assert frozen.get_info().state == SandboxState.PAUSED
    assert frozen.connect().files.read("note") == "kept"
