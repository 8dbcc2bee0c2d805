"""The docker profile: what a container is, and what it can reach."""

import errno
import os
import stat
from contextlib import ExitStack

import pytest
from docker_daemon import PROFILE, shared_daemon
from e2b import Sandbox, Secret
from egress_fixtures import connecting, curl, inside, rule
from helpers import (
    attempt,
    create_on,
    pause,
    reasons_for_ending,
    refusal,
    resume,
    sdk_options,
    sh,
    try_create,
)
from mcp_calls import Agent
from stand_ins import World
from test_folder_guards import EVERY_CALL, GIT, privileged
from volume_fixtures import GROUP, OWNER, as_owner
from waiting import wait_for

pytest_plugins = ["volume_fixtures"]

LIMITS = {"hutch.memory_mb": "128", "hutch.cpus": "1", "hutch.disk_mb": "32"}


@pytest.fixture(scope="module")
def daemon():
    return shared_daemon()


@pytest.fixture(scope="module")
def world():
    with World() as made:
        yield made


@pytest.fixture(scope="module")
def hutch(world, daemon):
    with world.hutch(docker=daemon.settings(), defaults={"processes": 64}) as server:
        yield server


@pytest.fixture(scope="module")
def box(hutch):
    with create_on(hutch, metadata=PROFILE | LIMITS, timeout=3600) as made:
        yield made


@pytest.fixture
def lend(hutch):
    with ExitStack() as sandboxes:

        def make(*mounts):
            made = try_lend(hutch, *mounts).expect(201)
            options = sdk_options(hutch, hutch.operator_key)
            return sandboxes.enter_context(Sandbox.connect(made["sandboxID"], **options))

        yield make


def try_lend(server, *mounts):
    mounts = [mount | {"source": str(mount["source"])} for mount in mounts]
    return try_create(server.operator, metadata=PROFILE, hostMounts=mounts)


