"""A Docker daemon of the tests' own, from Debian's packages in build/docker.

It has its own network, mount, pid and cgroup namespaces, and cgroups beneath the tests'. The client
is only ever pointed at its socket.
"""

import atexit
import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from server import BASE, ROOT
from stand_ins import build_base_layer
from waiting import PATIENCE_S, wait_for

PACKAGES = ROOT / "build/docker/usr"
GROUP = "operator"  # The socket's. Debian always has it, and nobody is in it.
PROFILE = {"hutch.profile": "docker"}

# The image is the base template without these, for the sake of time.
BULKY = [
    *("usr/share/" + name for name in ("nodejs", "perl", "doc")),
    *("usr/lib/*/" + name for name in ("libnode*", "libicu*", "perl", "gconv")),
    *("usr/lib/python3/dist-packages", "usr/local/bin", "var/lib/dpkg"),
]

RUNSC = """#!/bin/sh
exec runsc --host-uds=create --network=none "$@"
"""


def own_cgroups():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for _, where, kind, options, *_ in mounts:
            wanted = set(controllers.split(","))
            if kind == "cgroup" and wanted <= set(options.split(",")):
                yield Path(where + path)
            if kind == "cgroup2" and not controllers:
                yield Path(where + path)


def remove_cgroup(top):
    def is_removed():
        try:
            for path, _, _ in os.walk(top, topdown=False):
                os.rmdir(path)
        except OSError:  # Its last processes are still leaving.
            return False
        return True

    wait_for(is_removed, f"{top} to empty")


class Daemon:
    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="hutch-docker-", dir="/var/tmp"))
        self.directory.chmod(0o755)
        self.socket = self.directory / "socket/docker.sock"
        self.socket.parent.mkdir()
        self.log_file = self.directory / "log"
        (self.directory / "runsc").write_text(RUNSC)
        (self.directory / "runsc").chmod(0o755)
        self.environment = {
            "PATH": f"{PACKAGES}/bin:{PACKAGES}/sbin:{os.environ['PATH']}",
            "HOME": str(self.directory),
        }

        self.cgroups = [parent / self.directory.name for parent in own_cgroups()]
        for cgroup in self.cgroups:
            cgroup.mkdir()
            for name in (
                "cpuset.cpus",
                "cpuset.mems",
            ):  # On v1 nothing can join until they are set.
                if (cgroup / name).exists() and (cgroup / "tasks").exists():
                    (cgroup / name).write_text((cgroup.parent / name).read_text())

        join = "".join(f"echo $$ >{cgroup}/cgroup.procs; " for cgroup in self.cgroups)
        command = ["sh", "-ec", join + 'exec "$@"', "sh", "unshare", "--net", "--mount", "--cgroup"]
        command += ["--pid", "--kill-child", "--mount-proc", "tini-static", "--"]
        command += ["sh", Path(__file__).with_suffix(".sh"), self.directory, GROUP]
        with self.log_file.open("wb") as log:
            self._holder = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=self.environment
            )

    def run(self, line):
        """Runs a line of shell in its namespaces, and waits for that."""
        done = self.directory / "done"
        self._holder.stdin.write(f"{line}\n".encode())
        self._holder.stdin.flush()

        def has_finished():
            assert self._holder.poll() is None, self.log_file.read_text()
            return done.exists()

        wait_for(has_finished, f"`{line}` to finish")
        done.unlink()

    def start(self):
        self.run("start")
        wait_for(lambda: self.attempt("version").returncode == 0, "Docker to answer")

    def stop(self):
        """Its containers stop too."""
        self.run("stop")

    def close(self):
        for cgroup in self.cgroups:  # On v1 what is frozen cannot die.
            for state in cgroup.rglob("freezer.state"):
                state.write_text("THAWED")
        self._holder.stdin.close()
        self._holder.wait(PATIENCE_S)
        for cgroup in self.cgroups:
            remove_cgroup(cgroup)
        shutil.rmtree(self.directory)

    def attempt(self, *arguments, **options):
        command = [PACKAGES / "bin/docker", "--host", f"unix://{self.socket}", *arguments]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, check=False, **options
        )

    def docker(self, *arguments, **options):
        result = self.attempt(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def import_image(self, tar_arguments, *options):
        """Returns its id."""
        with subprocess.Popen(["tar", "-c", *tar_arguments], stdout=subprocess.PIPE) as tar:
            return self.docker("import", *options, "-", stdin=tar.stdout)

    @functools.cached_property
    def image(self):
        build_base_layer()
        left_out = [f"--exclude=./{pattern}" for pattern in BULKY]
        return self.import_image(
            [*left_out, "-C", BASE / "layers/base-1", "."], "--change=ENV FROM_IMAGE=yes"
        )

    def settings(self, **more):
        """For `docker` in a server's settings."""
        images = [{"template": "base", "image": self.image}]
        return {"socket": str(self.socket), "group": GROUP, "images": images, **more}

    def names(self):
        """Of all containers, running or not, but for those that Docker is about to remove."""
        names = self.docker("ps", "--all", "--format={{.Names}}").split()
        return {name for name in names if not name.endswith("-capture")}

    def container_of(self, sandbox_id):
        (name,) = [name for name in self.names() if name.endswith(sandbox_id)]
        return json.loads(self.docker("inspect", name))[0]


@functools.cache
def shared_daemon():
    """One for the whole run, since importing the image takes seconds."""
    daemon = Daemon()
    atexit.register(daemon.close)
    daemon.start()
    return daemon
