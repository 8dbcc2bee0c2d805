"""`hutch template`, and the archives that it reads."""

import json
import lzma

import pytest
from helpers import MIB, peak_memory_mb, sh
from images import (
    Image,
    Index,
    blob_name,
    busybox,
    docker_archive,
    encode,
    entry,
    for_each_platform,
    gzipped,
    oci_archive,
    oci_entries,
    saying,
    tar,
    zstd,
)
from template_fixtures import Maker

pytest_plugins = ["cli_fixtures", "template_fixtures"]


def with_a_repeated_layer():
    word = tar(entry("word", "right"))
    return docker_archive(Image(busybox(), word, tar(entry("word", "wrong")), word))


def with_both_listings():
    image = saying("right")
    listing = {"Config": blob_name(image.config), "Layers": list(map(blob_name, image.layers))}
    return tar(*oci_entries(image), entry("manifest.json", encode([listing])))


def with_only_one_platform_saved():
    image = saying("right")
    absent = saying("absent", architecture="s390x")
    entries = oci_entries(Index(absent, image))
    return tar(*(item for item in entries if item[1] != absent.manifest))


def with_dots():
    return tar(*(entry(f"./{info.name}", data) for info, data in oci_entries(saying("right"))))


@pytest.mark.parametrize(
    "make",
    [
        with_a_repeated_layer,
        with_both_listings,
        with_only_one_platform_saved,
        with_dots,
        pytest.param(lambda: gzipped(docker_archive(saying("right"))), id="gzip"),
        pytest.param(lambda: lzma.compress(docker_archive(saying("right")), preset=0), id="xz"),
        pytest.param(lambda: zstd(oci_archive(saying("right"))), id="zstd"),
        pytest.param(lambda: oci_archive(for_each_platform("right")), id="platforms"),
        pytest.param(lambda: oci_archive(saying("right"), saying("right")), id="two_tags"),
    ],
)
def test_each_kind_of_archive_builds(maker, make):
    out, progress = maker.cli("build", "app", maker.save(make()).name, cwd=maker.context)
    assert out == "app is ready\n"
    assert "hutch: unpacking layer 2 of " in progress
    assert maker.sh("cat /word") == "right"


def without_a_layer():
    return tar(*(item for item in oci_entries(saying("")) if item[1] != busybox()))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"text" * 999, "is not a tar"),
        (lambda: oci_archive(saying(""))[:200_000], "is damaged"),
        (busybox, "holds no image"),
        (lambda: oci_archive(saying("one"), saying("two", Env=["A=1"])), "several images"),
        (without_a_layer, "lacks the image's layer 1"),
        (lambda: oci_archive(saying("intact")).replace(b"intact", b"broken"), "its digest"),
    ],
)
def test_a_bad_archive_is_explained_and_makes_no_template(maker, make, message):
    assert message in maker.cli_fails("build", "app", "--archive", maker.save(make()))
    assert maker.api.get("/templates").expect(200) == []


