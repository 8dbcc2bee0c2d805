"""Uploads and downloads on /files."""

import gzip
import http.client
import io
import os

import pytest
from e2b import AuthenticationException, FileNotFoundException, InvalidArgumentException
from helpers import MIB, MULTIPART, OCTET_STREAM, multipart, python_command, refusal, sh

FORMS = {
    "multipart": {"use_octet_stream": False},
    "octet-stream": {"use_octet_stream": True},
    "gzip": {"gzip": True},
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@each_form
@pytest.mark.parametrize("size", [0, 1, 3 * MIB + 1])
def test_bytes_go_up_and_come_down_exactly(sandbox, form, size):
    data = os.urandom(size)
    written = sandbox.files.write("data", data, **form)
    assert (written.name, written.path) == ("data", "/home/user/data")
    assert sandbox.files.read("data", format="bytes") == data


@each_form
def test_a_stream_goes_up_and_comes_down(sandbox, form):
    data = os.urandom(MIB)
    sandbox.files.write("data", io.BytesIO(data), **form)
    assert b"".join(sandbox.files.read("data", format="stream", gzip=True)) == data


@each_form
@pytest.mark.parametrize(
    "name", ["📄 报告 50%+.txt", "a&b=c?d#e;f", "%41 %2F", "-rf $(x) *", 'a "b"']
)
def test_an_odd_name_uploads_lists_and_downloads_exactly(sandbox, form, name):
    names = [f"/work/{name}", f"/work/{name}.too"]
    sandbox.files.write(names[0], "alone", **form)
    assert sandbox.files.read(names[0]) == "alone"
    sandbox.files.write_files([{"path": path, "data": path} for path in names], **form)
    assert [entry.path for entry in sandbox.files.list("/work")] == names
    assert [sandbox.files.read(path) for path in names] == names


def test_a_large_file_replaces_a_larger_one_exactly(sandbox):
    for path in ("data", "/dev/shm/data"):
        for data in (os.urandom(3 * MIB), os.urandom(2 * MIB)):
            sandbox.files.write(path, data)
            assert sandbox.files.read(path, format="bytes") == data


def test_an_upload_makes_parents_and_belongs_to_its_user(sandbox):
    sandbox.files.write("/opt/new/note", "text")
    sandbox.files.write("note", "text", user="root")
    owners = sh(sandbox, "stat -c '%U:%G %a' /opt/new /opt/new/note /root/note", user="root")
    assert owners.splitlines() == ["user:user 755", "user:user 644", "root:root 644"]


def test_an_upload_replaces_a_file_in_place_and_through_a_link(sandbox):
    sh(sandbox, "echo a longer text > real; chmod 755 real; ln real hard; ln -s real soft")
    sandbox.files.write("soft", "short")
    assert sh(sandbox, "stat -c %a real; cat hard") == "755\nshort"
    assert sandbox.files.read("soft") == "short"


def test_what_cannot_be_transferred_is_told_apart(sandbox):
    sh(sandbox, "mkfifo pipe")
    with pytest.raises(FileNotFoundException):
        sandbox.files.read("missing")
    with pytest.raises(AuthenticationException):
        sandbox.files.read("/etc/hosts", user="stranger")
    with pytest.raises(AuthenticationException):
        sandbox.files.write("note", "text", user="stranger")
    for path in ("/tmp", "pipe", "/dev/zero"):
        with pytest.raises(InvalidArgumentException):
            sandbox.files.read(path)
        with pytest.raises(InvalidArgumentException):
            sandbox.files.write(path, "text")


def test_a_kernel_file_is_read_to_its_end_whatever_its_size_claims(sandbox):
    assert sandbox.files.read("/proc/version") == sandbox.commands.run("cat /proc/version").stdout


def test_a_multipart_body_may_hold_several_files_and_other_parts(envd):
    body = multipart(("file", "a/one", b"1"), ("comment", None, b"skip"), ("file", "/tmp/two", b""))
    assert envd.post("/files", body=body, headers=MULTIPART).expect(200) == [
        {"name": "one", "path": "/home/user/a/one", "type": "file"},
        {"name": "two", "path": "/tmp/two", "type": "file"},
    ]


@pytest.mark.parametrize("filename", ["ignored", None])
def test_the_querys_path_wins_over_the_parts(sandbox, envd, filename):
    body = multipart(("file", filename, b"text"))
    envd.post("/files?path=chosen", body=body, headers=MULTIPART).expect(200)
    assert sh(sandbox, "ls; cat chosen") == "chosen\ntext"


@pytest.mark.parametrize("piece", [1, 7, 4096])
@pytest.mark.parametrize("zipped", [False, True], ids=["plain", "gzip"])
def test_near_boundaries_survive_any_chunking(envd, piece, zipped):
    data = b"".join(b"\r\n--boundary"[:length] + b"!" for length in range(12)) + b"\r\n"
    body = multipart(("file", "a", data), ("file", "b", data))
    body = gzip.compress(body) if zipped else body
    chunks = (body[at : at + piece] for at in range(0, len(body), piece))
    headers = MULTIPART | {"Content-Encoding": "gzip" if zipped else None}
    envd.post("/files", body=chunks, headers=headers).expect(200)
    assert envd.get("/files?path=a").body == envd.get("/files?path=b").body == data


def test_gzip_members_are_joined(envd):
    body = gzip.compress(b"one ") + gzip.compress(b"two")
    headers = OCTET_STREAM | {"Content-Encoding": "gzip"}
    envd.post("/files?path=a", body=body, headers=headers).expect(200)
    assert envd.get("/files?path=a").body == b"one two"


@pytest.fixture
def get_range(sandbox, envd):
    sandbox.files.write("digits", "0123456789")
    return lambda wanted: envd.get("/files?path=digits", headers={"Range": wanted})


@pytest.mark.parametrize(
    ("wanted", "first", "last"),
    [("2-4", 2, 4), ("0-0", 0, 0), ("7-", 7, 9), ("-3", 7, 9), ("8-99", 8, 9), ("-99", 0, 9)],
)
def test_a_range_gives_that_part(get_range, wanted, first, last):
    reply = get_range(f"bytes={wanted}")
    assert (reply.status, reply.body) == (206, b"0123456789"[first : last + 1])
    assert reply.headers["Content-Range"] == f"bytes {first}-{last}/10"


@pytest.mark.parametrize("path", ["data", "/dev/shm/data"])
def test_a_long_range_need_not_start_or_end_at_a_page(sandbox, envd, path):
    data = os.urandom(5 * MIB)
    sandbox.files.write(path, data)
    reply = envd.get(f"/files?path={path}", headers={"Range": f"bytes=4099-{len(data) - 8}"})
    assert reply.body == data[4099:-7]


def test_a_download_breaks_off_if_its_file_shrinks(sandbox, envd):
    size = 64 * MIB  # more than all the sockets on the way can hold
    sh(sandbox, f"yes | head -c {size} > data")
    with envd.open("GET", "/files?path=data") as reply:
        assert reply.read(4) == b"y\ny\n"
        sh(sandbox, f"truncate -s {size // 2 + 1} data")
        with pytest.raises(http.client.IncompleteRead):
            reply.read()


def test_a_range_past_the_end_is_unsatisfiable(get_range):
    reply = get_range("bytes=10-")
    assert (reply.status, reply.headers["Content-Range"]) == (416, "bytes */10")


@pytest.mark.parametrize("wanted", ["lines=1-2", "bytes=5-2", "bytes=x", "bytes=0-1,4-5"])
def test_a_range_that_is_not_understood_gives_the_whole_file(get_range, wanted):
    reply = get_range(wanted)
    assert (reply.status, reply.body) == (200, b"0123456789")


def test_head_gives_the_length_and_no_body(sandbox, envd):
    sandbox.files.write("digits", "0123456789")
    with envd.socket() as connection, connection.makefile("rb") as reply:
        connection.sendall(envd.head("HEAD", "/files?path=digits", {"Connection": "close"}))
        head, _, body = reply.read().partition(b"\r\n\r\n")
    assert b"Content-Length: 10" in head and body == b""


def test_a_download_cannot_act_as_a_page_of_the_apis_origin(sandbox, envd):
    sandbox.files.write("page.html", "<script></script>")
    headers = envd.get("/files?path=page.html").headers
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in headers["Content-Security-Policy"]


@each_form
def test_metadata_follows_a_rename_and_is_replaced_by_an_upload(sandbox, form):
    written = sandbox.files.write("a", "text", metadata={"Colour": "red: dark", "n": "1"}, **form)
    assert written.metadata == {"colour": "red: dark", "n": "1"}
    assert sandbox.files.rename("a", "/work/b").metadata == written.metadata
    sandbox.files.write("/work/b", "text", metadata={"other": "2"}, **form)
    assert [entry.metadata for entry in sandbox.files.list("/work")] == [{"other": "2"}]
    sandbox.files.write("/work/b", "text", **form)
    assert not sandbox.files.get_info("/work/b").metadata


def test_metadata_is_extended_attributes(sandbox):
    sandbox.files.write("a", "text", metadata={"from": "outside"})
    copy = "import os; os.setxattr('a', 'user.e2b.copy', os.getxattr('a', 'user.e2b.from'))"
    sh(sandbox, python_command(copy))
    assert sandbox.files.get_info("a").metadata == {"from": "outside", "copy": "outside"}


@pytest.mark.parametrize(
    "metadata",
    [
        {"k" * 247: "v"},
        {"k": "v" * 4097},
        {"a": "v" * 2100, "b": "v" * 2100},
        {"k": "é"},
        {"": "v"},
    ],
    ids=["long key", "long value", "long in total", "not ASCII", "no key"],
)
def test_bad_metadata_is_refused_before_anything_is_written(sandbox, envd, metadata):
    headers = OCTET_STREAM | {f"X-Metadata-{key}": value for key, value in metadata.items()}
    assert (
        "metadata" in refusal(envd.post("/files?path=a", body=b"x", headers=headers), 400).lower()
    )
    assert not sandbox.files.exists("a")
