"""Running `hutch backup` and `hutch restore` for a test's servers."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from images import oci_archive, saying
from server import HUTCH, SANITIZER_REPORT
from waiting import PATIENCE_S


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
