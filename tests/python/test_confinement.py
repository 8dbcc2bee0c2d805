"""What root in a sandbox may and may not do."""

import json
import subprocess

import pytest
from helpers import attempt, python_command, sh
from waiting import wait_for

# Docker's default set without NET_RAW and MKNOD, with the kernel's number for each.
CAPABILITIES = {
    "CHOWN": 0,
    "DAC_OVERRIDE": 1,
    "FOWNER": 3,
    "FSETID": 4,
    "KILL": 5,
    "SETGID": 6,
    "SETUID": 7,
    "SETPCAP": 8,
    "NET_BIND_SERVICE": 10,
    "SYS_CHROOT": 18,
    "AUDIT_WRITE": 29,
    "SETFCAP": 31,
}

# Each call's arguments are invalid, so it has no effect where it is allowed: the kernel then
# complains of them, whereas the filter answers before the kernel looks.
PROBE = python_command("""
    import ctypes, errno, json, platform, termios
    libc = ctypes.CDLL(None, use_errno=True)
    arm = platform.machine() == "aarch64"
    NEWUSER, UNKNOWN_FLAG, SIGHAND = 0x10000000, 1, 0x800
    calls = {
        "mount": lambda: libc.mount(None, None, None, 0, None),
        "setns": lambda: libc.setns(-1, 0),
        "unshare a user namespace": lambda: libc.unshare(NEWUSER | UNKNOWN_FLAG),
        "clone a user namespace": lambda: libc.syscall(220 if arm else 56, NEWUSER | SIGHAND, 0),
        "clone3": lambda: libc.syscall(435, None, 0),
        "bpf": lambda: libc.syscall(280 if arm else 321, -1, None, 0),
        "keyctl": lambda: libc.syscall(219 if arm else 250, -1),
        "kernel AIO": lambda: libc.syscall(0 if arm else 206, 0, None),
        "io_uring": lambda: libc.syscall(426, -1, 0, 0, 0, None, 0),
        "TIOCSTI": lambda: libc.ioctl(-1, termios.TIOCSTI, None),
    }
    results = {}
    for name, call in calls.items():
        results[name] = errno.errorcode[ctypes.get_errno()] if call() < 0 else "allowed"
    print(json.dumps(results))
""")


def capability_sets(sandbox, prefix="", **options):
    lines = sh(sandbox, prefix + "grep ^Cap /proc/self/status", **options).splitlines()
    return {line[3:6]: int(line.split()[1], 16) for line in lines}


def test_root_has_the_documented_capabilities_and_user_has_none(sandbox):
    documented = sum(1 << number for number in CAPABILITIES.values())
    of_root = {"Inh": 0, "Prm": documented, "Eff": documented, "Bnd": documented, "Amb": 0}
    assert capability_sets(sandbox, user="root") == capability_sets(sandbox, "sudo ") == of_root
    assert capability_sets(sandbox) == of_root | {"Prm": 0, "Eff": 0}


def test_only_root_may_change_the_system(sandbox):
    script = "echo >> /etc/passwd && chown 1234 /etc/hosts && chroot / true"
    assert "Permission denied" in attempt(sandbox, script).stderr
    assert attempt(sandbox, script, user="root").exit_code == 0


def test_the_filter_refuses_dangerous_calls_even_to_root(sandbox):
    confined = json.loads(sh(sandbox, PROBE, user="root"))
    # Programs fall back on other calls only if these two seem to be missing.
    assert confined == dict.fromkeys(confined, "EPERM") | {
        "clone3": "ENOSYS",
        "kernel AIO": "ENOSYS",
    }

    unconfined = json.loads(subprocess.check_output(PROBE, shell=True))
    assert [name for name in confined if unconfined[name] == confined[name]] == []


@pytest.mark.parametrize(
    ("arguments", "refused"),
    [
        ("AF_INET, SOCK_STREAM", False),
        ("AF_NETLINK, SOCK_RAW, NETLINK_ROUTE", False),
        ("AF_INET, SOCK_RAW, IPPROTO_ICMP", True),
        ("AF_PACKET, SOCK_RAW", True),
        ("AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK", True),
    ],
)
def test_only_ordinary_sockets_can_be_made(sandbox, arguments, refused):
    probe = python_command(f"from socket import *; socket({arguments})")
    assert ("[Errno" in attempt(sandbox, probe, user="root").stderr) == refused


def test_root_can_make_a_pipe_but_not_a_device(sandbox):
    assert attempt(sandbox, "mknod pipe p", user="root").exit_code == 0
    assert "not permitted" in attempt(sandbox, "mknod null c 1 3", user="root").stderr


@pytest.mark.parametrize(
    "look", ["readlink /proc/{}/exe", "readlink /proc/{}/fd/0", "cat /proc/{}/environ"]
)
def test_root_cannot_look_into_the_guest_or_its_file_workers(sandbox, look):
    sandbox.files.watch_dir("/tmp")
    ordinary = sandbox.commands.run("sleep 600", background=True, user="root").pid
    assert attempt(sandbox, look.format(ordinary), user="root").exit_code == 0
    for pid in (1, sh(sandbox, "pgrep hutch-files")):
        assert attempt(sandbox, look.format(pid), user="root").exit_code != 0


def test_root_cannot_lower_the_guests_limits(sandbox):
    ordinary = sandbox.commands.run("sleep 600", background=True, user="root").pid
    assert attempt(sandbox, f"sudo prlimit --pid {ordinary} --nofile=4:4").exit_code == 0
    assert "not permitted" in attempt(sandbox, "sudo prlimit --pid 1 --nofile=4:4").stderr


@pytest.mark.parametrize("prefix", ["", "sudo ", "prlimit --core=0:0 "])
def test_the_core_limit_stays_at_the_one_byte_that_keeps_dumps_from_the_host(sandbox, prefix):
    assert sh(sandbox, prefix + "prlimit --core --raw --noheadings --output SOFT,HARD") == "1 1"


def test_the_guest_survives_roots_signals(sandbox):
    ordinary = sandbox.commands.run("sleep 600", background=True)
    sh(sandbox, "for name in TERM INT STOP KILL; do kill -$name 1; done; kill -9 -1", user="root")
    wait_for(lambda: attempt(sandbox, f"kill -0 {ordinary.pid}").exit_code == 1, "it to be killed")
    assert sh(sandbox, "echo answering") == "answering"


def test_root_can_mend_a_sandbox_that_has_lost_its_users(sandbox):
    sh(sandbox, "mv /etc/passwd /etc/passwd.saved", user="root")
    sandbox.files.rename("/etc/passwd.saved", "/etc/passwd", user="root")
    assert sh(sandbox, "whoami") == "user"
