"""What a tenant can make that is hard to back up or to restore."""

import subprocess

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
)
from helpers import (
    create,
    listed_ids,
    output,
    pause,
    python_command,
)
from volume_fixtures import RawVolume
from waiting import PATIENCE_S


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
