"""Unpacking an image's layers, and making it fit to be a sandbox."""

import io
import tarfile

import pytest
from helpers import MIB, attempt, sh
from images import (
    BUSYBOX,
    OTHER_ARCHITECTURE,
    Image,
    busybox,
    entry,
    folder,
    gzipped,
    hard_link,
    saying,
    symlink,
    tar,
    zstd,
)
from template_fixtures import DISK_MB, wait_for_disks

pytest_plugins = ["cli_fixtures", "template_fixtures"]


def files(*names):
    return [entry(name, name) for name in names]


def found(maker, top):
    return set(maker.sh(f"cd {top} && find . -mindepth 1 | cut -c3-").split())


def test_an_image_with_no_bash_and_no_user_is_made_usable(maker, build_world):
    build_world.site("example.test")
    assert "/bin/sh stands in" in maker.load(Image(busybox()))
    with maker.create() as sandbox:
        assert (
            sh(sandbox, "echo $(id -un) $(id -u) $PWD $HOME") == "user 1000 /home/user /home/user"
        )
        assert sh(sandbox, "echo $(id -u) $LANG", user="root") == "0 C.UTF-8"
        sandbox.files.write("note", "written")
        assert sh(sandbox, "cp note /tmp/ && cp note /code/ && cat /tmp/note") == "written"
        assert sh(sandbox, "wget -qO- http://example.test/") == "hello"
        assert attempt(sandbox, "test -e /usr/bin/python3").exit_code == 1


def test_an_image_needs_only_busybox_and_a_link_to_it(maker):
    shell = entry("bin/busybox", BUSYBOX.read_bytes(), mode=0o755), symlink("bin/sh", "busybox")
    maker.load(Image(tar(*shell)))
    assert maker.sh("echo $USER $PWD") == "user /home/user"


def test_the_user_is_made_beside_an_account_that_has_its_number(maker):
    accounts = entry(
        "etc/passwd", "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh"
    )
    maker.load(Image(busybox(), tar(accounts), User="node"))
    assert maker.sh("echo $(id -un) $(id -u node) $HOME") == "user 1000 /home/user"


@pytest.mark.parametrize(("name", "package"), [("apk", "iproute2"), ("dnf", "iproute")])
def test_missing_tools_are_asked_of_the_package_manager_which_may_fail(maker, name, package):
    script = '#!/bin/sh\necho "$@" >/asked; echo no mirror >&2; exit 1'
    log = maker.load(Image(busybox(), tar(entry(f"bin/{name}", script, mode=0o755))))
    assert "no mirror" in log
    assert "going on without" in log
    assert {"bash", "sudo", "curl", package} <= set(maker.sh("cat /asked").split())


def test_the_images_variables_and_working_directory_apply(maker):
    tool = entry("opt/bin/tool", "#!/bin/sh\necho found", mode=0o755)
    variables = ["PATH=/opt/bin:/bin", "PAIR=a=b c", "HOME=/root", "broken"]
    maker.load(Image(busybox(), tar(tool), Env=variables, WorkingDir="/srv/app"))
    said = maker.sh('tool; echo "$PAIR"; echo $PATH $HOME $PWD; touch here')
    assert said.splitlines() == ["found", "a=b c", "/opt/bin:/bin /home/user /srv/app"]
    with maker.create(envs={"PAIR": "mine"}) as sandbox:
        assert sh(sandbox, "echo $PAIR; tool").split() == ["mine", "found"]


def test_a_whiteout_hides_only_what_earlier_layers_made(maker):
    lower = tar(*files("d/gone", "d/kept", "d/tree/a/b", "d/again"), symlink("d/link", "kept"))
    upper = tar(*files("d/.wh.gone", "d/.wh.tree", "d/.wh.link", "d/.wh.never", "no/.wh.where"))
    last = tar(entry("d/again", "new"), entry("d/.wh.again"))
    maker.load(Image(busybox(), lower, upper, last))
    assert found(maker, "/d") == {"kept", "again"}
    assert maker.sh("cat /d/again") == "new"


def test_an_opaque_directory_keeps_only_its_own_layers_files(maker):
    lower = tar(*files("d/old", "d/sub/old", "d/other/old", "beside/old"))
    upper = tar(*files("d/sub/before", "d/.wh..wh..opq", "d/after"))
    maker.load(Image(busybox(), lower, upper))
    assert found(maker, "/d") == {"sub", "sub/before", "after"}
    assert found(maker, "/beside") == {"old"}


def test_an_entry_replaces_one_of_another_kind(maker):
    lower = tar(*files("d/was-folder/x", "d/was-file", "d/target"), symlink("d/was-link", "target"))
    upper = tar(entry("d/was-folder", "1"), folder("d/was-file"), entry("d/was-link", "2"))
    maker.load(Image(busybox(), lower, upper))
    assert maker.sh("cd /d; test -d was-file && cat was-folder was-link target") == "12d/target"