def test_commands_have_no_power_and_can_gain_none(box):
    status = dict(line.split(":\t") for line in sh(box, "cat /proc/self/status").splitlines())
    assert {status[f"Cap{kind}"] for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert sh(box, "id") == "uid=65530(user) gid=65530(user) groups=65530(user)"
    for command in "sudo -n true", "unshare --user true", "touch /etc/new", "ls /dev/shm":
        assert attempt(box, command).exit_code != 0, command


def test_calls_that_would_get_round_the_guards_are_refused(box):
    source = """
        import ctypes, socket
        libc = ctypes.CDLL(None, use_errno=True)
        io_uring = libc.syscall(425, 1, ctypes.create_string_buffer(120)), ctypes.get_errno()
        print(*io_uring, libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0))
    """
    assert inside(box, source) == f"-1 {errno.EPERM} -1"


def test_a_file_cannot_take_space_that_its_length_does_not_show(box):
    sh(box, "fallocate -l 1M kept; fallocate --punch-hole -l 4K kept")
    assert attempt(box, "fallocate --keep-size -l 2M kept").exit_code != 0
    source = """
        import ctypes, os, struct
        libc, file = ctypes.CDLL(None, use_errno=True), os.open("/home/user/kept", os.O_RDWR)
        for reserve in 0x40305828, 0x4030582A, 0x40305839:
            libc.ioctl(file, reserve, struct.pack("hhqq24x", 0, 0, 0, 2 << 20))
        print(os.fstat(file).st_blocks * 512)
    """
    assert 0 < int(inside(box, source)) <= 1 << 20


def test_the_guest_is_pid_1_and_shares_nothing_writable_with_the_host(box):
    assert sh(box, "cat /proc/1/comm") == "hutch-guest"
    assert sh(box, "find /.hutch -mindepth 1 | sort") == "/.hutch/guest\n/.hutch/porch"
    for command in "touch /.hutch/porch/socket", "echo >>/.hutch/guest", "ls /proc/1/fd":
        assert attempt(box, command).exit_code != 0, command
    assert sh(box, "kill -TERM 1; kill -KILL 1; echo alive") == "alive"


def test_the_limits_hold(box, daemon):
    assert sh(box, "ulimit -Hn; df -BM --output=size /tmp | tail -n 1").split() == ["2048", "64M"]
    assert attempt(box, "python3 -c 'b\"x\" * (256 << 20)'").exit_code != 0
    threads = """
        import threading
        done = threading.Event()
        try:
            while threading.active_count() < 100:
                threading.Thread(target=done.wait).start()
        except RuntimeError:
            print(threading.active_count())
        done.set()
    """
    assert 50 < int(inside(box, threads)) < 64
    config = daemon.container_of(box.sandbox_id)["HostConfig"]
    assert config["CpuQuota"] == config["CpuPeriod"] > 0
    assert config["Memory"] == config["MemorySwap"] == 128 << 20


def test_metrics_show_what_it_uses(box):
    sh(box, "head -c 8M /dev/zero >large")
    sample = wait_for(
        lambda: next((m for m in box.get_metrics() if m.disk_used >= 8 << 20), None), "a sample"
    )
    assert 0 < sample.mem_used < sample.mem_total == 128 << 20


@pytest.mark.parametrize(
    "command",
    [
        "head -c 40M /dev/zero >large",
        "mkdir -p $(printf '%0200d/' $(seq 25))",
    ],
    ids=["large", "too deep to measure"],
)
def test_one_that_overfills_its_disk_is_ended(hutch, daemon, command):
    full = create_on(hutch, metadata=PROFILE | LIMITS)
    full.commands.run(command, background=True)
    wait_for(lambda: full.sandbox_id in reasons_for_ending(hutch.api), "it to end")
    assert "disk" in reasons_for_ending(hutch.api)[full.sandbox_id]
    wait_for(lambda: full.sandbox_id not in str(daemon.names()), "its container to go")


def test_it_has_the_images_variables(box):
    assert sh(box, "echo $FROM_IMAGE $HOME") == "yes /home/user"


def test_it_reaches_public_addresses_and_not_private_ones(box, world, daemon):
    site = world.site("public.test")
    private = world.site("private.test", address="10.9.0.1")
    sh(box, "curl -fsS https://public.test/page")
    assert site.requests[0].path == "/page"
    assert connecting(box, private.address) == "ECONNREFUSED"
    assert private.requests == []
    assert daemon.container_of(box.sandbox_id)["HostConfig"]["NetworkMode"] == "none"
    wait_for(lambda: "-capture" not in daemon.docker("ps", "--all"), "each helper to be removed")


def test_its_policy_and_secrets_hold_across_pauses_and_a_restart(hutch, world):
    allowed, other = world.site("allowed.test"), world.site("other.test")
    Secret.create("token", "hush", **sdk_options(hutch))
    network = {
        "allow_out": ["allowed.test"],
        "deny_out": ["0.0.0.0/0"],
        "rules": rule("allowed.test", Authorization="${e2b.secrets.token}"),
    }
    with create_on(hutch, metadata=PROFILE, network=network) as sandbox:

        def check():
            allowed.requests.clear()
            curl(sandbox, "https://allowed.test/")
            assert [request.headers["Authorization"] for request in allowed.requests] == ["hush"]
            assert connecting(sandbox, other.address, 22) == "ECONNREFUSED"
            curl(sandbox, "http://other.test/")
            assert other.requests == []

        check()
        pause(hutch.api, sandbox.sandbox_id)
        hutch.restart()
        resume(hutch.api, sandbox.sandbox_id)
        check()
        pause(hutch.api, sandbox.sandbox_id, "filesystem")
        resume(hutch.api, sandbox.sandbox_id)
        check()


def test_a_folder_gets_its_owners_files_and_nothing_that_the_host_would_run(folder, lend):
    as_owner(folder, "git init -q")
    config = (folder / ".git/config").read_text()
    sandbox = lend({"source": folder})
    assert "chmod ok" in inside(sandbox, EVERY_CALL)
    assert privileged(folder) == []

    sh(sandbox, f"echo new >file; git add file; {GIT} commit -qm first")
    status = (folder / "file").stat()
    assert (status.st_uid, status.st_gid, sh(sandbox, "whoami")) == (OWNER, GROUP, "user")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for command in "touch .git/hooks/pre-commit", "echo >>.git/config", "mv .git moved":
        assert attempt(sandbox, command).exit_code != 0, command
    assert (folder / ".git/config").read_text() == config


def test_a_folder_is_judged_again_when_its_container_starts_again(hutch, folder, lend):
    as_owner(folder, "mkdir written read; echo text >read/file")
    written = folder / "written"
    sandbox = lend({"source": written}, {"source": folder / "read", "path": "/r", "readOnly": True})
    assert sh(sandbox, "cat /r/file") == "text"
    assert "Read-only" in attempt(sandbox, "touch /r/new").stderr

    def try_resume():
        return hutch.operator.post(f"/v2/sandboxes/{sandbox.sandbox_id}/connect", {})

    pause(hutch.operator, sandbox.sandbox_id, "filesystem")
    as_owner(folder, "mv written aside; ln -s read written")
    assert "leads through a link" in refusal(try_resume(), 400)
    as_owner(folder, "rm written; mv aside written; git init -q written")
    assert "cannot change a container's mounts" in refusal(try_resume(), 400)
    as_owner(folder, "rm -r written/.git")
    try_resume().expect(201)


def test_roots_folder_does_not_make_it_root_and_its_path_cannot_be_redirected(folder, lend):
    os.chown(folder, 0, 0)
    folder.chmod(0o755)
    sandbox = lend({"source": folder, "path": "/home/user/lent", "readOnly": True})
    assert sh(sandbox, "id -u") == "65530"
    for path in "/home/user/lent", "/home/user", "/home":
        assert attempt(sandbox, f"mv {path} {path}.aside").exit_code != 0, path


def test_folders_that_would_give_away_the_host_are_refused(hutch, daemon, folder):
    (folder / "socket").symlink_to(daemon.socket)
    (folder / "directory").symlink_to(daemon.socket.parent)
    (folder / "other").mkdir()
    before = daemon.names()
    for mounts, reason in [
        ([{"source": daemon.socket}], "not a directory"),
        ([{"source": folder / "socket"}], "leads through a link"),
        ([{"source": folder / "directory"}], "leads through a link"),
        ([{"source": daemon.socket.parent, "readOnly": True}], "holds Docker's socket"),
        ([{"source": daemon.directory, "readOnly": True}], "holds Docker's socket"),
        ([{"source": daemon.directory / "data/image"}], "Docker's own data"),
        ([{"source": f"{daemon.directory}//data/image"}], "its real path"),
        ([{"source": f"{daemon.directory}/socket/../data/image"}], "its real path"),
        ([{"source": folder, "path": "/home/user/src/project"}], "could redirect"),
        ([{"source": folder, "path": "/work/src/project"}], "could redirect"),
        ([{"source": folder / "other"}], "root owns it"),
        ([{"source": hutch.state, "readOnly": True}], "state directory"),
        ([{"source": folder, "asRoot": True}], "asRoot"),
        ([{"source": folder, "path": "/.hutch"}], "the guest lies in"),
        ([{"source": folder}, {"source": folder / "other", "path": "/other"}], "one owner"),
    ]:
        assert reason in refusal(try_lend(hutch, *mounts), 400)
    assert daemon.names() == before


def test_no_command_runs_if_docker_mounts_other_than_what_was_judged(hutch, daemon, folder):
    daemon.run(f"mount -t tmpfs none {folder}")
    try:
        assert "not what was asked for" in refusal(try_lend(hutch, {"source": folder}), 400)
    finally:
        daemon.run(f"umount {folder}")


def test_gvisor_runs_it_with_no_network_and_says_so(daemon, world):
    with world.hutch(docker=daemon.settings(runtime="runsc")) as server:
        (listed,) = [p for p in server.api.get("/v1/profiles").json() if p["name"] == "docker"]
        assert "runsc. It has no network" in listed["description"]
        assert not listed["supports"]["folders"]
        allowing = {"allowOut": ["192.0.2.1"], "denyOut": ["0.0.0.0/0"]}
        assert "no network" in refusal(
            try_create(server.api, metadata=PROFILE, network=allowing), 400
        )

        agent = Agent(server.api, {"key": "k", "profile": "docker"})
        assert "gVisor" in agent.sh("mkdir deep; echo text >deep/file; dmesg")
        assert [os.path.basename(item["path"]) for item in agent.artifacts()] == ["file"]
        sandbox = Sandbox.connect(agent.sandbox()["sandboxId"], **sdk_options(server))
        assert "UNREACH" in connecting(sandbox, world.site("unreached.test").address)
        server.restart()
        assert agent.sh("cat deep/file") == "text"
        sandbox.kill()
