"""`hutch doctor`. Each fault is made in namespaces that end with the command."""

import json
import os
import shutil
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from rootless import GROUP, USER, as_user, make_home, remove_cgroups
from waiting import PATIENCE_S

# In these the user has every power, and /proc/sys/user is their own.
OWN_NAMESPACES = ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount"]

# As under AppArmor's restriction, a user namespace can be made, and nothing can be done in it.
LIKE_UBUNTU = """
    cd /proc/sys/kernel; boot_id=$(cat random/boot_id); mount -t tmpfs none .; cd "$PWD"
    mkdir random; echo $boot_id >random/boot_id; echo 1 >apparmor_restrict_unprivileged_userns
    echo 0 >/proc/sys/user/max_mnt_namespaces
"""

NO_MKFS = "mount --bind /bin/false $(PATH=/usr/sbin:/sbin:$PATH command -v mkfs.btrfs)"


@pytest.fixture(scope="module")
def home():
    with tempfile.TemporaryDirectory(prefix="hutch-doctor-", dir="/var/tmp") as name:
        path = Path(name)
        path.chmod(0o755)
        make_home(path)
        yield path
        remove_cgroups(path)


@pytest.fixture
def state(home):
    (home / "state").mkdir()
    yield home / "state"
    shutil.rmtree(home / "state")


def after(script):
    return ["sh", "-ec", script + '\nexec "$@"', "sh"]


def mounting(script):
    return ["unshare", "--mount", *after(script)]


def run(state, *words, launcher=(), **options):
    command = [*launcher, state.parent / "bin/hutch", "doctor", "--state", state, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)


def examine(state, *words, **options):
    """Its checks by name. It must exit with 1 just if one has failed, and leave nothing behind."""
    before = set(state.parent.rglob("*"))
    result = run(state, "--json", *words, **options)
    assert not result.stderr
    report = json.loads(result.stdout)
    checks = {check["name"]: check for check in report["checks"]}
    has_failed = any(check["status"] == "failed" for check in checks.values())
    assert (result.returncode, report["works"]) == (int(has_failed), not has_failed)
    for check in checks.values():
        assert bool(check["remedy"]) == (check["status"] in ("warning", "failed"))
    assert set(state.parent.rglob("*")) == before
    return checks


def having(checks, status):
    return {name for name, check in checks.items() if check["status"] == status}


def assert_fails(checks, name, remedy):
    assert checks[name]["status"] == "failed", checks
    assert remedy in checks[name]["remedy"]


def settings(state, **given):
    (state.parent / "hutch.yaml").write_text(json.dumps(given))
    (state.parent / "hutch.yaml").chmod(0o644)
    return "--config", state.parent / "hutch.yaml"


def test_all_is_well_for_root(home):
    checks = examine(home / "missing")
    assert having(checks, "untried") == {"subordinate ids", "docker"}
    assert having(checks, "ok") >= {"user namespaces", "overlay", "cgroups", "btrfs", "network"}
    assert not having(checks, "failed")


def test_a_user_is_told_what_is_weaker(home):
    checks = examine(home / "missing", launcher=as_user(home))
    assert having(checks, "warning") - {"disk space"} == {"cgroups", "btrfs"}
    assert having(checks, "ok") >= {"user namespaces", "subordinate ids", "overlay", "network"}
    text = run(home / "missing", launcher=as_user(home)).stdout
    assert "hutch can work here without root" in text
    assert "- CPU is not limited." in text
    assert checks["cgroups"]["remedy"] in text


def test_a_users_cgroups_are_found(home):
    assert "cgroups" in having(examine(home / "new", launcher=as_user(home, "--cgroups")), "ok")


@pytest.mark.parametrize(
    ("script", "remedy"),
    [
        ("echo 0 >/proc/sys/user/max_user_namespaces", "sysctl user.max_user_namespaces"),
        (LIKE_UBUNTU, "AppArmor"),
    ],
    ids=["sysctl", "apparmor"],
)
def test_user_namespaces_can_fail(home, script, remedy):
    checks = examine(home / "new", launcher=as_user(home) + OWN_NAMESPACES + after(script))
    assert_fails(checks, "user namespaces", remedy)
    assert "overlay" in having(checks, "untried")


def test_subordinate_ids_can_fail(home):
    def check(launcher, remedy):
        assert_fails(examine(home / "new", launcher=launcher), "subordinate ids", remedy)

    check(as_user(home, "--no-subids"), "usermod --add-subuids 100000-165535")
    check([*as_user(home), "setpriv", "--no-new-privs"], "no_new_privs")
    check(mounting("mount --bind /bin/false /usr/bin/newuidmap") + as_user(home), "install uidmap")


