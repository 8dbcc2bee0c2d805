"""An ordinary user's server on 6.1, with the cgroups that systemd's user manager delegates."""

import json
import shlex

import pytest
from e2b import CommandExitException, Sandbox
from hutch import LOG, Hutch
from machine import PATIENCE_S
from raw import Client
from rootless import NAME, USER
from waiting import wait_for

HOME = f"/home/{NAME}"
STATE = f"{HOME}/.local/state/hutch"
MANAGER = f"/sys/fs/cgroup/user.slice/user-{USER}.slice/user@{USER}.service"

# From root's session, whose cgroup the user can no more leave than that of one of their own.
AS_USER = (
    f"setpriv --reuid={USER} --regid=$(id -g {NAME}) --clear-groups "
    f"env --chdir=/ --ignore-environment HOME={HOME} PATH=$PATH XDG_RUNTIME_DIR=/run/user/{USER}"
)


class UsersHutch(Hutch):
    def start(self):
        run = self.machine.run
        run(f"{AS_USER} hutch serve >>{LOG} 2>&1 &")
        self.pid = int(run("echo $!"))
        self.machine.wait_until(f"grep --quiet hutch /proc/{self.pid}/comm")
        wait_for(self._ready, "hutch to be ready", PATIENCE_S)
        self.warden_pid = int(run(f"pgrep --parent {self.pid} --exact hutch-warden"))
        self.key = run(f"cat {STATE}/data/operator.key")

    def cgroup(self, sandbox):
        return self.machine.run(f"find {MANAGER} -name {sandbox.sandbox_id}")


@pytest.fixture(scope="module")
def users(machine, shared_hutch):
    if shared_hutch.running():
        shared_hutch.stop()
    machine.run(f"systemctl start user@{USER}.service")
    server = UsersHutch(machine)
    try:
        server.start()
        yield server
        server.clear()
    finally:
        if server.running():
            server.stop()
        print(machine.run(f"cat {LOG}; : >{LOG}; systemctl stop user@{USER}.service"))


def test_the_doctor_finds_the_users_cgroups(machine, users):
    report = json.loads(machine.run(f"{AS_USER} hutch doctor --json"))
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert statuses["cgroups"] == statuses["overlay"] == statuses["network"] == "ok", report
    machine.wait_until(f"! find {MANAGER} -name '*doctor*' | grep .")


def test_limits_bind_in_a_scope_of_the_users(machine, users):
    sandbox = users.create(memory_mb=64, cpus=1)
    assert machine.run(f"cat {users.cgroup(sandbox)}/cpu.max") == "100000 100000"
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.run("python3 -c 'b\"x\" * (128 << 20)'")
    assert "memory" in failure.value.error
    assert sandbox.commands.run("sudo id -u").stdout == "0\n"


def test_a_paused_sandbox_is_adopted_from_the_earlier_scope(machine, users):
    sandbox = users.create()
    cgroup = users.cgroup(sandbox)
    sandbox.pause()
    assert "frozen 1" in machine.run(f"cat {cgroup}/cgroup.events")
    users.kill()
    users.start()
    resumed = Sandbox.connect(sandbox.sandbox_id, **users.options())
    assert resumed.commands.run("echo alive").stdout == "alive\n"
    assert users.create().commands.run("echo new").stdout == "new\n"
    resumed.kill()
    machine.wait_until(f"! test -d {shlex.quote(cgroup)}")


def test_files_made_in_a_folder_are_the_users(machine, users):
    machine.run(f"install -d -o {NAME} -g {NAME} {HOME}/project")
    request = {"templateID": "base", "hostMounts": [{"source": f"{HOME}/project"}]}
    made = Client(machine.url).with_key(users.key).post("/v2/sandboxes", request).expect(201)
    with Sandbox.connect(made["sandboxID"], **users.options()) as sandbox:
        sandbox.commands.run("touch made ~/at-home")
    assert machine.run(f"stat --format %U:%G {HOME}/project/made") == f"{NAME}:{NAME}"