def test_hard_links_share_a_file_until_a_layer_replaces_one(maker):
    lower = tar(entry("d/a", "old"), hard_link("d/b", "d/a"), hard_link("d/c", "./d/a"))
    upper = tar(hard_link("d/d", "d/a"), entry("d/c", "new"))
    maker.load(Image(busybox(), lower, upper))
    said = maker.sh("cd /d; stat -c %i a b c d | sort -u | wc -l; stat -c %h a; cat b c d")
    assert said.split() == ["2", "3", "oldnewold"]


def test_entries_and_links_that_point_outside_stay_inside_the_root(maker):
    outside = maker.context / "outside"
    outside.mkdir()
    (outside / "victim").write_text("the host's")
    up = "../" * 12
    layer = tar(
        entry(f"{up}{outside}/dotted", "1"),
        entry(f"{outside}/absolute", "2"),
        symlink("by-root", str(outside)),
        entry("by-root/linked", "3"),
        symlink("by-dots", f"{up}{outside}"),
        entry("by-dots/climbed", "4"),
        entry("by-root/.wh.victim"),
    )
    maker.load(Image(busybox(), layer))
    assert found(maker, outside) == {"dotted", "absolute", "linked", "climbed"}

    stealing = tar(hard_link("stolen", f"{up}{outside}/victim"))
    assert "linking /stolen" in maker.load_fails(Image(busybox(), stealing))
    assert "malformed whiteout" in maker.load_fails(Image(busybox(), tar(entry("etc/.wh..."))))
    assert {x.name: x.read_text() for x in outside.iterdir()} == {"victim": "the host's"}


def test_owners_modes_and_times_are_kept_and_devices_are_left_out(maker):
    layer = tar(
        folder("d/shared", 0o3775, gid=50),
        entry("d/setuid", mode=0o4755, uid=7, gid=8, mtime=1_000_000_000),
        entry("d/remote", mode=0o600, uid=1_000_000, gid=1_000_000),
        entry("d/pipe", type=tarfile.FIFOTYPE),
        entry("d/device", type=tarfile.CHRTYPE, devmajor=1, devminor=3),
        *files("dev/null", "proc/x", "sys/x"),
    )
    maker.load(Image(busybox(), layer))
    said = maker.sh("cd /d; stat -c '%n %A %u:%g' *; stat -c %Y setuid; test -c /dev/null")
    assert said.splitlines() == [
        "pipe prw-r--r-- 0:0",
        "remote -rw------- 65534:65534",
        "setuid -rwsr-xr-x 7:8",
        "shared drwxrwsr-t 0:50",
        "1000000000",
    ]


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT], ids=["pax", "gnu"])
def test_names_need_not_be_ascii_or_short(maker, form):
    name = "/d/Főtanúsítvány 証明書" + "x" * 120
    layer = tar(entry(name, "1"), symlink("d/é", name), hard_link("d/ü", name), form=form)
    maker.load(Image(busybox(), layer))
    with maker.create() as sandbox:
        assert [sandbox.files.read(path) for path in (name, "/d/é", "/d/ü")] == ["1"] * 3


def test_layers_may_be_plain_gzip_zstd_or_empty(maker):
    plain, second, third = (tar(entry(f"d/{n}", n * 300_000)) for n in "abc")
    halves = gzipped(second[:5000]) + gzipped(second[5000:])
    maker.load(Image(busybox(), plain, halves, zstd(third), gzipped(tar()), tar(), b""))
    assert maker.sh("cat /d/* | wc -c; cat /d/* | tr -s abc").split() == ["900000", "abc"]


def test_a_layer_that_swells_is_stopped_by_the_quota(maker):
    out = io.BytesIO()
    with (
        tarfile.open(fileobj=out, mode="w:gz", compresslevel=1) as bomb,
        open("/dev/zero", "rb") as zeros,
    ):
        bomb.addfile(entry("bomb", size=(DISK_MB + 64) * MIB)[0], zeros)
    assert "quota exceeded" in maker.load_fails(Image(busybox(), out.getvalue()))
    wait_for_disks(maker.server, set())


UNUSABLE = {
    "no /bin/sh": lambda: Image(tar(entry("app", "static", mode=0o755))),
    "has no /bin/sh": lambda: Image(tar(symlink("bin/sh", "missing"))),
    "cannot be made usable": lambda: Image(tar(entry("bin/sh", "\0garbage", mode=0o755))),
    "layer 2: the archive is damaged": lambda: Image(busybox(), b"not a tar" * 999),
    "layer 1: the archive is damaged": lambda: Image(busybox()[:100_000]),
    f"for linux/{OTHER_ARCHITECTURE}": lambda: saying("", architecture=OTHER_ARCHITECTURE),
    "from 1 to 256 layers": Image,
}


@pytest.mark.parametrize("reason", UNUSABLE)
def test_an_unusable_image_is_refused_with_the_reason(maker, reason):
    assert reason in maker.load_fails(UNUSABLE[reason]())
    wait_for_disks(maker.server, set())