@pytest.mark.parametrize(
    ("line", "given", "message"),
    [
        ("app a --image b", b"", "only one of"),
        ("app --archive a --image b", b"", "only one of"),
        ("base --cpus 1", b"", "--cpus needs --image or --archive"),
        ("app a --username me", b"", "go together"),
        ("app a --password-stdin", b"", "go together"),
        ("app a --username me --password secret", b"", "unknown option --password"),
        ("app a --username me --password-stdin", b"\n", "no password"),
        ("app a --username me --password-stdin", b"x" * 20_000, "too long"),
        ("app --archive a --username me --password-stdin", b"", "not an archive"),
        ("app ./missing.tar", b"", "opening ./missing.tar: no such file"),
        ("app mistyped.tar", b"", "opening mistyped.tar: no such file"),
        ("app mistyped.tar.gz", b"", "opening mistyped.tar.gz: no such file"),
        ("app.tar", b"", "hutch template build NAME app.tar"),
        ("app .", b"", "from_dockerfile"),
        ("app Dockerfile", b"", "from_dockerfile"),
        ("app --archive /dev/stdin", b"", "not a pipe"),
        ("app --image \udcff", b"", "UTF-8"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and value.isascii() else "",
)
def test_bad_arguments_are_explained_before_any_request(hutch, stand_in, line, given, message):
    assert message in hutch.fails("template", "build", *line.split(), env=stand_in.env, input=given)
    assert stand_in.requests == []


def test_only_new_layers_are_uploaded_and_an_unchanged_image_is_cached(maker):
    assert maker.load(saying("one")).count("uploading") == 2
    assert maker.load(saying("two")).count("uploading") == 1
    again = maker.load(saying("two"))
    assert ("CACHED" in again, "uploading" in again, "unpacking" in again) == (True, False, False)
    assert "unpacking" in maker.load(saying("two"), "app", "--no-cache")
    assert maker.sh("cat /word") == "two"


def test_a_layer_is_not_held_in_memory(maker, hutch):
    def peak_mb(size_mb):
        archive = maker.save(oci_archive(Image(busybox(), tar(entry("big", bytes(size_mb * MIB))))))
        process = hutch.start("template", "build", "app", archive, env=maker.env, bufsize=0)
        while b"unpacking" not in (line := process.stderr.readline()):
            assert line
        peak = peak_memory_mb(process.pid)
        hutch.finish(process)
        return peak

    assert peak_mb(128) - peak_mb(8) < 60


def test_options_set_the_tag_the_size_and_the_commands(maker):
    commands = "--start-cmd", "echo up >/tmp/state", "--ready-cmd", "test -s /tmp/state"
    maker.load(saying("one"), "app:v1", "--cpus", "1", "--memory", "300m", *commands)
    with maker.create("app:v1") as sandbox:
        assert (sandbox.get_info().cpu_count, sandbox.get_info().memory_mb) == (1, 300)
        assert sh(sandbox, "cat /tmp/state") == "up"
    assert maker.hutch("run", "--template", "app:v1", "cat", "/word", env=maker.env) == "one"


def test_cp_works_through_the_tar_of_busybox(maker):
    maker.load(saying("one"))
    maker.write({f"tree/{'long' * 40}/a": "text", "private/note": "text"})
    (maker.context / "tree/link").symlink_to("/word")
    (maker.context / "private").chmod(0o700)
    with maker.create() as sandbox:
        box = sandbox.sandbox_id
        for paths in ("tree", f"{box}:"), ("private/.", f"{box}:/etc"), (f"{box}:tree", "back"):
            maker.hutch("cp", *paths, env=maker.env, cwd=maker.context)
        owners = sh(sandbox, "stat -c %U:%a /etc /etc/note tree")
    assert owners.split() == ["root:755", "user:644", "user:755"]
    assert (maker.context / "back" / ("long" * 40) / "a").read_text() == "text"
    assert str((maker.context / "back/link").readlink()) == "/word"


def test_uploads_go_to_the_address_in_use_and_have_a_cap(build_world, hutch, tmp_path):
    with build_world.hutch(public_url="http://elsewhere.test", builds={"uploads_mb": 4}) as server:
        maker = Maker(server, hutch, tmp_path)
        maker.load(saying("one"))
        large = Image(busybox(), tar(entry("big", bytes(32 * MIB))))
        assert "builds.uploads_mb" in maker.load_fails(large)
        assert maker.sh("cat /word") == "one"


def test_ls_shows_the_tenants_templates_and_the_built_in_ones(maker):
    maker.load(saying("one"), "app:v1", "--memory", "1g", "--cpus", "1")
    maker.load(saying("one"), "app", "--memory", "1g", "--cpus", "1")
    rows = [line.split() for line in maker.cli("ls")[0].splitlines()]
    assert rows[0] == ["NAME", "STATUS", "TAGS", "CPUS", "MEMORY", "BUILT"]
    assert rows[1][:6] == ["app", "ready", "default,v1", "1", "1", "GiB"]
    assert rows[2][:4] == ["base", "ready", "(built", "in)"]

    names = ["app", "base", "code-interpreter-v1"]
    assert maker.cli("ls", "-q")[0].split() == names
    assert [item["names"][0] for item in json.loads(maker.cli("ls", "--json")[0])] == names


def test_rm_deletes_what_it_can_and_explains_the_rest(maker):
    for name in "one", "team/two", "busy":
        maker.load(saying("one"), name)
    with maker.create("busy") as sandbox:
        out, err = maker.cli("rm", "one", "nope", "base", "busy", "team/two", status=125)
    assert out.split() == ["one", "team/two"]
    missing, built_in, busy = err.splitlines()
    assert ("nope" in missing, "built in" in built_in, sandbox.sandbox_id in busy) == (True,) * 3
    assert maker.cli("ls", "-q")[0].split() == ["busy", "base", "code-interpreter-v1"]
