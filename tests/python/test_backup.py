"""`hutch backup` and `hutch restore`."""

import hashlib
import io
import itertools
import json
import os
import signal
import stat
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from backup_fixtures import add_tiny_template, back_up, command, emptied, restored, run
from e2b import Sandbox, Secret, Template, Volume
from egress_fixtures import curl, rule
from helpers import (
    MIB,
    attempt,
    create,
    create_on,
    listed_ids,
    listed_snapshots,
    new_key,
    output,
    pause,
    python_command,
    reasons_for_ending,
    refused_start,
    resume,
    sdk_options,
    sh,
    snapshot,
    state_of,
)
from images import entry, folder, hard_link, symlink, tar, zstd
from mcp_calls import Agent
from remote_fixtures import Pair, paired
from rootless import RootlessServer
from server import SMALL_POOL, Server
from stand_ins import World
from volume_fixtures import RawVolume
from waiting import PATIENCE_S, wait_for
from workspace_fixtures import objects, upload

DRIVERS = {"btrfs": SMALL_POOL, "directory": {"driver": "directory", "reserve_mb": 128}}
TINY = {"templateID": "tiny"}
AS_ROOT = {"user": "root"}

# All that is hard to copy in an overlay's upper layer.
MAKE_ODD_FILES = r"""
    import os, shutil, struct
    os.remove("/usr/bin/tac")
    shutil.rmtree("/usr/share/base-files")
    os.mkdir("/usr/share/base-files")
    os.rename("/etc/skel", "/etc/moved")
    os.makedirs("/odd/" + "/".join(["d" * 250] * 12))
    os.chdir("/odd")
    for name in b"\xff\xfe", b"new\nline", b"._x", b"back\\slash ", "é".encode(), b"n" * 255:
        with open(name, "wb") as file:
            file.write(name)
    os.link(b"\xff\xfe", "linked")
    os.symlink(b"/etc/\xff", "dangling")
    os.symlink("/", "host")
    os.lchown("host", 12, 34)
    os.mkfifo("pipe")
    for name, places in {"sparse": (5 << 30, 9 << 20), "hole": (), "starts": (0,)}.items():
        with open(name, "wb") as file:
            file.truncate(6 << 30)
            for place in places:
                os.pwrite(file.fileno(), b"data", place)
    shutil.copy("/bin/true", "powerful")
    os.chown("powerful", 65535, 4321)
    os.chmod("powerful", 0o6751)
    os.setxattr("powerful", "security.capability", struct.pack("<5I", 0x2000001, 1 << 10, 0, 0, 0))
    os.setxattr("powerful", b"user.a=\xff", b"\0\n\xff")
    os.setxattr("powerful", "user.empty", b"")
    os.utime("powerful", ns=(0, 1234567890123456789))
    os.makedirs("closed/inner")
    entries = [(1, 7, -1), (2, 5, 1000), (4, 0, -1), (16, 5, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    os.setxattr("closed", "system.posix_acl_default", acl)
    os.chmod("closed", 0o1000)
"""

DESCRIBE_ODD_FILES = r"""
    import os, stat
    print(os.path.exists("/usr/bin/tac"), os.path.exists("/etc/skel"))
    print(os.listdir("/usr/share/base-files"), sorted(os.listdir("/etc/moved")))
    for above, directories, files in sorted(os.walk(b"/odd")):
        for path in sorted(above + b"/" + name for name in directories + files):
            s = os.lstat(path)
            facts = [path, s.st_mode, s.st_uid, s.st_gid, s.st_mtime_ns]
            if stat.S_ISLNK(s.st_mode):
                facts.append(os.readlink(path))
            else:
                facts += sorted((name, os.getxattr(path, name)) for name in os.listxattr(path))
            if stat.S_ISREG(s.st_mode):
                fd = os.open(path, os.O_RDONLY)
                facts += [s.st_nlink, s.st_size, s.st_blocks < 1000]
                facts += [os.pread(fd, 8, place) for place in (0, 9 << 20, 5 << 30)]
            print(ascii(facts))
"""


def members(backup):
    unpacked = subprocess.run(["zstd", "-dc"], input=backup, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(unpacked.stdout)) as archive:
        return {
            item.name: archive.extractfile(item).read() if item.isfile() else None
            for item in archive
        }


