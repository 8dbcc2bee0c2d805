"""What a sandbox cannot leave in a folder of the host's: privileged files, and orders for git."""

import os
import stat

import pytest
from e2b import PtySize
from helpers import attempt, python_command, refusal, sh, try_create
from volume_fixtures import GROUP, OWNER, as_owner, owners

pytest_plugins = ["volume_fixtures"]

GIT = "git -c user.name=Test -c user.email=test@localhost"

# Prints how each call ends. Calls that libc would not make are made by number.
EVERY_CALL = """
    import ctypes, errno, os, platform, stat, struct
    libc = ctypes.CDLL(None, use_errno=True)
    HERE, MAKE = -100, os.O_CREAT | os.O_WRONLY

    def show(name, result):
        print(name, errno.errorcode[ctypes.get_errno()] if result < 0 else "ok")

    fd = os.open("file", MAKE, 0o755)
    for bit in stat.S_ISUID, stat.S_ISGID:
        mode = 0o755 | bit
        show("chmod", libc.chmod(b"file", mode))
        show("fchmod", libc.fchmod(fd, mode))
        show("fchmodat", libc.fchmodat(HERE, b"file", mode, 0))
        libc.syscall(452, HERE, b"file", mode, 0)  # fchmodat2, which an older kernel lacks
        show("open", libc.open(b"new", MAKE, mode))
        show("creat", libc.creat(b"new", mode))
        show("tmpfile", libc.open(b".", os.O_TMPFILE | os.O_WRONLY, mode))
        show("openat2", libc.syscall(437, HERE, b"new", struct.pack("3Q", MAKE, mode, 0), 24))
        show("mknod", libc.mknod(b"new", stat.S_IFREG | mode, 0))
        if platform.machine() == "x86_64":
            show("open", libc.syscall(2, b"new", MAKE, mode))
            show("mknod", libc.syscall(133, b"new", stat.S_IFREG | mode, 0))
    for kind in stat.S_IFCHR, stat.S_IFBLK:
        for device in 0, os.makedev(1, 3):
            show("mknod", libc.mknod(b"new", kind | 0o666, device))
    show("whiteout", libc.renameat2(HERE, b"file", HERE, b"moved", 4))
    setuid = struct.pack("5I", 0x02000001, 1 << 7, 0, 0, 0)
    show("capability", libc.fsetxattr(fd, b"security.capability", setuid, len(setuid), 0))
"""


def privileged(folder):
    def is_privileged(path):
        mode = path.lstat().st_mode
        return (
            mode & (stat.S_ISUID | stat.S_ISGID)
            or stat.S_ISCHR(mode)
            or stat.S_ISBLK(mode)
            or "security.capability" in os.listxattr(path, follow_symlinks=False)
        )

    return [path.name for path in folder.rglob("*") if is_privileged(path)]


@pytest.mark.parametrize("user", ["user", "root"])
def test_no_call_makes_a_privileged_file(folder, lend, user):
    os.chown(folder, 0, 0)
    sandbox = lend(folder, asRoot=user == "root")
    outcomes = set(sh(sandbox, python_command(EVERY_CALL), user=user).splitlines())
    assert outcomes == {
        *(f"{call} ok" for call in ("chmod", "fchmod", "fchmodat")),
        *(f"{c} EPERM" for c in ("open", "creat", "tmpfile", "mknod", "whiteout", "capability")),
        "openat2 ENOSYS",
    }
    assert (os.listdir(folder), privileged(folder)) == (["file"], [])


@pytest.mark.parametrize("user", ["user", "root"])
def test_no_copy_of_a_setuid_program_is_setuid(folder, lend, user):
    sandbox = lend(folder, asRoot=user == "root")
    assert sh(sandbox, "stat -c %a /usr/bin/sudo", user=user) == "4755"
    copies = "cp -p /usr/bin/sudo a; install -m 6755 a b; tar -cC /usr/bin sudo | tar -xp"
    attempt(sandbox, copies, user=user)
    assert (sorted(os.listdir(folder)), privileged(folder)) == (["a", "b", "sudo"], [])