@pytest.mark.parametrize("who", ["root", "user"])
def test_overlay_can_fail(home, state, who):
    launcher = mounting(f"mount -t ramfs none {state}")
    if who == "user":
        launcher += after(f"chown {USER}:{GROUP} {state}") + as_user(home)
    assert_fails(examine(state, launcher=launcher), "overlay", "ext4")


def test_cgroups_can_fail(state):
    checks = examine(state, launcher=mounting("mount -t tmpfs -o ro none /sys/fs/cgroup"))
    assert having(checks, "failed") == {"cgroups"}


def test_btrfs_is_fatal_only_if_the_settings_need_it(state):
    assert examine(state, launcher=mounting(NO_MKFS))["btrfs"]["status"] == "warning"
    checks = examine(
        state, *settings(state, storage={"driver": "btrfs"}), launcher=mounting(NO_MKFS)
    )
    assert_fails(checks, "btrfs", "btrfs-progs")


@pytest.mark.parametrize(("size", "status"), [("100m", "failed"), ("2g", "warning")])
def test_disk_space_can_fail(state, size, status):
    launcher = mounting(f"mount -t tmpfs -o size={size},mode=755 none {state}")
    checks = examine(state, *settings(state, storage={"driver": "directory"}), launcher=launcher)
    assert checks["disk space"]["status"] == status


def test_mounts_can_fail(home):
    launcher = mounting("mount --bind /dev/null /proc/version") + as_user(home)
    assert_fails(examine(home / "new", launcher=launcher), "mounts", "/proc")


def test_the_network_can_fail(state):
    checks = examine(state, launcher=["setpriv", "--bounding-set", "-net_admin"])
    assert checks["network"]["status"] == "warning"


def test_the_state_directory_can_fail(home, state):
    assert_fails(examine(state, launcher=as_user(home)), "state", "--state")


@contextmanager
def daemon(path, answer):
    """Yields the first line of each request that it has had."""
    requests = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            requests.append(self.rfile.readline().split()[:2])
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(answer).encode())

    with socketserver.UnixStreamServer(str(path), Handler) as server:
        path.chmod(0o666)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield requests
        finally:
            server.shutdown()
            path.unlink()


DOCKER_INFO = {
    "ServerVersion": "20.10.1",
    "Runtimes": {"runc": {}},
    "SecurityOptions": ["name=apparmor", "name=seccomp,profile=default"],
    **dict.fromkeys(["MemoryLimit", "SwapLimit", "CpuCfsQuota", "PidsLimit"], True),
}


def test_only_a_docker_that_is_named_is_tried(state):
    path = state.parent / "docker.sock"
    with daemon(path, DOCKER_INFO) as requests:
        checks = examine(state, env=os.environ | {"DOCKER_HOST": f"unix://{path}"})
        assert (checks["docker"]["status"], requests) == ("untried", [])
        assert "20.10.1" in examine(state, "--docker", path)["docker"]["detail"]
        images = [{"template": "base", "image": "sha256:" + "0" * 64}]
        checks = examine(state, *settings(state, docker={"socket": str(path), "images": images}))
        assert checks["docker"]["status"] == "ok"
        assert requests == [[b"GET", b"/info"]] * 2


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"ServerVersion": "19.03.15"}, "20.10 or later"),
        ({"MemoryLimit": False}, "cannot limit a container's memory"),
        ({"SecurityOptions": ["name=seccomp,profile=unconfined"]}, "no seccomp filter"),
    ],
)
def test_a_docker_that_would_give_less_is_not_passed(state, change, complaint):
    path = state.parent / "docker.sock"
    with daemon(path, DOCKER_INFO | change):
        check = examine(state, "--docker", path)["docker"]
    assert (check["status"], complaint in check["detail"]) == ("warning", True)


def test_docker_can_fail_and_is_never_fatal(home):
    def docker(**options):
        checks = examine(home / "new", "--docker", home / "docker.sock", **options)
        assert checks["docker"]["status"] == "warning"
        assert not having(checks, "failed")
        return checks["docker"]

    assert "start the daemon" in docker()["remedy"]
    with daemon(home / "docker.sock", {}):
        assert "not Docker" in docker()["detail"]
        (home / "docker.sock").chmod(0o600)
        assert "group" in docker(launcher=as_user(home))["remedy"]


def test_a_mistake_in_the_arguments_is_not_a_diagnosis(state):
    result = run(state, "--jason-x")
    assert (result.returncode, result.stdout) == (2, "")
    assert "hutch doctor --help" in result.stderr
