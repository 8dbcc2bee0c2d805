"""Files, through the SDK."""

import hashlib
import random

import pytest
from e2b import FileType, NotFoundException
from helpers import MIB, attempt, sh
from waiting import wait_for


def test_a_file_exists_from_its_write_to_its_removal(sandbox, directory):
    path, contents = f"{directory}/new/bytes", bytes(range(256))
    assert not sandbox.files.exists(path)
    sandbox.files.write(path, contents)
    assert sandbox.files.exists(path)
    assert sandbox.files.read(path, format="bytes") == contents
    info = sandbox.files.get_info(path)
    assert (info.type, info.size) == (FileType.FILE, 256)
    sandbox.files.remove(path)
    assert not sandbox.files.exists(path)


def test_a_large_file_is_the_same_to_commands_and_is_their_users(sandbox, directory):
    path, contents = f"{directory}/large", random.Random(0).randbytes(3 * MIB)
    sandbox.files.write(path, contents)
    assert sh(sandbox, f"sha256sum <{path}").split()[0] == hashlib.sha256(contents).hexdigest()
    sh(sandbox, f"[ -O {path} ] && printf more >>{path}")
    assert sandbox.files.read(path, format="bytes") == contents + b"more"


def test_a_listing_has_types_and_a_removal_takes_the_tree(sandbox, directory):
    for name in ("a", "b", "sub/c"):
        sandbox.files.write(f"{directory}/{name}", name)
    listed = {entry.name: entry.type for entry in sandbox.files.list(directory)}
    assert listed == {"a": FileType.FILE, "b": FileType.FILE, "sub": FileType.DIR}

    # E2B's removal is always recursive, so a client's plain one is a command.
    assert attempt(sandbox, f"rmdir {directory}").exit_code == 1
    sandbox.files.remove(directory)
    assert not sandbox.files.exists(directory)


def test_what_is_missing_is_not_found(sandbox, directory):
    for act in (sandbox.files.read, sandbox.files.get_info, sandbox.files.list):
        with pytest.raises(NotFoundException):
            act(f"{directory}/missing")
    assert attempt(sandbox, f"rm {directory}/missing").exit_code == 1


def test_an_awkward_name_is_kept_exactly(sandbox, directory):
    name = "📄 报告 50%+.txt"
    sandbox.files.write(f"{directory}/{name}", "report")
    assert [entry.name for entry in sandbox.files.list(directory)] == [name]
    assert sandbox.files.make_dir(f"{directory}/to")
    sandbox.files.rename(f"{directory}/{name}", f"{directory}/to/{name}")
    assert sandbox.files.read(f"{directory}/to/{name}") == "report"


def test_a_relative_path_starts_where_commands_do(sandbox):
    sandbox.files.write("relative.txt", "here")
    assert sh(sandbox, "cat relative.txt") == "here"


def test_a_watcher_sees_what_a_command_makes(sandbox, directory):
    watcher = sandbox.files.watch_dir(directory)
    sh(sandbox, "touch made", cwd=directory)
    assert wait_for(watcher.get_new_events, "an event")[0].name == "made"
    watcher.stop()
