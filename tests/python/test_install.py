"""What `cmake --install` and the package hold. scripts/fresh-test installs them in earnest."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from e2b import Sandbox
from helpers import sh
from server import BUILD, ROOT, SMALL_POOL, Server
from test_main_job import RESULT, UPLOAD
from waiting import PATIENCE_S

pytest_plugins = ["cli_fixtures"]

# The base layer, which may be in the checkout, is put in its place first.
HIDE = """mount --bind "$1" "$2"; mount -t tmpfs none "$3"; mount -t tmpfs none "$4"
cd /; shift 4; exec "$@"
"""


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture
def scratch():
    with tempfile.TemporaryDirectory(prefix="hutch-install-", dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def dead_links(manual):
    links = [
        page.parent / target
        for page in manual.rglob("*.md")
        for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())
    ]
    assert links
    return [link for link in links if not link.exists()]


def by_cmake(scratch):
    prefix = scratch / "prefix"
    run("cmake", "--install", BUILD, "--prefix", prefix, "--component", "Unspecified")
    assert (
        f"ExecStart={prefix}/bin/hutch serve"
        in (prefix / "lib/systemd/system/hutch.service").read_text()
    )
    assert (
        f'"{prefix}/libexec/hutch/hutch-warden"'
        in (prefix / "share/hutch/hutch-warden.apparmor").read_text()
    )
    assert dead_links(prefix / "share/doc/hutch") == []
    return prefix


def by_package(scratch):
    package = run(
        ROOT / "scripts/package", scratch, env=os.environ | {"HUTCH_BUILD": BUILD}
    ).strip()
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert {"libc6", "libseccomp2", "libsqlite3-0", "mmdebstrap"} <= set(re.split(r"[ ,]", depends))
    run("dpkg-deb", "--extract", package, scratch / "root")
    prefix = scratch / "root/usr"
    assert (
        "ExecStart=/usr/bin/hutch serve"
        in (prefix / "lib/systemd/system/hutch.service").read_text()
    )
    assert "hutch doctor" in run("zcat", prefix / "share/man/man1/hutch.1.gz")
    return prefix


class InstalledServer(Server):
    """It sees neither the checkout nor the build."""

    def __init__(self, prefix):
        super().__init__()
        self.program = prefix / "bin/hutch"
        link = self.state / "layers"
        layers = link.resolve()
        link.unlink()
        link.mkdir()
        self.launcher = ["unshare", "--mount", "sh", "-ec", HIDE, "sh", layers, link, BUILD, ROOT]

    def command(self):
        return [self.program, *super().command()[1:]]


@pytest.mark.parametrize("install", [by_cmake, by_package])
def test_the_main_job_is_done_with_the_checkout_gone(hutch, scratch, install):
    with InstalledServer(install(scratch)) as server:
        assert os.listdir(f"/proc/{server.pid}/root{ROOT}") == []

        # As during an upgrade, the files that it was started from go too.
        shutil.rmtree(server.program.resolve().parent)
        options = {"api_key": server.key, "api_url": server.url, "sandbox_url": server.url}
        with Sandbox.create(domain="localhost", **options) as sandbox:
            sandbox.files.write_files(UPLOAD)
            assert "Ran 2 tests" in sandbox.commands.run("python3 -m unittest", cwd="/work").stderr
            sh(sandbox, "python3 -m primes > result.json", cwd="/work")
            assert json.loads(sandbox.files.read("/work/result.json")) == RESULT
        assert hutch("js", "-e", "return 6 * 7", env=server.env()) == "42\n"


def test_a_service_says_when_it_is_ready_and_no_command_takes_its_place(hutch):
    class Service(Server):
        def command(self):
            return super().command()[:-2]  # With no --config.

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        server = Service()
        manager.bind(str(server.directory / "notify"))
        manager.settimeout(PATIENCE_S)
        server.environment["NOTIFY_SOCKET"] = manager.getsockname()
        (server.state / "hutch.yaml").write_text(json.dumps({"storage": SMALL_POOL}))
        with server:
            assert manager.recv(100).startswith(b"READY=1\n")
            assert manager.recv(100) == b"STATUS=ready"
            server.stop()
            assert "was a service" in hutch.fails("run", "--state", server.state, "true")


@pytest.mark.parametrize("command", ["serve", "doctor"])
def test_roots_own_state_directory_has_its_settings_in_etc(scratch, command):
    def complaint(script, *options):
        """Each file has a mistake of its own, so nothing gets further than reading one."""
        prepare = f"""mount -t tmpfs none /etc; mount -t tmpfs none /var/lib; mkdir /etc/hutch
            echo 'in_etc: 1' >/etc/hutch/hutch.yaml; {script}; exec "$@"
        """
        words = ["unshare", "--mount", "sh", "-ec", prepare, "sh", BUILD / "hutch", command]
        return subprocess.run(
            [*words, *options], capture_output=True, text=True, check=False
        ).stderr

    (scratch / "hutch.yaml").write_text("elsewhere: 1")
    assert '"in_etc"' in complaint("true")
    assert '"in_etc"' in complaint("mkdir /var/lib/hutch", "--state", "/var/lib/hutch/")
    assert '"elsewhere"' in complaint("true", "--state", scratch)
    assert "keep only one" in complaint(f"cp -r {scratch} /var/lib/hutch")
