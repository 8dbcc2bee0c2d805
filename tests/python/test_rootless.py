"""A server that an ordinary user runs. The conformance suite has what it shares with root's."""

import os
import subprocess
from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest
from e2b import Sandbox, Template
from helpers import (
    attempt,
    create,
    output,
    pause,
    python_command,
    reasons_for_ending,
    refusal,
    resume,
    sdk_options,
    sh,
    try_create,
)
from rootless import FIRST_SUBID, GROUP, NAME, USER, RootlessServer, as_user
from server import children
from stand_ins import World
from waiting import PATIENCE_S, wait_for

PROCESSES = 40

INSTALL = """
mkdir -p hello/DEBIAN hello/usr/bin && echo 'echo hello' >hello/usr/bin/hello
printf 'Package: hello\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: b\n' \\
    >hello/DEBIAN/control
printf '#!/bin/sh\nuseradd --system greeter && chown greeter /usr/bin/hello\n' \\
    >hello/DEBIAN/postinst
chmod 755 hello/usr/bin/hello hello/DEBIAN/postinst
dpkg-deb --build hello >/dev/null && sudo apt-get install --yes ./hello.deb >/dev/null
hello; stat --format %U /usr/bin/hello
"""

# Each child takes another id if it can, so that no limit for each user would stop it.
COUNT_FORKS = """
    import os, signal
    count = 0
    try:
        for count in range(300):
            ready, done = os.pipe()
            if os.fork() == 0:
                os.closerange(0, 3)
                os.geteuid() or os.setuid(2000 + count)
                os.close(done)
                signal.pause()
            os.close(done)
            os.read(ready, 1)
    except BlockingIOError:
        print(count)
"""

# It counts in a file, under a tracer of its own if there is an argument.
COUNTER = """
    import ctypes, itertools, os, sys
    libc = ctypes.CDLL(None)
    if len(sys.argv) > 1 and (child := os.fork()):
        while os.waitpid(child, 0):
            libc.ptrace(7, child, 0, 0)  # PTRACE_CONT
    assert len(sys.argv) == 1 or libc.ptrace(0, 0, 0, 0) == 0  # PTRACE_TRACEME
    file = os.open("/tmp/count", os.O_WRONLY | os.O_CREAT)
    for number in itertools.count():
        os.pwrite(file, b"%20d" % number, 0)
        libc.usleep(100)
"""


@pytest.fixture(scope="module")
def world():
    with World() as made:
        yield made


@pytest.fixture(scope="module")
def bare(world):
    with world.hutch(rootless=True, defaults={"processes": PROCESSES, "memory_mb": 128}) as server:
        yield server


@pytest.fixture(scope="module")
def delegated(world):
    with world.hutch(rootless=True, cgroups=True, defaults={"processes": PROCESSES}) as server:
        yield server