def sealed(*entries):
    """A backup as docs/backup.md describes it."""
    body = zstd(tar(*entries))
    return body + bytes.fromhex("502a4d1820000000") + hashlib.sha256(body).digest()


def manifest_of(backup, **changes):
    return entry(
        "manifest.json", json.dumps(json.loads(members(backup)["manifest.json"]) | changes)
    )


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


def nodes(directory):
    found = {path.name: path.lstat() for path in directory.iterdir()}
    return {name: (s.st_mode, s.st_rdev, s.st_size, s.st_mtime_ns) for name, s in found.items()}


def contents(server):
    return {path.name for path in server.state.iterdir()} - {"lock"}


def artifact(api, path):
    link = Agent(api).ok("artifact_get_presigned_url", path=path)["url"]
    return api.with_key(None).get(link.removeprefix(api.url)).body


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


@pytest.fixture(scope="module")
def source():
    """A server with a paused sandbox that holds more than a pipe does."""
    with Server() as server:
        add_tiny_template(server)
        box, envd = create(server.api, **TINY)
        output(envd, "head -c 4000000 /dev/urandom >~/noise")
        pause(server.api, box, "filesystem")
        yield server


@pytest.fixture(scope="module")
def backup(source):
    return back_up(source)


@pytest.fixture
def target(make_server):
    """A server that has not started, whose state directory is empty."""
    server = make_server(start=False)
    with emptied(server):
        yield server


def test_everything_comes_back_in_another_state_directory(tmp_path, monkeypatch):
    with World() as world, world.hutch(defaults={"disk_mb": 64}) as old:
        site, key = world.site("api.test"), new_key(old, "colleague")["key"]
        there, report = sdk_options(old), os.urandom(2 * MIB)
        Secret.create("token", "the-secret", **there)
        upload(Agent(old.api), "/workspace/data/report", report).expect(200)
        monkeypatch.setenv("E2B_VOLUME_API_URL", old.url)
        volume = Volume.create("shared", **there)
        volume.write_file("/note", "in a volume")
        (tmp_path / "copied").write_text("in a template")
        recipe = Template(file_context_path=tmp_path).from_base_image().copy("copied", "/copied")
        Template.build(recipe, "app", **there)

        network = {"rules": rule("api.test", Token=Secret.fill("token"))}
        frozen = create_on(old, template="app", network=network, envs={"KEPT": "a variable"})
        sh(frozen, python_command(MAKE_ODD_FILES), **AS_ROOT)
        odd_files = sh(frozen, python_command(DESCRIBE_ODD_FILES), **AS_ROOT)
        assert odd_files.startswith("False False\n[] ['.bash_logout'")
        saved = frozen.create_snapshot().snapshot_id
        stopped = create_on(old, volume_mounts={"/data": "shared"})
        sh(stopped, "head -c 40M /dev/urandom >big")
        lasting, passing = create(old.api, autoPause=True), create(old.api)
        output(lasting[1], "echo running >~/note")
        pause(old.api, frozen.sandbox_id, "full")
        pause(old.api, stopped.sandbox_id, "filesystem")

        file = old.directory / "backup"
        with small_layers(old) as base:
            assert run(old, "backup", file).stderr == ""
        assert file.stat().st_mode & 0o777 == 0o600
        new = world.hutch()
        with emptied(new):
            run(new, "restore", file)
            assert sorted(os.listdir(new.state / "layers")) == ["base-1", "empty-1"]
            assert nodes(new.state / "layers/base-1") == nodes(base)
        assert (new.state / "hutch.yaml.original").read_text() == old.config.read_text()
        with new:
            assert (new.key, new.operator_key) == (old.key, old.operator_key)
            assert listed_ids(new.api.with_key(key)) == []
            assert artifact(new.api, "/report") == report
            here = sdk_options(new)
            monkeypatch.setenv("E2B_VOLUME_API_URL", new.url)
            assert Volume.connect(volume.volume_id, **here).read_file("/note") == "in a volume"
            assert sh(create_on(new, template="app"), "cat /copied") == "in a template"
            assert len(list(new.state.glob("data/uploads/*/*"))) == 1

            thawed = Sandbox.connect(frozen.sandbox_id, **here)
            for box in thawed, create_on(new, template=saved):
                assert sh(box, python_command(DESCRIBE_ODD_FILES), **AS_ROOT) == odd_files
            assert sh(thawed, "echo $KEPT") == "a variable"
            curl(thawed, "https://api.test")
            assert [request.headers["Token"] for request in site.requests] == ["the-secret"]

            booted = Sandbox.connect(stopped.sandbox_id, **here)
            assert sh(booted, "cat /data/note; head -c 5M /dev/urandom >fits") == "in a volume"
            assert "Disk quota exceeded" in attempt(booted, "head -c 40M /dev/urandom >more").stderr

            assert state_of(new.api, lasting[0]) == "filesystem"
            assert output(resumed(new.api, lasting[0]), "cat ~/note") == "running"
            assert reasons_for_ending(new.api) == {passing[0]: "host restarted"}

        # Nothing that the copy did, down to removing its sandboxes, has touched the original.
        assert output(lasting[1], "cat ~/note") + output(passing[1], "echo too") == "runningtoo"
        assert state_of(old.api, frozen.sandbox_id) == "full"
        assert sh(Sandbox.connect(frozen.sandbox_id, **there), "echo $KEPT") == "a variable"


