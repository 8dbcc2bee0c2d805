"""What an ordinary program in a sandbox can see of the host and of other sandboxes.

Each probe also runs where it must succeed, which shows that it can tell the difference.
"""

import os
import socket
import subprocess
import uuid
from pathlib import Path

import pytest
from e2b import FileNotFoundException
from helpers import attempt, create_on, host_pids, python_command, sh, status_field
from waiting import wait_for


def on_host(command):
    return subprocess.run(["bash", "-c", command], capture_output=True).returncode == 0


def inside(sandbox, command):
    """As root, who can see the most."""
    return attempt(sandbox, command, user="root").exit_code == 0


def can_connect(family, address):
    return python_command(f"import socket; socket.socket(socket.{family}).connect({address!r})")


def can_see_process(marker):
    return f"cat /proc/[0-9]*/cmdline | grep -a '[{marker[0]}]{marker[1:]}'"


@pytest.fixture
def marker():
    return uuid.uuid4().hex


def test_a_host_file_is_out_of_reach_by_any_path(server, sandbox, marker):
    secret = server.directory / marker
    secret.write_text("the host's")
    for path in (secret, f"/../../..{secret}", f"/proc/self/root{secret}"):
        assert on_host(f"cat {path}")
        assert not inside(sandbox, f"cat {path}")


def test_the_file_api_resolves_links_inside_the_sandbox(server, sandbox, marker):
    secret = server.directory / marker
    secret.write_text("the host's")
    sh(sandbox, f"ln -s {secret} link")
    with pytest.raises(FileNotFoundException):
        sandbox.files.read("link")

    sandbox.files.write(f"../../../..{secret}", "the sandbox's")
    assert sandbox.files.read("link") == "the sandbox's"
    assert secret.read_text() == "the host's"


def test_a_host_process_is_out_of_sight(sandbox, marker):
    with subprocess.Popen([marker], executable="cat", stdin=subprocess.PIPE):
        assert on_host(can_see_process(marker))
        assert not inside(sandbox, can_see_process(marker))


def test_a_host_listener_is_out_of_reach(sandbox, marker):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind("\0" + marker)
        abstract.listen()
        for probe in (
            can_connect("AF_INET", tcp.getsockname()),
            can_connect("AF_UNIX", "\0" + marker),
        ):
            assert on_host(probe)
            assert "ConnectionRefusedError" in attempt(sandbox, probe, user="root").stderr


def test_the_only_interface_is_loopback_and_any_port_is_free(sandbox):
    assert sh(sandbox, "ls /sys/class/net") == "lo"
    assert sh(sandbox, "ip route").split()[:4] == ["local", "default", "dev", "lo"]
    serve = "import socket; print(socket.create_server(('127.0.0.1', 80)).getsockname()[1])"
    assert sh(sandbox, python_command(serve)) == "80"


def test_another_sandboxs_files_processes_listeners_and_ipc_are_out_of_reach(make_sandbox, marker):
    owner, neighbour = make_sandbox(), make_sandbox()
    sh(owner, f"touch /tmp/{marker} /dev/shm/{marker}; sudo touch /etc/{marker}; ipcmk -Q")
    listen = (
        f"import socket, signal; s = socket.create_server(('', 8000)); signal.pause() # {marker}"
    )
    owner.commands.run(python_command(listen), background=True)
    probes = [
        can_connect("AF_INET", ("127.0.0.1", 8000)),
        can_see_process(marker),
        "ipcs -q | grep user",
        *(f"test -e {directory}/{marker}" for directory in ("/tmp", "/dev/shm", "/etc")),
    ]
    wait_for(lambda: inside(owner, probes[0]), "the listener")
    for probe in probes:
        assert (inside(owner, probe), inside(neighbour, probe)) == (True, False), probe


def test_wrecking_the_template_harms_no_other_sandbox(make_sandbox):
    vandal, earlier = make_sandbox(), make_sandbox()
    sh(vandal, "rm -r /usr/lib/python3*; echo spoilt > /etc/hosts", user="root")
    probe = "python3 -c pass && grep localhost /etc/hosts"
    assert [inside(box, probe) for box in (vandal, earlier, make_sandbox())] == [False, True, True]


def test_every_namespace_is_the_sandboxs_own(make_sandbox):
    kinds = ["user", "pid", "mnt", "uts", "ipc", "cgroup", "net"]
    links = [f"/proc/self/ns/{kind}" for kind in kinds]
    seen = [os.readlink(link) for link in links]
    # Numbers are reused once free, so each command stays.
    for sandbox in (make_sandbox(), make_sandbox()):
        pid = sandbox.commands.run("sleep 600", background=True).pid
        seen += sh(sandbox, "readlink " + " ".join(links).replace("self", str(pid))).split()
    assert len(set(seen)) == 3 * len(kinds)


def test_root_inside_is_a_different_nobody_for_each_sandbox(make_sandbox):
    host_uids = []
    for sandbox in (make_sandbox(), make_sandbox()):
        sandbox.commands.run("sleep 600", user="root", background=True)
        pid = wait_for(lambda box=sandbox: host_pids(box.sandbox_id).get("sleep"), "sleep to start")
        host_uids.append(int(status_field(pid, "Uid")))
        assert sh(sandbox, "cat /proc/self/uid_map").split() == ["0", str(host_uids[-1]), "65536"]
    assert min(host_uids) >= 65536
    assert abs(host_uids[0] - host_uids[1]) >= 65536


def test_each_sandbox_has_a_boot_id_of_its_own(make_sandbox):
    path = "/proc/sys/kernel/random/boot_id"
    ids = [Path(path).read_text()] + [make_sandbox().files.read(path) for _ in range(2)]
    assert len({uuid.UUID(text.strip()) for text in ids}) == 3


def test_nothing_of_the_servers_environment_or_descriptors_is_inherited(make_server, marker):
    server = make_server(start=False)
    server.environment["HOST_SECRET"] = marker
    sandbox = create_on(server.start())
    assert marker in Path(f"/proc/{server.pid}/environ").read_text()
    assert marker not in sh(sandbox, "env; cat /proc/[0-9]*/environ || true", user="root")

    sandbox.commands.run("cat", background=True, stdin=True)
    sandbox.files.watch_dir("/tmp")
    assert sh(sandbox, "ls /proc/$$/fd; true").split() == ["0", "1", "2"]
    assert sh(sandbox, "exec 7< /; ls /proc/$$/fd; true").split() == ["0", "1", "2", "7"]


def test_dev_holds_only_harmless_devices(sandbox):
    devices = sh(sandbox, "find /dev -type b -o -type c | sort", user="root").split()
    names = ["full", "null", "pts/ptmx", "random", "tty", "urandom", "zero"]
    assert devices == [f"/dev/{name}" for name in names]


@pytest.mark.parametrize("path", ["/proc/cmdline", "/proc/timer_list", "/sys/fs"])
def test_kernel_files_that_tell_of_the_host_are_blank(sandbox, path):
    probe = f'test -n "$(head -c 1 {path} || ls {path})"'
    assert on_host(probe)
    assert not inside(sandbox, probe)


def test_kernel_settings_are_read_only(sandbox):
    assert inside(sandbox, "test -w /proc/self/oom_score_adj")
    for path in ("/proc/sys/kernel/core_pattern", "/proc/sys/vm/drop_caches", "/sys/kernel"):
        assert inside(sandbox, f"test -e {path} && ! test -w {path}"), path
