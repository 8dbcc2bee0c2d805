"""The profile with no isolation: what the conformance suite does not cover."""

import os
import pwd
import select
import signal
import socket
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from conformance.world import World
from helpers import log_of, pause, reasons_for_ending, refusal, refused_start, resume, sh
from mcp_calls import Agent
from previews import by_host
from rootless import GROUP, USER, RootlessServer
from server import Server, children, name_of
from waiting import wait_for

pytest_plugins = ["cli_fixtures"]

ACCOUNT = pwd.getpwnam("nobody")
ENABLED = {"enabled": True, "user": ACCOUNT.pw_name}
LOCAL = {"templateID": "base", "metadata": {"hutch.profile": "local"}}
STUBBORN = "(trap '' TERM HUP; setsid sleep 600 >/dev/null 2>&1 & echo $!)"


def world_of(server):
    return World(server, "local", owner=(ACCOUNT.pw_uid, ACCOUNT.pw_gid))


@pytest.fixture(scope="module")
def lasting_world():
    with Server(local=ENABLED) as server:
        yield world_of(server)


@pytest.fixture
def world(lasting_world):
    with ExitStack() as leftovers:
        yield replace(lasting_world, leftovers=leftovers)


def work_in(world, folder):
    made = world.try_create(hostMounts=[{"source": str(folder)}]).expect(201)
    return world.connect(made["sandboxID"])


def test_it_is_off_unless_it_is_enabled(server):
    assert "local" not in [each["name"] for each in server.operator.get("/v1/profiles").json()]
    assert "local.enabled" in refusal(server.operator.post("/v2/sandboxes", LOCAL), 400)


def test_it_is_for_the_operator_alone(world):
    assert "local" not in [each["name"] for each in world.server.api.get("/v1/profiles").json()]
    assert "operator" in refusal(world.try_create(world.server.api), 403)

    agent = world.agent()
    agent.sh("true")
    route = f"/sandboxes/{agent.sandbox()['sandboxId']}"
    world.api.get(route).expect(200)
    world.server.api.get(route).expect(404)
    world.server.api.post(f"/v2{route}/connect", {}).expect(404)
    attached = Agent(world.server.api, {"key": agent.query["key"], "create": "never"})
    assert "operator" in attached.refused("sandbox_run", "refused", code="true")


@pytest.mark.parametrize(
    ("user", "reason"),
    [
        ("", "needs local.user"),
        ("root", "must not name root"),
        ("hutch", "the gateway's user"),
        ("no-such-user", "there is no such user"),
    ],
)
def test_the_server_does_not_start_without_a_fit_account(make_server, user, reason):
    assert reason in refused_start(make_server(start=False, local=ENABLED | {"user": user}))


def test_commands_run_in_the_folder_as_that_account_with_nothing_of_the_servers(world):
    folder = world.make_folder()
    sandbox = work_in(world, f"{folder}/")
    assert sh(sandbox, "pwd; id -un; id -G; echo $HOME", user=ACCOUNT.pw_name).split() == [
        str(folder),
        ACCOUNT.pw_name,
        str(ACCOUNT.pw_gid),
        ACCOUNT.pw_dir,
    ]
    sandbox.files.write("made/file", "text")
    assert (folder / "made/file").owner() == ACCOUNT.pw_name

    guest = Path("/proc", sh(sandbox, "echo $PPID"))
    assert (guest / "environ").read_text() == f"HOME={ACCOUNT.pw_dir}\0"
    assert "CapPrm:\t0000000000000000" in (guest / "status").read_text()
    assert os.readlink(guest / "ns/mnt") == os.readlink("/proc/self/ns/mnt")

    def holds_only_its_own():
        with suppress(FileNotFoundError):
            held = sorted(os.readlink(fd).partition(":")[0] for fd in (guest / "fd").iterdir())
            return held == ["/dev/null"] * 3 + ["anon_inode", "socket"]

    wait_for(holds_only_its_own, "the guest to hold only its listener and its signals")


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"path": "/project"}, "leave out the path /project"),
        ({"readOnly": True}, "cannot be made read-only"),
        ({"asRoot": True}, "as another user"),
        ({"source": "/var/tmp/../tmp"}, "real path"),
        ({"source": "/etc"}, "part of the host's system"),
        ({"source": "/home"}, "home directory"),
    ],
)
def test_a_mount_that_it_cannot_honour_is_refused_by_name(world, more, reason):
    mount = {"source": str(world.make_folder())} | more
    assert reason in refusal(world.try_create(hostMounts=[mount]), 400)


def test_it_needs_exactly_one_folder_that_its_account_can_write(world):
    first, second = world.make_folder(), world.make_folder()
    both = [{"source": str(each), "path": str(each)} for each in (first, second)]
    for mounts in ([], both):
        assert "exactly one folder" in refusal(world.try_create(hostMounts=mounts), 400)

    (first / "link").symlink_to(second)
    os.chown(second, 0, 0)
    second.chmod(0o755)
    for source, reason in ((first / "link", "through a link"), (second, "nobody cannot work in")):
        assert reason in refusal(world.try_create(hostMounts=[{"source": str(source)}]), 400)
    assert not world.server.records()