@pytest.mark.parametrize("kinds", ["btrfs directory", "directory btrfs", "rootless rootless"])
def test_a_stopped_server_is_restored_whatever_the_storage(kinds):
    old, new = (
        RootlessServer() if kind == "rootless" else Server(storage=DRIVERS[kind])
        for kind in kinds.split()
    )
    describe = "stat -c '%n %U %a %h' ~/own ~/link; ls /bin/ta[cr]; cat /data/note"
    try:
        with old:
            add_tiny_template(old)
            volume = RawVolume(old.api)
            box, envd = create(old.api, **TINY, **volume.at(), autoPause=True)
            output(envd, "touch ~/own; chmod 4711 ~/own; ln ~/own ~/link; echo note >/data/note")
            sh(Sandbox.connect(box, **sdk_options(old)), "rm /bin/tac", **AS_ROOT)
            files = output(envd, describe)
            old.stop()
            backup = back_up(old)
            old.start()
            assert output(envd, describe) == files
            assert not [name for name in old.disks() if "." in name]

        assert not [name for name in members(backup) if name.startswith("layers")]
        assert output(resumed(restored(new, backup).api, box), describe) == files
        assert (new.state / "pool.img").exists() == kinds.endswith("btrfs")
    finally:
        new.close()


# Appends to one file and then to the other, so the first is never behind, nor ahead by two.
IN_STEP = "while :; do echo >>{0}/first; echo >>{0}/second; done >/dev/null 2>&1 &"
LEAD = "echo $(($(wc -c <{0}/first) - $(wc -c <{0}/second)))"


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_backup_is_consistent_while_things_come_and_go(make_server, driver):
    old = make_server(storage=DRIVERS[driver])
    add_tiny_template(old)
    volume = RawVolume(old.api, "busy")
    busy, envd = create(old.api, **TINY, **volume.at(), autoPause=True)
    output(envd, IN_STEP.format("~") + IN_STEP.format("/data"))
    done, rounds = threading.Event(), []

    # Each is deleted only once the next is whole, so any moment has a whole one of each kind.
    def churn():
        earlier = []
        for number in itertools.count():
            box, inside = create(old.api, **TINY)
            output(inside, f"echo {box} >~/name")
            saved = snapshot(old.api, box)
            pause(old.api, box, "filesystem")
            made = RawVolume(old.api, f"v{number}")
            for path in earlier:
                old.api.delete(path).expect(204)
            earlier = [f"/sandboxes/{box}", f"/templates/{saved}", made.url]
            rounds.append(number)
            if done.is_set():
                return

    with ThreadPoolExecutor() as threads:
        churning = threads.submit(churn)
        try:
            wait_for(lambda: rounds or churning.done(), "the first round")
            began, backups = len(rounds), []
            while len(rounds) < began + 3 and not churning.done():
                backups.append(back_up(old))
        finally:
            done.set()
    churning.result()
    assert output(envd, "echo thawed") == "thawed"
    wait_for(lambda: len(old.disks()) == 6, "removals that were held to finish")
    old.api.delete(f"/sandboxes/{busy}").expect(204)

    new = restored(make_server(start=False, storage=DRIVERS[driver]), backups[-1])
    leads = output(resumed(new.api, busy), f"{LEAD.format('~')}; {LEAD.format('/data')}")
    assert set(leads.split()) <= {"0", "1"}
    paused = set(listed_ids(new.api, state="paused"))
    snapshots, volumes = listed_snapshots(new.api), new.api.get("/volumes").expect(200)
    assert paused
    assert snapshots
    assert len(volumes) > 1
    for box in paused:
        assert output(resumed(new.api, box), "cat ~/name") == box
    for saved in snapshots:
        assert output(create(new.api, templateID=saved)[1], "cat ~/name")
    assert {item["volumeID"] for item in volumes} <= new.disks()