def test_writing_to_a_setuid_file_makes_it_plain(folder, lend):
    as_owner(folder, "echo >shell; echo >api; touch empty; chmod 6755 shell api empty")
    sandbox = lend(folder, asRoot=True)
    sh(sandbox, "echo changed >>shell", user="root")
    for name in "api", "empty":
        sandbox.files.write(f"/work/{name}", "changed", user="root")
    assert privileged(folder) == []


def test_a_terminal_is_bound_as_a_command_is(folder, lend):
    sandbox = lend(folder)
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80))
    sandbox.pty.send_stdin(terminal.pid, b"touch /work/new; chmod 4755 /work/new; exit\n")
    terminal.wait()
    assert (os.listdir(folder), privileged(folder)) == (["new"], [])


def test_a_read_only_folder_leaves_the_sandboxs_own_modes_alone(folder, lend):
    command = "touch ~/own; chmod 4755 ~/own; stat -c %a ~/own"
    assert sh(lend(folder, readOnly=True), command) == "4755"
    assert sh(lend(folder), command) == "644"


@pytest.mark.parametrize("user", ["user", "root"])
def test_git_commits_but_its_hooks_and_config_cannot_change(folder, lend, user):
    as_owner(folder, "git init -q; echo exit >.git/hooks/pre-push")
    look = "ls -a .git/hooks; cat .git/config .git/hooks/pre-push"
    before = as_owner(folder, look)
    sandbox = lend(folder, asRoot=user == "root")
    for command in [
        "touch .git/hooks/pre-commit",
        "echo >>.git/hooks/pre-push",
        "echo >>.git/config",
        "git config core.pager less",
        "touch new; mv new .git/config",
        "ln .git/config link",
        "rm .git/config",
        "rm -r .git/hooks",
        "mv .git/hooks .git/old",
        "mv .git old",
        "umount .git/hooks",
    ]:
        assert attempt(sandbox, command, user=user).exit_code != 0, command
    for path in "/work/.git/config", "/work/.git/hooks/pre-commit":
        with pytest.raises(Exception, match="read-only"):
            sandbox.files.write(path, "changed", user=user)

    sh(sandbox, f"git checkout -qb topic && git add new && {GIT} commit -m inside", user=user)
    assert as_owner(folder, "git log --format=%s topic") == "inside"
    assert as_owner(folder, look) == before
    assert owners(folder) == {(OWNER, GROUP)}


def test_missing_hooks_and_config_are_made_so_that_the_sandbox_cannot(folder, lend):
    as_owner(folder, "git init -q; rm -r .git/hooks .git/config")
    lend(folder, readOnly=True)
    assert not (folder / ".git/hooks").exists()

    sandbox = lend(folder)
    for command in "mkdir -p .git/hooks; touch .git/hooks/pre-commit", "echo >>.git/config":
        assert "Read-only" in attempt(sandbox, command).stderr
    assert as_owner(folder, "ls .git/hooks; cat .git/config; git status --short") == ""
    assert owners(folder) == {(OWNER, GROUP)}


def test_a_dot_git_that_is_a_file_cannot_be_changed(folder, lend):
    as_owner(folder, "mkdir tree; git init -q --separate-git-dir=repository tree")
    pointer = (folder / "tree/.git").read_text()
    sandbox = lend(folder / "tree")
    for command in "echo >.git", "rm .git", "mv .git old", "touch new; mv new .git":
        assert attempt(sandbox, command).exit_code != 0, command
    assert (folder / "tree/.git").read_text() == pointer


@pytest.mark.parametrize("name", [".git", ".git/hooks", ".git/config"])
def test_a_link_to_where_the_sandbox_could_write_is_refused(server, folder, name):
    as_owner(folder, f"git init -q; mv {name} elsewhere; ln -sr elsewhere {name}")
    reply = try_create(server.operator, hostMounts=[{"source": str(folder)}])
    assert f"{name} is a link" in refusal(reply, 400)
