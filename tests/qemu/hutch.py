"""hutch as an operator runs it in the machine: a background job of a login shell."""

import pytest
from e2b import Sandbox, Template, Volume
from raw import Client
from rootless import GROUP, NAME, USER
from terminal import PATIENCE_S
from waiting import wait_for

OWNERS = "rootful", "rootless"
only_rootful = pytest.mark.parametrize("owner", ["rootful"])
only_rootless = pytest.mark.parametrize("owner", ["rootless"])


class Hutch:
    """It has enough of the disposable `Server`'s members to stand in for one."""

    user: str
    state: str
    config: str
    log: str
    local_ids: tuple[int, int]  # Of the account that runs local sandboxes.
    manager: str  # The option that has systemctl and journalctl speak of its systemd.
    slice: str  # The cgroup beneath which systemd puts its scopes.

    def __init__(self, machine):
        self.machine = machine
        self.url = machine.url
        self.serve = f"serve --config {self.config} --listen 127.0.0.1:{machine.port}"
        self.scope = f"{self.slice}/hutch-*.scope"  # A pattern for the shell.
        self.environment = {"PYTEST_VERSION": pytest.__version__}
        self.sandboxes = []
        self.snapshots = []
        self.templates = []
        self.volumes = []

    @property
    def terminal(self):
        return self.machine.terminals[self.user]

    @property
    def api(self):
        return Client(self.url).with_key(self.key)

    @property
    def operator(self):
        return Client(self.url).with_key(self.operator_key)

    def env(self):
        return {"E2B_DOMAIN": f"localhost:{self.machine.port}"}

    def start(self, launcher=""):
        run = self.terminal.run
        variables = " ".join(f"{name}={value}" for name, value in self.environment.items())
        run(f"{variables} {launcher} hutch {self.serve} >>{self.log} 2>&1 &")
        self.pid = int(run("echo $!"))
        wait_for(self._ready, "hutch to be ready", PATIENCE_S)
        self.warden_pid = int(run(f"pgrep --parent {self.pid} --exact hutch-warden"))
        self.disks = f"/proc/{self.warden_pid}/cwd/disks/"
        self.key, self.operator_key = (
            run(f"cat {self.state}/data/{name}.key") for name in ("default", "operator")
        )

    def stop(self):
        self.terminal.run(f"kill -TERM {self.pid}; wait {self.pid}")
        self.wait_until_gone()

    def kill(self):
        # Stopped first, so that the warden cannot see the gateway go and leave in good order.
        self.machine.run(f"kill -STOP {self.warden_pid}; kill -KILL {self.pid} {self.warden_pid}")
        self.wait_until_gone()

    def restart(self):
        self.stop()
        self.start()

    def suffer_power_cut(self):
        self.machine.cut_power()
        self.machine.boot()
        self.start()

    def wait_until_gone(self):
        self.machine.wait_until(f"! ps {self.pid} {self.warden_pid}")

    def running(self):
        terminal = self.terminal
        return terminal.logged_in and "hutch serve" in terminal.run("jobs -r")

    def is_healthy(self):
        try:
            return Client(self.url).get("/health").status == 204
        except ConnectionError:
            return False

    def take_log(self):
        """What it has logged since this was last called."""
        return self.machine.run(f"cat {self.log}; truncate --no-create --size 0 {self.log}")

    def options(self):
        """For any call of the SDK that is not made on a sandbox."""
        return {"api_key": self.key, "request_timeout": PATIENCE_S}

    def create(self, template=None, lifecycle=None, volume_mounts=None, network=None, **limits):
        """Makes a sandbox that is killed after the test. `cpus=1` is the metadata hutch.cpus."""
        metadata = {f"hutch.{name}": str(value) for name, value in limits.items()}
        sandbox = Sandbox.create(
            template,
            metadata=metadata,
            lifecycle=lifecycle,
            volume_mounts=volume_mounts,
            network=network,
            **self.options(),
        )
        self.sandboxes.append(sandbox)
        return sandbox

    def create_local(self):
        """One of the profile `local`, which needs a folder, and no SDK can ask for that."""
        request = {
            "templateID": "base",
            "metadata": {"hutch.profile": "local"},
            "hostMounts": [{"source": self.machine.make_folder(*self.local_ids)}],
        }
        made = self.operator.post("/v2/sandboxes", request).expect(201)
        options = self.options() | {"api_key": self.operator_key}
        self.sandboxes.append(Sandbox.connect(made["sandboxID"], **options))
        return self.sandboxes[-1]

    def snapshot(self, sandbox):
        """Takes one that is deleted after the test, and returns its id."""
        self.snapshots.append(sandbox.create_snapshot().snapshot_id)
        return self.snapshots[-1]

    def build(self, template, name):
        """Builds one that is deleted after the test."""
        Template.build(template, name, **self.options())
        self.templates.append(name)

    def volume(self, name):
        """Makes one that is destroyed after the test."""
        self.volumes.append(Volume.create(name, **self.options()))
        return self.volumes[-1]

    def clear(self):
        while self.sandboxes:
            self.sandboxes.pop().kill()
        while self.snapshots:
            Sandbox.delete_snapshot(self.snapshots.pop(), **self.options())
        while self.templates:
            Template.delete(self.templates.pop(), **self.options())
        while self.volumes:
            Volume.destroy(self.volumes.pop().volume_id, **self.options())

    def listed(self):
        return [info.sandbox_id for info in Sandbox.list(**self.options()).next_items()]

    def why_ended(self, sandbox):
        ended = self.api.get("/v1/ended-sandboxes").expect(200)
        return {each["sandboxID"]: each["reason"] for each in ended}[sandbox.sandbox_id]

    def quota_group(self, sandbox):
        """A pattern for the shell."""
        number = self.machine.run(f"btrfs inspect-internal rootid {self.disks}{sandbox.sandbox_id}")
        return f"/sys/fs/btrfs/*/qgroups/0_{number}"

    def cgroup(self, sandbox):
        """A pattern for the shell."""
        return f"{self.scope}/{sandbox.sandbox_id}"

    def wait_until_removed(self, sandbox):
        """Until nothing on the machine bears its name: no cgroup, record, socket or disk."""
        self.machine.run(f"test -d {self.disks}")
        places = f"{self.slice} {self.state}/records {self.state}/sockets {self.disks}"
        self.machine.wait_until(f"! find {places} -maxdepth 2 | grep {sandbox.sandbox_id}")

    def wait_until_space_is_freed(self):
        """btrfs drops the disks of killed sandboxes in its own time."""
        disks = self.disks
        self.machine.run(f"btrfs filesystem sync {disks}; btrfs subvolume sync {disks}; sync")

    def _ready(self):
        assert self.running(), "hutch has exited"
        return self.is_healthy()


class RootsHutch(Hutch):
    user = "root"
    state = "/var/lib/hutch"
    config = "/etc/hutch/rootful.yaml"
    log = "/root/hutch.log"
    local_ids = 65534, 65534
    manager = "--system"
    slice = "/sys/fs/cgroup/system.slice"


class UsersHutch(Hutch):
    user = NAME
    state = f"/home/{NAME}/.local/state/hutch"
    config = "/etc/hutch/rootless.yaml"
    log = f"/home/{NAME}/hutch.log"
    local_ids = USER, GROUP
    manager = "--user"
    slice = f"/sys/fs/cgroup/user.slice/user-{USER}.slice/user@{USER}.service/app.slice"
