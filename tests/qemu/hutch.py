"""hutch as an operator runs it in the machine: a background job of root's login shell."""

from e2b import Sandbox, Template, Volume
from machine import PATIENCE_S
from raw import Client
from waiting import wait_for

STATE = "/var/lib/hutch"
LOG = "/var/log/hutch.log"
SCOPE = "/sys/fs/cgroup/system.slice/hutch-*.scope"


class Hutch:
    def __init__(self, machine):
        self.machine = machine
        self.sandboxes = []
        self.snapshots = []
        self.templates = []
        self.volumes = []

    def start(self):
        run = self.machine.run
        run(f"hutch serve --config /etc/hutch.yaml >>{LOG} 2>&1 &")
        self.pid = int(run("echo $!"))
        wait_for(self._ready, "hutch to be ready", PATIENCE_S)
        self.warden_pid = int(run(f"pgrep --parent {self.pid}"))
        self.disks = f"/proc/{self.warden_pid}/cwd/disks/"
        self.key = run(f"cat {STATE}/data/default.key")

    def stop(self):
        self.machine.run(f"kill -TERM {self.pid}; wait {self.pid}")
        self.wait_until_gone()

    def kill(self):
        # Stopped first, so that the warden cannot see the gateway go and leave in good order.
        self.machine.run(f"kill -STOP {self.warden_pid}; kill -KILL {self.pid} {self.warden_pid}")
        self.wait_until_gone()

    def wait_until_gone(self):
        self.machine.wait_until(f"! ps {self.pid} {self.warden_pid}")

    def running(self):
        return self.machine.attempt("pgrep --exact hutch")[0] == 0

    def options(self):
        """For any call of the SDK that is not made on a sandbox."""
        return {"api_key": self.key, "request_timeout": PATIENCE_S}

    def create(self, template=None, lifecycle=None, volume_mounts=None, **limits):
        """Makes a sandbox that is killed after the test. `cpus=1` is the metadata hutch.cpus."""
        metadata = {f"hutch.{name}": str(value) for name, value in limits.items()}
        sandbox = Sandbox.create(
            template,
            metadata=metadata,
            lifecycle=lifecycle,
            volume_mounts=volume_mounts,
            **self.options(),
        )
        self.sandboxes.append(sandbox)
        return sandbox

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
        ended = Client(self.machine.url).with_key(self.key).get("/v1/ended-sandboxes").expect(200)
        return {each["sandboxID"]: each["reason"] for each in ended}[sandbox.sandbox_id]

    def quota_group(self, sandbox):
        """A pattern for the shell."""
        number = self.machine.run(f"btrfs inspect-internal rootid {self.disks}{sandbox.sandbox_id}")
        return f"/sys/fs/btrfs/*/qgroups/0_{number}"

    def cgroup(self, sandbox):
        """A pattern for the shell."""
        return f"{SCOPE}/{sandbox.sandbox_id}"

    def wait_until_removed(self, sandbox):
        """Until nothing on the machine bears its name: no cgroup, record, socket or disk."""
        self.machine.run(f"test -d {self.disks}")
        places = f"/sys/fs/cgroup {STATE}/records {STATE}/sockets {self.disks}"
        self.machine.wait_until(f"! find {places} -maxdepth 3 | grep {sandbox.sandbox_id}")

    def wait_until_space_is_freed(self):
        """btrfs drops the disks of killed sandboxes in its own time."""
        disks = self.disks
        self.machine.run(f"btrfs filesystem sync {disks}; btrfs subvolume sync {disks}; sync")

    def _ready(self):
        assert self.running(), "hutch has exited"
        try:
            return Client(self.machine.url).get("/health").status == 204
        except ConnectionError:
            return False