def test_what_is_deleted_while_a_backup_is_read_is_in_it_and_goes_afterwards(make_server):
    old = make_server(artifacts={"history_s": 1})
    key = new_key(old, "leaving")["key"]
    add_tiny_template(old, key)
    api, files = old.api.with_key(key), {f"/{name}": os.urandom(2 * MIB) for name in "abc"}
    for path, data in files.items():
        upload(Agent(api), f"/workspace/data{path}", data).expect(200)
    box, envd = create(api, **TINY)
    output(envd, "echo kept >~/note")
    saved = snapshot(api, box)
    pause(api, box)

    with started(command(old, "backup", "-"), stdout=subprocess.PIPE) as slow:
        backup = slow.stdout.read(1)
        assert "another backup" in run(old, "backup", "-", status=1).stderr
        old.operator.delete("/v1/tenants/leaving").expect(204)
        assert len(objects(old)) == 3
        backup += slow.stdout.read()
        assert slow.wait(PATIENCE_S) == 0
    wait_for(lambda: not old.disks() and not objects(old), "the original's to be removed")

    api = restored(make_server(start=False), backup).api.with_key(key)
    assert {path: artifact(api, path) for path in files} == files
    for inside in resumed(api, box), create(api, templateID=saved)[1]:
        assert output(inside, "cat ~/note") == "kept"


def test_a_restored_server_leaves_the_remote_sandboxes_to_the_original(make_server):
    with paired() as pair:
        box, envd = pair.create(autoPause=True)
        copy = Pair(make_server(start=False), pair.far)
        copy.aim()
        restored(copy.near, back_up(pair.near))
        assert reasons_for_ending(copy.near.api) == {box: "host restarted"}

        # A server sweeps what bears its mark, and that it does not know.
        own, _ = copy.create()
        marks = {pair.twin(each)["metadata"]["hutch-owner"] for each in (box, own)}
        assert len(marks) == 2
        assert output(envd, "echo alive") == "alive"


def test_what_cannot_be_kept_is_named_and_the_rest_is_backed_up(own):
    add_tiny_template(own)
    box, envd = create(own.api, **TINY)
    deep = "/".join(["d" * 200] * 15)
    output(envd, f"cd; mkdir -p a/{deep} b/{deep}; mv b a/{deep}; echo kept >note")
    pause(own.api, box)
    done = run(own, "backup", "-", status=3)
    assert f"left out a path of more than 4095 bytes, in disks/{box}/" in done.stderr
    assert members(done.stdout)[f"disks/{box}/home/user/note"] == b"kept\n"


def test_a_disk_that_cannot_be_copied_does_not_cost_the_others_their_backup(make_server):
    old = make_server(storage=DRIVERS["directory"])
    add_tiny_template(old)
    (odd, in_odd), (plain, in_plain) = (create(old.api, **TINY, autoPause=True) for _ in "ab")
    deep = "/".join(["d" * 200] * 15)
    output(in_odd, f"cd; mkdir -p a/{deep} b/{deep}; mv b a/{deep}")
    output(in_plain, "echo kept >~/note")
    done = run(old, "backup", "-", status=3)
    assert f"left out the disk {odd}" in done.stderr
    assert output(in_odd, "echo thawed") == "thawed"

    with emptied(new := make_server(start=False)):
        again = run(new, "restore", "-", input=done.stdout, status=3)
    assert f"left out by the backup: the disk {odd}" in again.stderr
    assert "settings are not in force" in again.stderr
    api = new.start().api
    assert listed_ids(api) == [plain]
    assert output(resumed(api, plain), "cat ~/note") == "kept"


def test_a_volume_that_cannot_be_measured_is_not_copied(make_server):
    server = make_server(storage=DRIVERS["directory"])
    volume = RawVolume(server.api)
    volume.put("/d" * 600, b"of any size", force="true").expect(201)
    done = run(server, "backup", "-", status=3)
    assert f"left out the disk {volume.id}: its folders are nested too deep" in done.stderr


