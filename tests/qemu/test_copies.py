"""Forks and snapshots under 6.1's full quota groups, where shared data counts for every copy."""

import pytest
from e2b import CommandExitException
from hutch import only_rootful

pytestmark = only_rootful


def fork(hutch, source):
    [copy] = source.fork(timeout=3600)
    hutch.sandboxes.append(copy)
    return copy


def restore_snapshot(hutch, source):
    return hutch.create(hutch.snapshot(source))


@pytest.mark.parametrize("make_copy", [fork, restore_snapshot])
def test_copy_has_a_quota_of_its_own_and_outlives_its_source(machine, hutch, make_copy):
    source = hutch.create(disk_mb=64)
    digest = source.commands.run("head -c 16M /dev/urandom >shared; md5sum shared").stdout
    copy = make_copy(hutch, source)

    with pytest.raises(CommandExitException, match="Disk quota exceeded"):
        copy.commands.run("head -c 64M /dev/zero >big")
    assert 32 << 20 < copy.files.get_info("big").size <= 48 << 20
    source.commands.run("test ! -e big && head -c 32M /dev/zero >big")

    source.kill()
    hutch.wait_until_removed(source)
    hutch.wait_until_space_is_freed()
    assert copy.commands.run("md5sum shared").stdout == digest
    assert machine.run("cat /sys/fs/btrfs/*/qgroups/inconsistent") == "0"
    with pytest.raises(CommandExitException, match="Disk quota exceeded"):
        copy.commands.run("head -c 32M /dev/zero >more")


def test_forks_made_together_each_have_a_quota(hutch):
    source = hutch.create(disk_mb=16)
    source.files.write("note", "inherited")
    copies = source.fork(timeout=3600, count=2)
    hutch.sandboxes += copies

    hutch.wait_until_space_is_freed()
    for copy in copies:
        assert copy.files.read("note") == "inherited"
        with pytest.raises(CommandExitException, match="Disk quota exceeded"):
            copy.commands.run("head -c 32M /dev/zero >big")
        assert copy.files.get_info("big").size > 8 << 20


@pytest.mark.parametrize("make_copy", [fork, restore_snapshot])
def test_full_disk_can_be_copied(hutch, make_copy):
    source = hutch.create(disk_mb=16)
    with pytest.raises(CommandExitException, match="Disk quota exceeded"):
        source.commands.run("head -c 32M /dev/zero >big")

    copy = make_copy(hutch, source)
    assert copy.files.get_info("big").size == source.files.get_info("big").size
    copy.commands.run("rm big")