@pytest.fixture(params=["bare", "delegated"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def make():
    """Makes sandboxes for the operator, from the fields of a request."""
    with ExitStack() as sandboxes:

        def create(server, **fields):
            made = try_create(server.operator, **fields).expect(201)["sandboxID"]
            sandboxes.callback(server.operator.delete, f"/sandboxes/{made}")
            return Sandbox.connect(made, **sdk_options(server, server.operator_key))

        yield create


@pytest.fixture
def folder(bare, request):
    path = bare.directory / request.node.name
    path.mkdir(mode=0o700)
    os.chown(path, USER, GROUP)
    return path


def owner(path):
    return path.stat().st_uid, path.stat().st_gid


def upper(server, sandbox):
    return server.state / "disks" / sandbox.sandbox_id / "upper"


def listing(server):
    return server.api.get("/v1/profiles").expect(200)[0]


def test_no_id_in_a_sandbox_is_the_users(bare, make):
    sandbox = make(bare)
    sh(sandbox, "touch /tmp/users; sudo touch /tmp/roots")
    assert owner(upper(bare, sandbox) / "tmp/roots") == (FIRST_SUBID, FIRST_SUBID)
    assert owner(upper(bare, sandbox) / "tmp/users") == (FIRST_SUBID + 1000, FIRST_SUBID + 1000)
    for table in "uid_map", "gid_map":
        assert sh(sandbox, f"cat /proc/self/{table}").split() == ["0", "1", "65536"]
    assert sh(sandbox, "id --groups") == "1000"
    assert attempt(sandbox, "sudo unshare --user true").exit_code != 0
    assert attempt(sandbox, "sudo umount /proc/sys").exit_code != 0


def test_sudo_and_apt_work(bare, make):
    assert sh(make(bare), INSTALL).split() == ["hello", "greeter"]


def test_a_fork_keeps_owners_and_deletions(bare, make):
    sandbox = make(bare)
    sh(sandbox, "sudo rm -r /etc/apt && sudo install -d -o daemon /etc/apt")
    (copy,) = sandbox.fork()
    with copy:
        assert sh(copy, "ls /etc/apt; stat --format %U /etc/apt") == "daemon"


def test_templates_are_built_and_can_have_a_folder(bare, make, folder):
    recipe = Template().from_template("base").run_cmd("echo built >~/mark")
    Template.build(recipe, "marked", **sdk_options(bare))
    for mounts in [], [{"source": str(folder)}]:
        sandbox = make(bare, templateID="marked", hostMounts=mounts)
        assert sh(sandbox, "cat ~/mark; stat -c %U ~/mark") == "built\nuser"


def test_files_made_in_a_folder_are_the_users_and_the_sandbox_keeps_its_home(bare, make, folder):
    sandbox = make(bare, hostMounts=[{"source": str(folder)}])
    sh(sandbox, "git init --quiet && touch by-command ~/at-home /usr/local/bin/installed")
    sandbox.files.write("by-upload", "")
    assert {owner(path) for path in folder.rglob("*")} == {(USER, GROUP)}
    assert sh(sandbox, "stat --format %U:%G . ~ ~/.bashrc | uniq") == "user:user"
    assert sh(sandbox, "sudo touch /tmp/roots; sudo id -u") == "0"
    assert owner(upper(bare, sandbox) / "tmp/roots") == (FIRST_SUBID, FIRST_SUBID)


def test_what_root_made_in_a_folder_is_the_users_once_it_ends(bare, make, folder):
    (folder / "old").touch()
    os.chown(folder / "old", 4242, 4242)
    sandbox = make(bare, hostMounts=[{"source": str(folder)}])
    sh(sandbox, "sudo install -D /dev/null made/file")
    assert owner(folder / "made/file") == (FIRST_SUBID, FIRST_SUBID)
    sandbox.kill()
    wait_for(lambda: sandbox.sandbox_id not in bare.records(), "the sandbox to go")
    assert owner(folder / "made") == owner(folder / "made/file") == (USER, GROUP)
    assert owner(folder / "old") == (4242, 4242)


def test_a_containers_files_in_a_folder_keep_their_owner(bare, make, folder):
    def as_container(path, make_it):
        make_it(path)
        os.chown(path, *postgres)
        return path

    postgres = FIRST_SUBID + 998, FIRST_SUBID + 998
    data = as_container(folder / "pgdata", Path.mkdir)
    log = as_container(folder / "log", Path.touch)
    (folder / "given").touch()
    os.chown(folder / "given", USER, GROUP)
    sandbox = make(bare, hostMounts=[{"source": str(folder)}])
    table = as_container(data / "table", Path.touch)
    log.write_text("written meanwhile")
    sh(sandbox, "sudo touch made && sudo chown daemon given")
    sandbox.kill()
    wait_for(lambda: sandbox.sandbox_id not in bare.records(), "the sandbox to go")
    assert owner(data) == owner(table) == owner(log) == postgres
    assert owner(folder / "made") == owner(folder / "given") == (USER, GROUP)


def test_a_snapshot_of_a_sandbox_with_a_folder_has_nothing_of_the_users(bare, make, folder):
    sandbox = make(bare, hostMounts=[{"source": str(folder)}])
    sh(sandbox, "echo kept >~/note")
    copy = make(bare, templateID=sandbox.create_snapshot().snapshot_id)
    assert sh(copy, "echo more >>~/note; stat --format %U ~/note") == "user"
    assert USER not in {path.lstat().st_uid for path in upper(bare, copy).rglob("*")}
    (fork,) = sandbox.fork()
    assert sh(fork, "touch forked; stat --format %U ~/note") == "user"
    assert owner(folder / "forked") == (USER, GROUP)


def test_folders_that_cannot_be_lent_safely_are_refused(bare, folder):
    def refused(source, fields=None, **mount):
        mounts = [{"source": str(source), **mount}]
        return refusal(try_create(bare.operator, hostMounts=mounts, **fields or {}), 400)

    bare.api.post("/volumes", {"name": "data"}).expect(201)
    assert "not both" in refused(folder, {"volumeMounts": [{"name": "data", "path": "/data"}]})
    assert "cannot belong to root" in refused(folder, asRoot=True)
    assert "home directory" in refused(bare.directory)
    os.chown(folder, 4242, 4242)
    folder.chmod(0o777)
    assert "does not own it" in refused(folder)


def test_the_next_server_adopts_a_sandbox_with_its_network(world, either, make):
    world.site("adopted.test")
    sandbox = make(either)
    sleeper = sandbox.commands.run("exec sleep 999", background=True, timeout=0)
    sleeper.disconnect()
    either.kill()
    either.start()
    sandbox = Sandbox.connect(sandbox.sandbox_id, **sdk_options(either))
    fetch = "curl -s -o /dev/null -w '%{http_code}' http://adopted.test/"
    assert sh(sandbox, f"kill -0 {sleeper.pid} && {fetch}") == sh(make(either), fetch) == "200"
    sandbox.kill()
    wait_for(lambda: sandbox.sandbox_id not in either.records(), "the sandbox to go")


@pytest.mark.parametrize("tracing", ["", "traced"])
def test_with_no_cgroup_a_pause_holds_processes_across_a_restart(bare, make, tracing):
    sandbox = make(bare)
    sh(sandbox, f"setsid {python_command(COUNTER)} {tracing} >/dev/null 2>&1 &")
    count = upper(bare, sandbox) / "tmp/count"
    wait_for(lambda: count.exists() and count.read_text(), "it to count")
    pause(bare.api, sandbox.sandbox_id)
    held = count.read_text()
    bare.restart()
    assert count.read_text() == held
    resume(bare.api, sandbox.sandbox_id)
    wait_for(lambda: count.read_text() != held, "it to count again")


def test_killing_a_paused_sandbox_leaves_no_holder(bare, make):
    sandbox = make(bare)
    pause(bare.api, sandbox.sandbox_id)
    (holder,) = wait_for(lambda: children(bare.warden_pid, "hutch-pause"), "the holder")
    sandbox.kill()
    wait_for(lambda: sandbox.sandbox_id not in bare.records(), "the sandbox to go")
    wait_for(lambda: not Path(f"/proc/{holder}").exists(), "the holder to go")


def test_processes_are_limited_for_each_sandbox(either, make):
    first, second, third = (make(either) for _ in range(3))
    forks = python_command(COUNT_FORKS)
    assert int(sh(first, f"exec {forks}")) == int(sh(second, f"exec {forks}")) == PROCESSES - 1
    assert int(sh(third, f"exec {forks}", user="root")) < PROCESSES + 64


def hold(sandbox, mb):
    hog = f"import time; held = b'x' * ({mb} << 20); time.sleep(999)"
    sandbox.commands.run(python_command(hog), background=True).disconnect()


def test_with_no_cgroup_a_sandbox_over_its_memory_is_ended(bare, make):
    modest, greedy = make(bare), make(bare)
    hold(modest, 64)
    path = f"/sandboxes/{modest.sandbox_id}/metrics"
    wait_for(lambda: bare.api.get(path).expect(200)[-1]["memUsed"] > 64 << 20, "it to be measured")
    hold(greedy, 192)
    reason = wait_for(lambda: reasons_for_ending(bare.api).get(greedy.sandbox_id), "it to end")
    assert reason == "over memory"
    assert modest.is_running()


def test_a_server_with_cgroups_polls_an_adopted_sandbox_that_has_none():
    with RootlessServer(network={"enabled": False}, defaults={"memory_mb": 64}) as server:
        made = try_create(server.api).expect(201)["sandboxID"]
        server.stop()
        server.launcher = as_user(server.directory, "--cgroups")
        server.start()
        assert listing(server)["supports"]["limits"]
        logs = f"/sandboxes/{made}/logs"
        wait_for(lambda: "no cgroup" in str(server.api.get(logs).expect(200)), "the warning")
        hold(Sandbox.connect(made, **sdk_options(server)), 96)
        reason = wait_for(lambda: reasons_for_ending(server.api).get(made), "it to end")
        assert reason == "over memory"


def test_delegated_cgroups_enforce_memory_and_pause(delegated, make):
    sandbox = make(delegated, metadata={"hutch.memory_mb": "64"})
    assert "memory" in attempt(sandbox, python_command("b'x' * (128 << 20)")).error
    pause(delegated.api, sandbox.sandbox_id)
    resume(delegated.api, sandbox.sandbox_id)
    assert sh(sandbox, "echo alive") == "alive"


def test_what_is_weaker_is_logged_listed_and_refused(bare, delegated):
    for server in bare, delegated:
        weaknesses = listing(server)["weaknesses"]
        assert all(sentence in server.log() for sentence in weaknesses)
        assert any("same ids" in sentence for sentence in weaknesses)
        assert any("gateway runs as the user" in sentence for sentence in weaknesses)
        assert ("CPU is not limited." in weaknesses) == (server is bare)
        assert listing(server)["supports"]["limits"] == (server is delegated)
    reason = refusal(try_create(bare.api, metadata={"hutch.cpus": "1"}), 400)
    assert "cannot limit" in reason
    assert "see `hutch doctor`" in reason


def test_the_server_and_the_commands_meet_in_the_xdg_directory():
    class AtHome(RootlessServer):
        def command(self):
            return [*super().command()[:2], "--listen", self.listen, "--config", self.config]

    server = AtHome()
    states = server.directory / ".local/state"
    states.mkdir(parents=True)
    server.state = server.state.rename(states / "hutch")
    with server:

        def env(*variables):
            command = [*server.launcher, "env", *variables, "bin/hutch", "env"]
            return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)

        assert server.key in env().stdout
        assert server.key in env("HOME=/nonexistent", f"XDG_STATE_HOME={states}").stdout
        assert "/elsewhere/hutch" in env("XDG_STATE_HOME=/elsewhere").stderr


@pytest.mark.parametrize(
    ("options", "settings", "expected"),
    [
        (["--no-subids"], {}, "sudo usermod --add-subuids"),
        ([], {"user": "nobody"}, "the setting `user` needs root"),
        ([], {"storage": {"pool_gb": 1}}, "storage.pool_gb needs root"),
        ([], {"storage": {"driver": "btrfs"}}, "needs root"),
    ],
)
def test_it_refuses_to_start_rather_than_do_less(options, settings, expected):
    server = RootlessServer(**settings)
    server.launcher = as_user(server.directory, *options)
    with pytest.raises(AssertionError, match=expected), server:
        pass


def test_root_refuses_a_users_state_directory():
    with RootlessServer() as server:
        server.stop()
        result = subprocess.run(
            server.command(), capture_output=True, text=True, timeout=PATIENCE_S
        )
        assert "with no sudo" in result.stderr
        assert owner(server.state / "data") == (USER, GROUP)


@pytest.mark.parametrize(
    ("name", "members", "is_private"),
    [(NAME, "", True), (NAME, "daemon", False), ("team", "", False)],
)
def test_only_a_private_group_may_write_to_the_state_directory(name, members, is_private):
    server = RootlessServer(network={"enabled": False})
    server.state.chmod(0o2775)
    server.launcher = as_user(server.directory, f"--group={name}:x:{GROUP}:{members}")
    refused = pytest.raises(AssertionError, match="open to others")
    with nullcontext() if is_private else refused, server:
        assert listing(server)["weaknesses"]


def test_a_state_directory_of_other_subordinate_ids_is_refused():
    server = RootlessServer()
    (server.state / "layers").unlink()
    (server.state / "layers/empty-1").mkdir(parents=True)
    os.chown(server.state / "layers", USER, GROUP)
    os.chown(server.state / "layers/empty-1", FIRST_SUBID + 1, FIRST_SUBID + 1)
    with pytest.raises(AssertionError, match="other subordinate ids"), server:
        pass


def test_a_nosuid_home_will_do_but_not_a_folder_with_a_mount_inside():
    server = RootlessServer(network={"enabled": False})
    folder = server.directory / "folder"
    (folder / "inner").mkdir(parents=True)
    os.chown(folder, USER, GROUP)
    script = 'mount --bind -o nosuid,nodev $0 $0; mount -t tmpfs none $0/folder/inner; exec "$@"'
    server.launcher = [
        "unshare",
        "--mount",
        "sh",
        "-ec",
        script,
        server.directory,
        *server.launcher,
    ]
    with server:
        assert output(create(server.api)[1], "sudo id -u") == "0"
        reply = try_create(server.operator, hostMounts=[{"source": str(folder)}])
        assert "mounted inside it" in refusal(reply, 400)
