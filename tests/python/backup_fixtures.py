"""Running `hutch backup` and `hutch restore` for a test's servers."""

import io
import json
import os
import shutil
import stat
import subprocess
import tarfile
from contextlib import contextmanager

from helpers import resume
from images import oci_archive, saying
from server import HUTCH, SANITIZER_REPORT, SMALL_POOL
from waiting import PATIENCE_S

DRIVERS = {"btrfs": SMALL_POOL, "directory": {"driver": "directory", "reserve_mb": 128}}
TINY = {"templateID": "tiny"}


def command(server, verb, file):
    """As whoever runs that server, and with its settings."""
    server.config.write_text(json.dumps(server.settings))
    options = ["--state", server.state, "--config", server.config]
    return [*server.launcher, server.command()[0], verb, *options, file]


def run(server, verb, file, status=0, **options):
    done = subprocess.run(
        command(server, verb, file), capture_output=True, timeout=PATIENCE_S, check=False, **options
    )
    done.stderr = done.stderr.decode(errors="replace")
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    assert done.returncode == status, done.stderr
    return done


def back_up(server):
    return run(server, "backup", "-").stdout


@contextmanager
def emptied(server):
    """Takes away its link to the shared layers, and puts that in place of the restored ones."""
    link = server.state / "layers"
    shared = link.readlink()
    link.unlink()
    yield
    shutil.rmtree(link, ignore_errors=True)
    link.symlink_to(shared)


def restored(server, backup, status=0):
    """Starts a new server on these bytes."""
    with emptied(server):
        run(server, "restore", "-", input=backup, status=status)
    return server.start()


def add_tiny_template(server, key=None):
    """One called "tiny", that needs no built-in layer. A backup of `base` takes many seconds."""
    archive = server.directory / "image.tar"
    archive.write_bytes(oci_archive(saying("tiny")))
    words = [HUTCH, "template", "build", "tiny", "--archive", archive]
    subprocess.run(words, env=server.env(key), capture_output=True, timeout=PATIENCE_S, check=True)


def members(backup):
    unpacked = subprocess.run(["zstd", "-dc"], input=backup, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(unpacked.stdout)) as archive:
        return {
            item.name: archive.extractfile(item).read() if item.isfile() else None
            for item in archive
        }


@contextmanager
def small_layers(server):
    """Stand-ins for the built-in layers, which take too long to copy. Yields the one for `base`."""
    link, layers = server.state / "layers", server.directory / "small"
    shared, base = link.readlink(), layers / "base-1"
    for name in "base-1", "interpreter-1":
        (layers / name).mkdir(parents=True)
    (base / "sudo").write_text("a program")
    (base / "sudo").chmod(0o4755)
    os.mknod(base / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    link.unlink()
    link.symlink_to(layers)
    try:
        yield base
    finally:
        link.unlink()
        link.symlink_to(shared)


def resumed(api, sandbox_id):
    resume(api, sandbox_id)
    token = api.get(f"/sandboxes/{sandbox_id}").expect(200)["envdAccessToken"]
    return api.inside(sandbox_id, token)


@contextmanager
def started(words, **options):
    with subprocess.Popen(words, **options) as process:
        try:
            yield process
        finally:
            process.kill()
