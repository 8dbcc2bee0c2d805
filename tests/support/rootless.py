"""Running hutch as an ordinary user, who exists only in a mount namespace of the command's own.

    python3 tests/support/rootless.py HOME [--no-subids] [--cgroups] [--group=LINE] -- COMMAND...

needs root, and becomes COMMAND. The checkout may be closed to that user, so HOME/bin has a copy
of the programs, and the rootless layers are mounted on HOME/base.
"""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from server import BASE, BUILD, Server

NAME = "hutch-test"
USER = 61234
GROUP = 61235
FIRST_SUBID = 0x30000000
CONTROLLERS = ("memory", "pids", "cpu", "cpuacct", "freezer")
KEPT = BASE / "rootless"
HAS_SCOPES = all(map(os.path.exists, ["/sys/fs/cgroup/cgroup.controllers", "/run/systemd/system"]))


def make_home(home: Path) -> None:
    for path in (home, home / "bin", home / "base", KEPT, KEPT / "layers"):
        path.mkdir(parents=True, exist_ok=True)
        os.chown(path, USER, GROUP)
    for program in BUILD.glob("hutch*"):
        shutil.copyfile(program, home / "bin" / program.name).chmod(0o755)


def as_user(home: Path, *options: str) -> list[str]:
    """What to put before a command."""
    scope = ["systemd-run", "--scope", "--quiet", "--collect", "--property=Delegate=yes"]
    launcher = ["unshare", "--mount", sys.executable, __file__, str(home), *options, "--"]
    return scope + launcher if "--cgroups" in options and HAS_SCOPES else launcher


def cgroups_for(home: Path) -> Iterator[Path]:
    """Beneath the caller's own or, in a scope, that itself."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {name: path for _, names, path in lines for name in names.split(",")}
    for name in CONTROLLERS if "memory" in own else ("",):
        yield Path("/sys/fs/cgroup", name, own[name].lstrip("/"), "" if HAS_SCOPES else home.name)


def remove_cgroups(home: Path) -> None:
    for top in () if HAS_SCOPES else cgroups_for(home):
        for path, _, _ in os.walk(top, topdown=False):
            os.rmdir(path)


class RootlessServer(Server):
    """Its directory is the user's home. With `cgroups`, the user is given some."""

    def __init__(self, *, cgroups: bool = False, **settings: Any) -> None:
        super().__init__(share_base=False, **{"storage": {"reserve_mb": 128}, **settings})
        make_home(self.directory)
        os.chown(self.state, USER, GROUP)
        (self.state / "layers").symlink_to(self.directory / "base/layers")
        self.launcher = as_user(self.directory, *["--cgroups"] * cgroups)

    def command(self) -> list[str]:
        return [str(self.directory / "bin/hutch"), *super().command()[1:]]

    def close(self) -> None:
        try:
            super().close()
        finally:
            remove_cgroups(self.directory)


@functools.cache
def build_rootless_base() -> None:
    """That takes Debian's packages, which a server in a test's own network cannot reach."""
    with RootlessServer():
        pass


def mount(*words: object) -> None:
    subprocess.run(["mount", *map(str, words)], check=True)


def add_account(home: Path, *, subids: bool) -> None:
    """In an overlay on /etc, which may lack the files for subordinate ids."""
    scratch = home / "base"  # Covered again below.
    mount("-t", "tmpfs", "tmpfs", scratch)
    upper, work = scratch / "upper", scratch / "work"
    often_mounted = {"hosts", "nsswitch.conf", "resolv.conf"}
    shutil.copytree("/etc", upper, ignore=lambda _, names: set(names) - often_mounted)
    work.mkdir()
    mount("-t", "overlay", "-o", f"lowerdir=/etc,upperdir={upper},workdir={work}", "etc", "/etc")
    with open("/etc/passwd", "a") as table:
        table.write(f"{NAME}:x:{USER}:{GROUP}::{home}:/bin/sh\n")
    for name in ("subuid", "subgid"):
        Path("/etc", name).write_text(f"{NAME}:{FIRST_SUBID}:65536\n" if subids else "")


def delegate_cgroups(home: Path) -> None:
    for cgroup in cgroups_for(home):
        cgroup.mkdir(exist_ok=True)
        for path in (cgroup, cgroup / "cgroup.procs", *cgroup.glob("cgroup.subtree_control")):
            os.chown(path, USER, GROUP)
        (cgroup / "cgroup.procs").write_text("0")


def main(arguments: list[str]) -> None:
    split = arguments.index("--")
    home, options, command = Path(arguments[0]), arguments[1:split], arguments[split + 1 :]
    os.umask(0o022)
    add_account(home, subids="--no-subids" not in options)
    with open("/etc/group", "a") as table:
        table.writelines(f"{word.partition('=')[2]}\n" for word in options if "--group=" in word)
    mount("--bind", KEPT, home / "base")
    if "--cgroups" in options:
        delegate_cgroups(home)

    os.setgroups([])
    os.setgid(GROUP)
    os.setuid(USER)
    os.chdir(home)
    environment = {name: text for name, text in os.environ.items() if not name.startswith("XDG_")}
    os.execvpe(command[0], command, environment | {"HOME": str(home), "USER": NAME})


if __name__ == "__main__":
    main(sys.argv[1:])
