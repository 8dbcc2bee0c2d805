"""fork+exec, bubblewrap and crun, each set up to run /bin/true from hutch's base layer."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from confine import cgroup_for_crun, mounted

TRUE = "/bin/true"
LIMITS = {"cpus": 2, "memory_mb": 2048, "processes": 1024}
NAMESPACES = ("user", "pid", "mount", "uts", "ipc", "cgroup", "network")
ID_MAP = [{"containerID": 0, "hostID": 0x3FFF0000, "size": 65536}]  # just below hutch's ranges
CPU_PERIOD_US = 100_000


def spawn(*commands: list[str]) -> float:
    """The seconds from spawning the first to reaping the last. They must all succeed."""
    start = time.perf_counter()
    pids = [os.posix_spawn(command[0], command, {}) for command in commands]
    statuses = [os.waitpid(pid, 0)[1] for pid in pids]
    elapsed = time.perf_counter() - start
    for command, status in zip(commands, statuses, strict=True):
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return elapsed


def locate(program: str) -> str:
    return shutil.which(program) or program


class Rivals:
    """`bubblewrap` and `crun_run` are commands for `spawn`."""

    def __init__(self, directory: Path, root: Path, cgroup: str) -> None:
        self.directory = directory
        self.root = root
        self.cgroup = cgroup
        self.crun = [locate("crun"), "--root", str(directory / "state")]
        self.crun_run = self._brief_run("brief")
        mounts = ["--ro-bind", str(root), "/", "--proc", "/proc", "--dev", "/dev"]
        self.bubblewrap = [locate("bwrap"), "--unshare-all", *mounts, TRUE]

    def crun_runs(self, count: int) -> list[list[str]]:
        """Commands like `crun_run` that can run at once."""
        return [self._brief_run(f"brief-{number}") for number in range(count)]

    def fork_exec(self) -> float:
        """The floor: no isolation, and the change of root is made before the clock starts."""
        host = os.open("/", os.O_RDONLY)
        os.chroot(self.root)
        try:
            return spawn([TRUE])
        finally:
            os.fchdir(host)
            os.chroot(".")
            os.close(host)

    @contextmanager
    def running_container(self, name: str = "lasting") -> Iterator[list[str]]:
        """Gives the command that runs /bin/true in it."""
        bundle = self._bundle(name, ["/bin/sleep", "infinity"])
        spawn([*self.crun, "run", "--detach", "--bundle", bundle, name])
        try:
            yield [*self.crun, "exec", name, TRUE]
        finally:
            spawn([*self.crun, "delete", "--force", name])

    def _brief_run(self, name: str) -> list[str]:
        return [*self.crun, "run", "--bundle", self._bundle(name, [TRUE]), name]

    def _bundle(self, name: str, command: list[str]) -> str:
        """crun's own default container, with a sandbox's namespaces and limits."""
        bundle = self.directory / name
        bundle.mkdir()
        subprocess.run([*self.crun, "spec"], cwd=bundle, check=True)
        file = bundle / "config.json"
        config = json.loads(file.read_text())

        config["root"] = {"path": str(self.root), "readonly": True}
        config["process"] |= {"args": command, "terminal": False}
        # A sandbox has no cgroup mount, so crun is spared it.
        config["mounts"] = [mount for mount in config["mounts"] if mount["type"] != "cgroup"]
        config["linux"] |= {
            "namespaces": [{"type": kind} for kind in NAMESPACES],
            "uidMappings": ID_MAP,
            "gidMappings": ID_MAP,
            "cgroupsPath": f"{self.cgroup}/{name}",
            "resources": {
                "cpu": {"quota": LIMITS["cpus"] * CPU_PERIOD_US, "period": CPU_PERIOD_US},
                "memory": {"limit": LIMITS["memory_mb"] << 20},
                "pids": {"limit": LIMITS["processes"]},
            },
        }
        file.write_text(json.dumps(config))
        return str(bundle)


@contextmanager
def open_rivals(layer: Path) -> Iterator[Rivals]:
    # crun keeps its state in memory, as it does under /run.
    with (
        tempfile.TemporaryDirectory(prefix="hutch-bench-") as name,
        mounted(Path(name), "--types=tmpfs", "--options=mode=755", "tmpfs") as directory,
        mounted(directory / "root", "--bind", "--read-only", str(layer)) as root,
        cgroup_for_crun(directory) as cgroup,
    ):
        yield Rivals(directory, root, cgroup)
