"""hutch as an operator runs it in the machine: a background job of root's login shell."""

from e2b import Sandbox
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

    def start(self):
        run = self.machine.run
        run(f"hutch serve --config /etc/hutch.yaml >>{LOG} 2>&1 &")
        self.pid = int(run("echo $!"))
        wait_for(self._ready, "hutch to be ready", PATIENCE_S)
        self.warden_pid = int(run(f"pgrep --parent {self.pid}"))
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

    def create(self, **limits):
        """Makes a sandbox that is killed after the test. `cpus=1` is the metadata hutch.cpus."""
        metadata = {f"hutch.{name}": str(value) for name, value in limits.items()}
        self.sandboxes.append(Sandbox.create(metadata=metadata, **self.options()))
        return self.sandboxes[-1]

    def listed(self):
        return [info.sandbox_id for info in Sandbox.list(**self.options()).next_items()]

    def cgroup(self, sandbox):
        """A pattern for the shell."""
        return f"{SCOPE}/{sandbox.sandbox_id}"

    def wait_until_removed(self, sandbox):
        """Until nothing on the machine bears its name: no cgroup, record, socket or disk."""
        disks = f"/proc/{self.warden_pid}/cwd/disks/"
        self.machine.run(f"test -d {disks}")
        places = f"/sys/fs/cgroup {STATE}/records {STATE}/sockets {disks}"
        self.machine.wait_until(f"! find {places} -maxdepth 3 | grep {sandbox.sandbox_id}")

    def _ready(self):
        assert self.running(), "hutch has exited"
        try:
            return Client(self.machine.url).get("/health").status == 204
        except ConnectionError:
            return False
