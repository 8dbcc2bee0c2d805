"""`hutch backup` and `hutch restore`."""

import itertools
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from backup_fixtures import (
    DRIVERS,
    TINY,
    add_tiny_template,
    back_up,
    command,
    emptied,
    members,
    restored,
    resumed,
    run,
    small_layers,
    started,
)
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
    sdk_options,
    sh,
    snapshot,
    state_of,
)
from mcp_calls import Agent
from remote_fixtures import Pair, paired
from rootless import RootlessServer
from server import Server
from stand_ins import World
from volume_fixtures import RawVolume
from waiting import PATIENCE_S, wait_for
from workspace_fixtures import objects, upload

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


def nodes(directory):
    found = {path.name: path.lstat() for path in directory.iterdir()}
    return {name: (s.st_mode, s.st_rdev, s.st_size, s.st_mtime_ns) for name, s in found.items()}


def artifact(api, path):
    link = Agent(api).ok("artifact_get_presigned_url", path=path)["url"]
    return api.with_key(None).get(link.removeprefix(api.url)).body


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


def test_the_manifest_counts_artifacts(own):
    def data_mb():
        return json.loads(members(back_up(own))["manifest.json"])["data_mb"]

    before = data_mb()
    upload(Agent(own.api), "/workspace/data/large", os.urandom(3 * MIB)).expect(200)
    assert data_mb() - before in (3, 4)
