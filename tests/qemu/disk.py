"""Makes the machine's disk: a cached Debian image, this build of hutch and a ready base layer."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from rootless import FIRST_SUBID, GROUP, KEPT, NAME, USER, build_rootless_base
from server import BASE, BUILD, ROOT, Server

HERE = Path(__file__).parent
CACHE = ROOT / "build/qemu"
SIZE = "8G"


def run(*command):
    subprocess.run(command, check=True)


def debian_image():
    recipe = HERE / "debian.sh"
    image = CACHE / f"debian-{hashlib.sha256(recipe.read_bytes()).hexdigest()[:12]}.tar"
    if not image.exists():
        for stale in CACHE.glob("debian-*"):
            stale.unlink()
        draft = image.with_suffix(".new")
        run(recipe, draft)
        draft.rename(image)
    return image


def install_hutch(tree):
    programs = tree / "opt/hutch"
    programs.mkdir()
    for file in [*BUILD.glob("hutch*"), HERE / "tunnel.py"]:
        shutil.copy(file, programs)
    run("env", f"HUTCH_BUILD={BUILD}", ROOT / "scripts/package", programs)
    run("cp", "--recursive", "--no-target-directory", HERE / "root", tree)

    # Building the layer under emulation would be far too slow, so a server here builds it.
    with Server(storage={"driver": "directory"}):
        layers = tree / "var/lib/hutch/layers"
        layers.mkdir(mode=0o700, parents=True)
        run("cp", "--archive", *BASE.glob("layers/base-*[0-9]"), layers)


def install_user(tree):
    """The one whose ids the rootless layer was made with."""
    run("chroot", tree, "groupadd", "--gid", str(GROUP), NAME)
    run("chroot", tree, "useradd", "--uid", str(USER), "--gid", str(GROUP), "-ms/bin/bash", NAME)
    subprocess.run(["chroot", tree, "chpasswd"], input=f"{NAME}:{NAME}", text=True, check=True)
    for table in "subuid", "subgid":
        (tree / "etc" / table).write_text(f"{NAME}:{FIRST_SUBID}:65536\n")

    build_rootless_base()
    home = tree / "home" / NAME
    layers = home / ".local/state/hutch/layers"
    layers.mkdir(parents=True)
    run("chown", "--recursive", f"{USER}:{GROUP}", home)
    run("cp", "--archive", *KEPT.glob("layers/base-*[0-9]"), layers)


def install_certificate(tree):
    """For the site in root/opt/echo_site.py. hutch's settings trust it."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    names = ["-subj", "/CN=site.test", "-addext", "subjectAltName=DNS:site.test"]
    files = ["-keyout", tree / "etc/site.key", "-out", tree / "etc/site.pem"]
    run("openssl", "req", "-x509", *key, *names, *files)
    (tree / "etc/site.pem").chmod(0o644)


def make_disk():
    """Returns the directory for a `Machine`. What the last run left there is replaced."""
    directory = CACHE / "machine"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(mode=0o700, parents=True)

    tree = directory / "tree"
    tree.mkdir()
    run("tar", "--extract", "--numeric-owner", "--file", debian_image(), "--directory", tree)
    install_hutch(tree)
    install_user(tree)
    install_certificate(tree)
    for name in "vmlinuz", "initrd.img":
        shutil.copy(tree / name, directory)
    run("mkfs.ext4", "-q", "-d", tree, directory / "disk.img", SIZE)
    shutil.rmtree(tree)
    (directory / "scratch.img").write_bytes(bytes(1 << 20))
    return directory
