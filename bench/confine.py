"""Keeps crun's cgroups beneath our own. The mounts here are in bench/run's own namespace."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
CONTROLLERS = ("cpu", "memory", "pids")  # those that hutch uses


@contextmanager
def mounted(target: Path, *arguments: str) -> Iterator[Path]:
    target.mkdir(exist_ok=True)
    subprocess.run(["mount", *arguments, target], check=True)
    try:
        yield target
    finally:
        subprocess.run(["umount", "--lazy", target], check=True)


def own_cgroup(controller: str) -> str:
    """Our path in a v1 controller's hierarchy or, given "", in v2's."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return path
    raise RuntimeError(f"the kernel has no {controller} controller mounted")


@contextmanager
def legacy_cgroup(scratch: Path) -> Iterator[str]:
    """crun takes one path for all hierarchies, so it is shown a tree whose roots are ours."""
    with ExitStack() as undo:
        view = undo.enter_context(mounted(scratch / "cgroups", "--types=tmpfs", "tmpfs"))
        for controller in (*CONTROLLERS, "freezer"):  # `crun exec` reads the freezer's state
            own = Path(f"{CGROUPS}/{controller}{own_cgroup(controller)}")
            parent = own / f"hutch-bench-{os.getpid()}"
            parent.mkdir()
            undo.callback(parent.rmdir)
            undo.enter_context(mounted(view / controller, "--bind", str(parent)))
        undo.enter_context(mounted(CGROUPS, "--rbind", str(view)))
        yield ""


@contextmanager
def unified_cgroup() -> Iterator[str]:
    """A cgroup hands controllers down only while it is empty, so our processes go into a leaf.

    The cgroup is bench/run's own scope, and systemd removes it with all that is made here.
    """
    path = own_cgroup("")
    own = Path(f"{CGROUPS}{path}")
    (own / "bench").mkdir()
    for pid in (own / "cgroup.procs").read_text().split():
        (own / "bench/cgroup.procs").write_text(pid)
    (own / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in CONTROLLERS))
    yield path


def cgroup_for_crun(scratch: Path) -> AbstractContextManager[str]:
    """Gives the path under which crun is to make its cgroups."""
    unified = (CGROUPS / "cgroup.controllers").exists()
    return unified_cgroup() if unified else legacy_cgroup(scratch)
