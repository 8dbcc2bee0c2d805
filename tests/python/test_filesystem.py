"""The filesystem RPCs: stat, make, move, remove and list."""

import pytest
from e2b import (
    AuthenticationException,
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
)
from helpers import FILESYSTEM, epoch, rpc_refusal, sh


def test_stat_describes_a_file(sandbox):
    sh(sandbox, "printf hello > note; chmod 640 note; touch -d @1700000000.25 note")
    entry = sandbox.files.get_info("note")
    assert (entry.name, entry.path, entry.type) == ("note", "/home/user/note", FileType.FILE)
    assert (entry.size, entry.mode, entry.permissions) == (5, 0o640, "-rw-r-----")
    assert (entry.owner, entry.group, entry.symlink_target) == ("user", "user", None)
    assert epoch(entry.modified_time) == 1700000000.25


def test_stat_describes_an_empty_directory(sandbox):
    sh(sandbox, "mkdir /empty; chown 4321:8765 /empty", user="root")
    entry = sandbox.files.get_info("/empty")
    assert (entry.type, entry.mode, entry.permissions) == (FileType.DIR, 0o755, "drwxr-xr-x")
    assert (entry.owner, entry.group) == ("4321", "8765")
    assert entry.size > 0


def test_stat_describes_a_link_by_its_resolved_target(sandbox):
    sh(sandbox, "mkdir -m 700 real; ln -s real first; ln -s first second; ln -s nowhere broken")
    entry = sandbox.files.get_info("second")
    assert (entry.type, entry.symlink_target_type) == (FileType.SYMLINK, FileType.DIR)
    assert (entry.symlink_target, entry.mode) == ("/home/user/real", 0o700)
    assert entry.permissions.startswith("L")
    broken = sandbox.files.get_info("broken")
    assert (broken.type, broken.symlink_target_type) == (FileType.SYMLINK, None)


@pytest.mark.parametrize("path", ["missing", "missing/below", "/etc/hosts/below"])
def test_what_is_missing_does_not_exist(sandbox, path):
    assert not sandbox.files.exists(path)
    with pytest.raises(FileNotFoundException, match=path):
        sandbox.files.get_info(path)


@pytest.mark.parametrize(
    ("path", "user", "resolved"),
    [
        ("", None, "/home/user"),
        ("~", "root", "/root"),
        ("~/.profile", None, "/home/user/.profile"),
        ("./../user//.profile", None, "/home/user/.profile"),
        ("../../../../etc/", None, "/etc"),
        ("/", None, "/"),
    ],
)
def test_paths_resolve_against_the_users_home(sandbox, path, user, resolved):
    assert sandbox.files.get_info(path, user=user).path == resolved


def test_another_users_tilde_and_an_unknown_user_are_refused(sandbox):
    with pytest.raises(InvalidArgumentException):
        sandbox.files.get_info("~root/.profile")
    with pytest.raises(AuthenticationException, match="invalid username: 'stranger'"):
        sandbox.files.get_info("/", user="stranger")


def test_make_dir_makes_parents_for_the_user_anywhere(sandbox):
    assert sandbox.files.make_dir("/opt/a/b")
    assert sh(sandbox, "stat -c '%U %a' /opt /opt/a /opt/a/b") == "root 755\nuser 755\nuser 755"
    assert not sandbox.files.make_dir("/opt/a/b")
    with pytest.raises(InvalidArgumentException):
        sandbox.files.make_dir("/etc/hosts")


def test_move_makes_parents_and_replaces_a_file(sandbox):
    sh(sandbox, "echo one > first; echo two > second")
    assert sandbox.files.rename("first", "new/place").path == "/home/user/new/place"
    sandbox.files.rename("second", "new/place")
    assert sh(sandbox, "ls; cat new/place") == "new\ntwo"


def test_moving_what_is_missing_makes_nothing(sandbox):
    with pytest.raises(FileNotFoundException):
        sandbox.files.rename("missing", "new/place")
    assert not sandbox.files.exists("new")


def test_a_directory_of_the_template_can_be_moved(sandbox):
    sandbox.files.rename("/etc/apt", "/etc/moved")
    assert sandbox.files.exists("/etc/moved/apt.conf.d")
    assert not sandbox.files.exists("/etc/apt")


def test_remove_is_recursive_repeatable_and_follows_no_link(sandbox):
    sh(sandbox, "mkdir -p kept tree/a/b; touch kept/file tree/a/b/c; ln -s ~/kept tree/link")
    sh(sandbox, "ln -s kept shortcut")
    for path in ("tree", "tree", "shortcut", "never/was"):
        sandbox.files.remove(path)
    assert sh(sandbox, "find *") == "kept\nkept/file"


@pytest.mark.parametrize("message", [{}, {"path": "/"}, {"path": "/tmp/.."}], ids=str)
def test_home_and_the_root_are_not_removed_by_a_slip(sandbox, envd, message):
    assert rpc_refusal(envd.post(FILESYSTEM + "Remove", message)) == "invalid_argument"
    assert sandbox.files.exists("~/.profile")


def test_list_is_depth_first_and_sorted(sandbox):
    sh(sandbox, "cd /work; mkdir -p b/d a; touch c b/d/e b/a a/z")

    def listed(depth):
        return [entry.path.removeprefix("/work/") for entry in sandbox.files.list("/work", depth)]

    assert listed(1) == ["a", "b", "c"]
    assert listed(2) == ["a", "a/z", "b", "b/a", "b/d", "c"]
    assert listed(9) == ["a", "a/z", "b", "b/a", "b/d", "b/d/e", "c"]


def test_list_takes_no_depth_as_one_and_an_empty_directory_as_empty(sandbox, envd):
    assert sandbox.files.list("/work") == []
    sandbox.files.make_dir("/work/a/b")
    entries = envd.post(FILESYSTEM + "ListDir", {"path": "/work"}).expect(200)["entries"]
    assert [entry["name"] for entry in entries] == ["a"]


def test_list_follows_a_link_only_at_the_top(sandbox):
    sh(sandbox, "mkdir real; touch real/file; ln -s . real/loop; ln -s real link")
    paths = [entry.path for entry in sandbox.files.list("link", depth=5)]
    assert paths == ["/home/user/link/file", "/home/user/link/loop"]


def test_list_refuses_a_file_and_what_is_missing(sandbox):
    with pytest.raises(InvalidArgumentException):
        sandbox.files.list("/etc/hosts")
    with pytest.raises(FileNotFoundException):
        sandbox.files.list("/missing")


def test_a_large_directory_is_listed_whole(sandbox):
    sh(sandbox, "cd /work; seq -w 5000 | xargs touch")
    names = [entry.name for entry in sandbox.files.list("/work")]
    assert names == [f"{n:04}" for n in range(1, 5001)]


def test_a_name_that_is_not_utf8_does_not_spoil_a_listing(sandbox):
    sh(sandbox, r"cd /work; touch $'bad\xff' good")
    assert [entry.name for entry in sandbox.files.list("/work")] == ["bad\ufffd", "good"]


def test_file_operations_follow_no_magic_link(sandbox):
    assert sh(sandbox, "cat /proc/self/root/etc/hostname") == "sandbox"
    with pytest.raises(InvalidArgumentException):
        sandbox.files.read("/proc/self/root/etc/hostname")