def test_no_size_or_time_of_a_file_holds_up_a_backup_or_its_restore(own, make_server):
    box, envd = create(own.api, autoPause=True)
    make = """
        import os
        os.chdir("/home/user")
        for name, size in {"vast": 2**63 - 1, "large": 15 << 40}.items():
            with open(name, "wb") as file:
                os.pwrite(file.fileno(), b"end", size - 3)
        for name, time in {"first": -(2**63), "last": 2**63 - 1}.items():
            open(name, "w").close()
            os.utime(name, (time, time))
        os.setxattr("last", b"user." + b"\\xff" * 250, b"")
    """
    output(envd, python_command(make))
    with small_layers(own):
        done = run(own, "backup", "-", status=3)
    assert f"left out a file of more than 15 TiB, disks/{box}/home/user/vast" in done.stderr
    assert f"attribute with too long a name, of disks/{box}/home/user/last" in done.stderr
    envd = resumed(restored(make_server(start=False), done.stdout, status=3).api, box)
    assert output(envd, "cd; ls; tail -c 3 large").split() == ["first", "large", "last", "end"]


def test_what_ext4_has_no_room_for_is_named_and_the_rest_is_restored(own, make_server, tmp_path):
    box, envd = create(own.api, autoPause=True)
    make = """
        import os, struct
        os.chdir("/home/user")
        for name in "shared", "noted", "crowded", "linked":
            open(name, "w").close()
        def share(name, count):
            entries = [(1, 6, -1), *((2, 6, id) for id in range(count)), (4, 0, -1), (16, 6, -1)]
            acl = b"".join(struct.pack("<HHi", *each) for each in [*entries, (32, 4, -1)])
            os.setxattr(name, "system.posix_acl_access", struct.pack("<I", 2) + acl)
        share("shared", 1000)
        os.setxattr("noted", "user.overlay.note", bytes(8192))
        for number in range(100):
            os.setxattr("crowded", f"user.{number}", bytes(64))
        share("crowded", 100)
        os.mkdir("links")
        for number in range(65000):
            os.link("linked", f"links/{number}")
    """
    output(envd, python_command(make))
    with small_layers(own):
        backup = back_up(own)

    new, image = make_server(start=False, storage=DRIVERS["directory"]), tmp_path / "disk.img"
    subprocess.run(["mkfs.ext4", "-q", image, "1G"], check=True, stdout=subprocess.DEVNULL)
    on_ext4 = f"""
        mount -o loop {image} {new.state}; "$@" || echo $?
        cd {new.state}/disks/{box}/upper/home/user; stat -c %a shared crowded; ls links | wc -l
    """
    words = ["unshare", "--mount", "sh", "-ec", on_ext4, "sh", *command(new, "restore", "-")]
    done = subprocess.run(words, input=backup, capture_output=True, timeout=PATIENCE_S, check=True)
    status, shared, crowded, links = done.stdout.decode().split()
    assert (status, shared, crowded) == ("3", "600", "664")
    assert int(links) >= 64999
    for what in b"attribute system.posix_acl_access", b"attribute user.overlay.note", b"hard link":
        assert what in done.stderr


def test_the_manifest_counts_artifacts(own):
    def data_mb():
        return json.loads(members(back_up(own))["manifest.json"])["data_mb"]

    before = data_mb()
    upload(Agent(own.api), "/workspace/data/large", os.urandom(3 * MIB)).expect(200)
    assert data_mb() - before in (3, 4)


def test_no_lease_in_a_volume_holds_up_a_backup(make_server):
    server = make_server(storage=DRIVERS["directory"])
    _, envd = create(server.api, **RawVolume(server.api).at())
    lease = """
        import errno, fcntl, os, signal
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        file = os.open("/data/leased", os.O_WRONLY | os.O_CREAT)
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)
        fcntl.lockf(file, fcntl.LOCK_EX)
        if os.fork() == 0:
            os.closerange(0, 3)
            signal.pause()
    """
    answer = output(envd, python_command(lease))
    assert any(name.endswith("/leased") for name in members(back_up(server)))
    assert answer == "EINVAL"


