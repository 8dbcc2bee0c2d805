"""sandbox_read_file, sandbox_write_file and sandbox_edit_file."""

import hashlib
import random

import pytest
from helpers import at_once, b64
from mcp_calls import Agent
from workspace_fixtures import DATA, cids, kept

pytest_plugins = ["workspace_fixtures"]


def write(agent, path, content, **arguments):
    return agent.ok("sandbox_write_file", path=path, content=content, **arguments)


def read(agent, path, **arguments):
    return agent.ok("sandbox_read_file", path=path, **arguments)


def change(old, new, path="file", **more):
    return {"path": path, "old_string": old, "new_string": new, **more}


def test_what_is_written_is_read_back_exactly(agent):
    path, text = "new/dir/📄 报告 50%+.txt", "één\r\n\ttwo\nno end"
    written = write(agent, path, text)
    assert (written["path"], written["bytesWritten"]) == (f"{DATA}/{path}", len(text.encode()))
    assert read(agent, f"{DATA}/{path}")["content"] == text
    assert agent.sh("stat -c '%F %s %U' new/dir/*") == f"regular file {len(text.encode())} user"
    assert kept(agent) == cids({f"/{path}": text.encode()})

    write(agent, "/workspace/output/a", "")
    assert read(agent, "output/a")["note"] == "the file is empty"
    agent.sh("rm -r new")
    agent.refused("sandbox_read_file", "not_found", path=path)


def test_base64_carries_any_bytes(agent):
    contents = random.Random(1).randbytes(3_000_000)
    text = b64(contents)
    write(agent, "file", f"{text[:76]}\r\n{text[76:]}\n", encoding="base64")
    assert agent.sh("sha256sum < file").split()[0] == hashlib.sha256(contents).hexdigest()


def test_writes_stay_beneath_the_working_directory(agent):
    agent.sh("""
        echo old > /tmp/target; mkdir real; sudo mkdir -m 777 /workspace/data-beside
        ln -s /tmp/target to-file; ln -s /tmp to-directory; ln -s /tmp/absent dangling
        ln -s real within; ln -s loop loop
    """)
    read(agent, "to-file")
    for path in [
        *("/tmp/new", "~/new", "../new", "../data-beside/new", "/workspace/output/../../new", "."),
        *("to-file", "to-directory/new", "to-directory/deep/new", "dangling"),
    ]:
        agent.refused("sandbox_write_file", "refused", path=path, content="new")
    for path in "absent/../to-file", "absent/../../new", "loop", "real":
        assert not agent.call("sandbox_write_file", path=path, content="new")["success"], path
    agent.refused("sandbox_edit_file", "refused", **change("old", "new", "to-file"))
    assert agent.sh("cat /tmp/target; ls -d /tmp/{new,deep,absent} 2>/dev/null; true") == "old"
    assert write(agent, "within/new", "new")["path"] == f"{DATA}/real/new"


def test_only_text_files_are_read(agent):
    agent.sh(
        r"printf 'a\0b' > binary; printf 'a\xffb' > latin; mkfifo pipe; truncate -s 1G /tmp/huge"
    )
    assert "not text" in agent.refused("sandbox_read_file", "invalid", path="binary")
    agent.refused("sandbox_read_file", "too_large", path="/tmp/huge")
    assert read(agent, "latin")["content"] == "a\ufffdb"
    for path in "output", "pipe", "/dev/zero":
        assert not agent.call("sandbox_read_file", path=path)["success"], path
    assert not agent.call("sandbox_write_file", path="pipe", content="x")["success"]


@pytest.mark.parametrize("width", [1, 300])
def test_pages_add_up_to_the_file(agent, width):
    text = "".join(f"{n:≤>{width}}\n" for n in range(2500)) + "last"
    write(agent, "file", text)
    pages = [read(agent, "file")]
    while pages[-1]["truncated"]:
        pages.append(read(agent, "file", offset=pages[-1]["nextOffset"]))
    assert "".join(page["content"] for page in pages) == text
    assert len(pages) > 1
    for page in pages:
        assert page["totalLines"] == 2501
        assert len(page["content"].encode()) <= 50_000
        assert page["content"].count("\n") <= 2000


def test_offset_and_limit_count_lines_from_one(agent):
    write(agent, "file", "a\nb\n\nd\n")
    page = read(agent, "file", offset=2, limit=2)
    assert (page["content"], page["nextOffset"], page["totalLines"]) == ("b\n\n", 4, 4)
    assert "nextOffset" not in read(agent, "file", offset=4)
    assert "4 lines" in agent.refused("sandbox_read_file", "invalid", path="file", offset=5)


def test_a_line_too_long_to_show_is_cut_between_characters(agent):
    write(agent, "file", "≤" * 100_000 + "\nnext\n")
    page = read(agent, "file")
    assert (set(page["content"]), page["nextOffset"]) == ({"≤"}, 2)
    assert "too long" in page["note"]


def test_an_edit_is_literal_and_keeps_the_mode(agent):
    write(agent, "file", "price: a.*\n")
    agent.sh("chmod 750 file")
    assert agent.ok("sandbox_edit_file", **change("a.*", r"$$100 $& \1"))["replacements"] == 1
    assert agent.sh("cat file; stat -c %a file") == "price: $$100 $& \\1\n750"
    assert kept(agent) == cids({"/file": b"price: $$100 $& \\1\n"})


def test_an_edit_must_match_once_unless_it_replaces_all(agent):
    write(agent, "file", "a a\r\na")
    assert "3 times" in agent.refused("sandbox_edit_file", "invalid", **change("a", "b"))
    agent.refused("sandbox_edit_file", "not_found", **change("z", "b"))
    assert r"\r\n" in agent.refused("sandbox_edit_file", "not_found", **change("a\na", "b"))
    assert agent.ok("sandbox_edit_file", **change("a", "aa", replace_all=True))["replacements"] == 3
    assert read(agent, "file")["content"] == "aa aa\r\naa"


def test_an_edit_needs_a_read_of_what_is_there_now_even_across_a_restart(own):
    agent = Agent(own.api)
    agent.sh("printf one | tee file unread; ln -s file link")
    assert "not been read" in agent.refused("sandbox_edit_file", "conflict", **change("one", "two"))
    read(agent, "link")
    own.restart()
    agent.refused("sandbox_edit_file", "conflict", **change("one", "two", "unread"))
    agent.ok("sandbox_edit_file", **change("one", "two"))

    agent.sh("printf twO > file")
    assert "has changed" in agent.refused("sandbox_edit_file", "conflict", **change("tw", "x"))
    read(agent, "file")
    agent.ok("sandbox_kill")
    assert "not been read" in agent.refused("sandbox_edit_file", "conflict", **change("tw", "x"))


@pytest.mark.concurrent
def test_edits_of_one_file_at_once_all_take_effect(agent):
    write(agent, "file", "abcdefgh")
    at_once([lambda c=c: agent.ok("sandbox_edit_file", **change(c, c.upper())) for c in "abcdefgh"])
    assert kept(agent) == cids({"/file": b"ABCDEFGH"})


def test_a_file_that_is_not_utf8_is_read_with_a_note(agent):
    agent.sh(r"printf 'caf\xe9' > latin; printf café > plain")
    assert "not UTF-8" in agent.ok("sandbox_read_file", path="latin")["note"]
    assert "note" not in agent.ok("sandbox_read_file", path="plain")
