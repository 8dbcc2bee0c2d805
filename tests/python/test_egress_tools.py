"""The usual package tools work as they are, with the network open or under a list."""

import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

import pytest
from egress_fixtures import *  # noqa: F403
from egress_fixtures import rule
from helpers import sh


@pytest.fixture
def site(world, name, tmp_path):
    made = world.site(name)
    made.folder = tmp_path
    return made


@pytest.fixture(params=["open", "listed, with a rule"])
def box(request, make, site, name):
    if request.param == "open":
        yield make()
        return
    yield make(allow_out=[name], rules=rule(name, Token="added"))
    assert any(seen.headers["Token"] == "added" for seen in site.requests)


def test_git_clones(site, box, name):
    script = """git init -q work; cd work; echo content >file; git add file
        git -c user.name=a -c user.email=a@a.test commit -qm first
        git clone -q --bare . ../repo.git; git -C ../repo.git update-server-info"""
    subprocess.run(["sh", "-ec", script], cwd=site.folder, check=True)
    assert sh(box, f"git clone -q https://{name}/repo.git && cat repo/file") == "content"


def test_pip_installs(site, box, name):
    wheel = "greeting-1.0-py3-none-any.whl"
    with zipfile.ZipFile(site.folder / wheel, "w") as archive:
        archive.writestr("greeting.py", "print('from pip')")
        info = "greeting-1.0.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{info}/RECORD", "")
    index = f'<!DOCTYPE html><a href="/{wheel}">{wheel}</a>'.encode()
    site.pages["/simple/greeting/"] = lambda http: http.reply(
        index, headers={"Content-Type": "text/html"}
    )
    install = f"pip install -q --index-url https://{name}/simple greeting"
    assert sh(box, f"{install} && python3 -m greeting") == "from pip"


def test_npm_installs(site, box, name):
    manifest = {"name": "greeting", "version": "1.0.0"}
    files = {"package.json": json.dumps(manifest), "index.js": "console.log('from npm')"}
    with tarfile.open(site.folder / "greeting.tgz", "w:gz") as archive:
        for file, text in files.items():
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    version = manifest | {"dist": {"tarball": f"https://{name}/greeting.tgz"}}
    listing = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    site.pages["/greeting"] = json.dumps(listing).encode()
    install = f"npm install --silent --no-audit --registry https://{name} greeting"
    assert sh(box, f"{install} && node -e 'require(\"greeting\")'") == "from npm"


def test_apt_get_installs(site, box, name):
    control = "Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n"
    tree = site.folder / "tree"
    (tree / "DEBIAN").mkdir(parents=True)
    (tree / "DEBIAN/control").write_text(control)
    (tree / "greeting").write_text("from apt")
    package = site.folder / "greeting.deb"
    subprocess.run(["dpkg-deb", "--build", tree, package], check=True, capture_output=True)
    content = package.read_bytes()
    (site.folder / "Packages").write_text(
        f"{control}Filename: greeting.deb\nSize: {len(content)}\n"
        f"SHA256: {hashlib.sha256(content).hexdigest()}\n"
    )
    for scheme in "http", "https":
        script = f"""echo 'deb [trusted=yes] {scheme}://{name} /' >/etc/apt/sources.list
            rm -f /etc/apt/sources.list.d/* /greeting
            apt-get update && apt-get install -y --reinstall greeting"""
        sh(box, script, user="root")
        assert box.files.read("/greeting") == "from apt"