def test_a_backup_replaces_no_file_and_leaves_none_if_it_fails(source, tmp_path):
    (tmp_path / "taken").write_text("earlier")
    assert "exists already" in run(source, "backup", tmp_path / "taken", status=1).stderr
    assert (tmp_path / "taken").read_text() == "earlier"
    assert "is a folder" in run(source, "backup", tmp_path, status=1).stderr

    small = 'mount -t tmpfs -o size=1m tmpfs "$0"; "$@"; echo $? $(ls -A "$0")'
    words = ["unshare", "--mount", "sh", "-c", small, tmp_path]
    words += command(source, "backup", tmp_path / "file")
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_S, check=True)
    assert done.stdout == "1\n"
    assert "no space left on device" in done.stderr


def test_a_backup_that_is_killed_leaves_no_copy_and_holds_nothing(source):
    before = source.disks()
    with started(command(source, "backup", "-"), stdout=subprocess.PIPE) as slow:
        slow.stdout.read(1)
        assert source.disks() > before
    wait_for(lambda: source.disks() == before, "the copies to be removed")
    wait_for(lambda: not list(source.state.glob("data/backup*")), "the database's copy to go")


def test_a_directory_that_no_server_has_used_is_not_backed_up(target):
    assert "no server has used it" in run(target, "backup", "-", status=1).stderr
    assert not list(target.state.iterdir())


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "no checksum": lambda data: data[:-40],
    "altered": lambda data: flipped(data, len(data) // 2),
    "checksum altered": lambda data: flipped(data, len(data) - 1),
    "added to": lambda data: data + b"\0",
    "another archive": lambda data: zstd(tar(entry("file", "text"))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_backup_is_refused_and_leaves_nothing(backup, target, damage):
    done = run(target, "restore", "-", status=1, input=DAMAGE[damage](backup))
    assert "damaged or cut short" in done.stderr
    assert contents(target) == set()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"format": 2, "release": "9.0"}, "made by a newer hutch (9.0)"),
        ({"schema": 1000}, "made by a newer hutch"),
        ({"rootless": True}, "a server without root"),
        ({"architecture": "riscv64"}, "are for riscv64"),
        ({"disks_mb": 4000}, "set storage.pool_gb to at least 6"),
        ({"layers_mb": 2**39}, "the backup needs at least"),
        ({"data_mb": 2**39}, "the backup needs at least"),
    ],
)
def test_a_backup_that_cannot_work_here_is_refused_by_name(backup, target, changes, reason):
    done = run(target, "restore", "-", status=1, input=sealed(manifest_of(backup, **changes)))
    assert reason in done.stderr
    assert contents(target) == set()


def test_no_entry_leads_out_of_its_tree(backup, target, tmp_path):
    (tmp_path / "outside").write_text("untouched")
    way_out = [folder("layers/a"), symlink("layers/a/out", str(tmp_path))]
    for last in (
        entry("layers/a/out/made"),
        entry("layers/a/../../../made"),
        entry("data/../../made"),
        hard_link("layers/a/link", "layers/a/out/outside"),
        symlink("data/link", str(tmp_path)),
    ):
        given = sealed(manifest_of(backup), *way_out, last)
        assert last[0].name in run(target, "restore", "-", status=1, input=given).stderr
    assert [(path.name, path.stat().st_nlink) for path in tmp_path.iterdir()] == [("outside", 1)]
    assert not (target.directory / "made").exists()


def test_a_directory_that_is_in_use_or_not_empty_is_refused(backup, source, target):
    assert "is using it" in run(source, "restore", "-", status=1, input=backup).stderr
    assert len(listed_ids(source.api)) == 1
    (target.state / "notes").write_text("mine")
    assert "not empty" in run(target, "restore", "-", status=1, input=backup).stderr
    assert [path.name for path in target.state.iterdir()] == ["notes"]


def test_an_interrupted_restore_is_refused_by_a_server_and_can_be_run_again(backup, make_server):
    new = make_server(start=False)
    with emptied(new):
        with started(command(new, "restore", "-"), stdin=subprocess.PIPE) as restoring:
            restoring.stdin.write(backup[:-1])
            restoring.stdin.flush()
            wait_for((new.state / "data/hutch.db").exists, "the database to be restored")
            restoring.send_signal(signal.SIGKILL)
        assert "a restore into it has not finished" in refused_start(new)
        run(new, "restore", "-", input=backup)
    (box,) = listed_ids(new.start().api)
    assert output(resumed(new.api, box), "wc -c <~/noise") == "4000000"