def test_other_settings_that_it_cannot_honour_are_refused_by_name(world):
    assert "disk" in refusal(world.try_create(metadata={"hutch.disk_mb": "100"}), 400)
    assert "template" in refusal(world.try_create(templateID="code-interpreter-v1"), 400)
    proxied = {"egressProxy": {"address": "proxy.example.com:1080"}}
    assert "network policy" in refusal(world.try_create(network=proxied), 400)
    assert "network policy" in world.agent(net="none").refused("sandbox_run", "invalid", code=":")
    world.try_create(allow_internet_access=True, network={"allowOut": ["0.0.0.0/0"]}).expect(201)


def test_a_stop_and_a_kill_end_every_process_and_leave_the_folder(world):
    folder = world.make_folder()
    (folder / ".git").mkdir()
    sandbox = work_in(world, folder)
    sandbox.files.write("kept", "text")
    scratch = Path(f"/tmp/hutch-local-{sandbox.sandbox_id}")

    pids = sh(sandbox, f"{STUBBORN}; echo $PPID").split()
    guest = os.pidfd_open(int(pids[1]))
    world.leftovers.callback(os.close, guest)
    pause(world.api, sandbox.sandbox_id, "filesystem")
    assert name_of(pids[0]) is None
    assert select.select([guest], [], [], 0)[0]

    resume(world.api, sandbox.sandbox_id)
    pid = sh(sandbox, f"touch {scratch}/log; {STUBBORN}")
    assert scratch.stat().st_mode & 0o777 == 0o700
    assert sandbox.kill()
    assert name_of(pid) is None
    assert not scratch.exists()
    assert sorted(path.name for path in folder.rglob("*")) == [".git", "kept"]
    assert not world.server.records()


def test_a_sandbox_whose_guest_is_killed_ends(world):
    sandbox = world.create()
    os.kill(int(sh(sandbox, "echo $PPID")), signal.SIGKILL)
    wait_for(lambda: sandbox.sandbox_id in reasons_for_ending(world.api), "it to end")
    wait_for(lambda: not world.server.records(), "its record to go")


def test_a_preview_reaches_no_port_of_the_hosts_own(world):
    sandbox = world.create()
    with socket.create_server(("127.0.0.1", 0)) as service:
        preview = by_host(world.server, sandbox.sandbox_id, service.getsockname()[1])
        assert preview.get("/").status == 502
        assert not select.select([service], [], [], 0)[0]


def test_it_is_labelled_wherever_it_appears(world, hutch):
    agent = world.agent()
    assert agent.sh("pwd") == agent.query["mount"]
    listed = agent.sandbox()
    hutch.env |= world.server.env(world.key)
    instructions = agent.rpc("initialize", protocolVersion="2025-11-25")["result"]["instructions"]
    assert agent.query["mount"] in instructions
    for text in (
        world.listing["label"],
        hutch("ls"),
        "\n".join(log_of(world.api, listed["sandboxId"])),
        world.server.log(),
        listed["isolation"],
        instructions,
        agent.rpc("tools/list")["result"]["tools"][0]["description"],
    ):
        assert "no isolation" in text

    native = Agent(world.api).rpc("initialize", protocolVersion="2025-11-25")
    assert "no isolation" not in native["result"]["instructions"]


def test_a_connection_that_names_no_profile_is_not_given_one_without_isolation(world):
    agent = world.agent()
    assert agent.sh("pwd") == agent.query["mount"]
    del agent.query["profile"]
    assert "another profile (local)" in agent.call("sandbox_run", code="true")["error"]


def test_the_command_line_runs_and_copies(world, hutch, tmp_path):
    folder = world.make_folder()
    hutch.env |= world.server.env(world.key)
    box = hutch.create("--profile", "local", "--mount", folder)
    world.leftovers.callback(hutch, "rm", box)
    hutch.sh(box, "mkdir tree; echo text >tree/file")
    hutch("cp", f"{box}:{folder}/tree", tmp_path / "out")
    hutch("cp", tmp_path / "out", f"{box}:{folder}/back")
    assert (folder / "back/file").read_text() == "text\n"


def test_turning_it_off_ends_the_sandboxes_that_are_left(make_server):
    server = make_server(local=ENABLED)
    world = world_of(server)
    with world.leftovers:
        running, paused = world.create(), world.create()
        pid = sh(running, STUBBORN)
        pause(world.api, paused.sandbox_id, "filesystem")
        (launcher,) = children(server.warden_pid, "hutch-launcher")

        server.settings["local"] = ENABLED | {"enabled": False}
        server.restart()
        assert {*reasons_for_ending(world.api)} == {running.sandbox_id, paused.sandbox_id}
        assert name_of(pid) is None
        assert not server.records()
        assert not children(server.warden_pid, "hutch-launcher")
        wait_for(lambda: name_of(launcher) is None, "the first server's launcher to go")


def test_a_server_without_root_runs_it_as_its_own_user_on_the_host():
    with RootlessServer(local={"enabled": True}) as server:
        world = World(server, "local", owner=(USER, GROUP))
        with world.leftovers:
            sandbox = world.create()
            said = sh(sandbox, "id -u; readlink /proc/self/ns/user").split()
            assert said == [str(USER), os.readlink("/proc/self/ns/user")]
            pid = sh(sandbox, STUBBORN)
            server.restart()
            assert sh(world.connect(sandbox.sandbox_id), f"kill -0 {pid} && echo alive") == "alive"
        assert name_of(pid) is None
        assert not os.path.exists(f"/tmp/hutch-local-{sandbox.sandbox_id}")
