"""A workspace's changes are stored before the call returns, and come back in a new sandbox."""

import os
import random

import pytest
from helpers import python_command
from mcp_calls import Agent
from workspace_fixtures import (
    cid_of,
    cids,
    crash_host,
    history,
    inside,
    kept,
    objects,
    tree,
    upload,
)

pytest_plugins = ["workspace_fixtures"]

DESCRIBE = "find . -mindepth 1 -printf '%p %y %m %u %l\\n' | LC_ALL=C sort | cat -v"


def test_a_returned_call_outlives_the_server_and_the_sandbox(own):
    agent = Agent(own.api)
    agent.sh("printf small > a; seq 500000 > /workspace/output/b")
    own.kill()
    own.start()
    (sandbox,) = own.api.get("/v2/sandboxes").expect(200)
    own.api.delete(f"/sandboxes/{sandbox['sandboxID']}").expect(204)
    large = b"".join(b"%d\n" % n for n in range(1, 500001))
    assert tree(agent) == cids({"/a": b"small", "/output/b": large})

    agent.sh("cp output/b copy; touch a")
    assert len(objects(own)) == 2
    assert history(agent) == set()


def test_what_a_host_lost_in_going_down_comes_back(own):
    agent = Agent(own.api)
    agent.sh("mkdir d; printf old > d/reverted; printf stored | tee lost emptied newer")
    agent.sh("mv d ~/before; mkdir d; printf stored > d/reverted")
    sandbox_id, ended = agent.sandbox()["sandboxId"], history(agent)
    # The disk as a power cut could leave it. Moving a directory keeps the times of its files.
    inside(agent, sandbox_id)("rm -r d lost; mv ~/before d; : > emptied; printf unsynced > newer")
    crash_host(own, sandbox_id)

    files = dict.fromkeys(["/d/reverted", "/lost", "/emptied"], b"stored") | {"/newer": b"unsynced"}
    assert tree(agent) == kept(agent) == cids(files)
    assert history(agent) == ended | {("/newer", cid_of(b"stored"))}


def test_a_failed_command_is_synced_too(agent):
    assert agent.call("sandbox_run", code="printf x > file; false")["exitCode"] == 1
    assert kept(agent) == cids({"/file": b"x"})


def test_dependency_folders_and_special_files_are_skipped(agent):
    agent.sh("""
        for d in node_modules .venv app/node_modules/x app/__pycache__ node_modules2 later; do
            mkdir -p $d; touch $d/f
        done; mkfifo pipe; touch app/venv /tmp/scratch
    """)
    assert kept(agent).keys() == {"/node_modules2/f", "/later/f", "/app/venv"}
    agent.sh("mv later .cache; touch .cache/g node_modules/g; mv .venv plain")
    assert kept(agent).keys() == {"/node_modules2/f", "/plain/f", "/app/venv"}


@pytest.mark.parametrize(
    "steps",
    [
        ["mv a/f a/renamed", "mv a/renamed b/f"],
        ["mv a c; echo more >> c/d/g", "echo again >> c/d/g", "mv c/d .; rm -r c", "echo x > d/h"],
        ["mv a t; mv b a; mv t b", "echo x > a/f", "rm -r b; mv a b"],
        ["mv a /tmp/a", "echo away > /tmp/a/f", "mv /tmp/a back", "echo home > back/f"],
        ["rm top; mkdir top; echo x > top/f", "rm -r top a; echo y | tee top a"],
        ["rm -r a; ln -s b a", "echo x > a/f", "rm a; mkdir a; echo y > a/f"],
        ["ln top linked", "echo x >> top", "echo y >> linked; rm linked"],
        ["ln top linked; echo x >> linked", "chmod 600 top"],
        ["truncate -s 0 top", "truncate -s 3M top", "fallocate -l 4M top"],
        ["sudo sh -c 'mkdir -m 755 r; echo x > r/f'", "sudo rm -r r"],
        ["sudo mv /workspace/data /workspace/old", "echo x > new", "rm -r ./*"],
    ],
    ids=lambda steps: steps[0],
)
def test_artifacts_follow_the_tree(agent, steps):
    # One process writes these within a tick of the clock, so their times and sizes are equal.
    agent.sh("mkdir -p a/d b; echo 1 > a/f; echo 2 > b/f; echo 3 > a/d/g; echo 4 > top")
    for step in steps:
        agent.sh(step)
        assert kept(agent) == tree(agent), step


def test_rewrites_that_keep_the_size_and_the_time_are_stored(agent):
    for n in range(10, 40):
        agent.sh(f"printf {n} > file; touch -d @0 file")
        assert kept(agent) == cids({"/file": b"%d" % n})


def test_a_burst_that_overflows_the_watch_is_stored(agent):
    agent.sh("echo old | tee changed deleted")
    burst = """
        import os
        with open("/proc/sys/fs/inotify/max_queued_events") as limit:
            for n in range(int(limit.read()) + 100):
                os.utime("ab"[n % 2])
    """
    agent.sh(f"""
        touch a b; sudo kill -STOP {tracker(agent)}; {python_command(burst)}
        echo new > changed; rm deleted; mkdir d; echo x > d/f; sudo kill -CONT {tracker(agent)}
    """)
    assert kept(agent) == cids({"/a": b"", "/b": b"", "/changed": b"new\n", "/d/f": b"x\n"})
    agent.sh("echo y > d/f")
    assert kept(agent)["/d/f"] == cid_of(b"y\n")


def tracker(agent):
    """The pid of the process that watches the tree."""
    return int(agent.sh("pgrep --oldest --exact hutch-files"))


def test_nothing_is_missed_if_the_watcher_is_killed(agent):
    agent.sh("echo old | tee changed deleted")
    pid = tracker(agent)
    agent.sh(f"""
        echo new > changed; rm deleted; sudo kill -9 {pid}
        while [ -e /proc/{pid} ]; do sleep 0.01; done
    """)
    assert kept(agent) == cids({"/changed": b"new\n"})
    agent.sh("echo newer > changed")
    assert kept(agent) == cids({"/changed": b"newer\n"})


def test_odd_names_are_stored_and_come_back(agent):
    names = ["📄 报告 50%+.txt", "a\nb", " ", "-rf", "...", "a\\b", "'\"*?", ".wh.x", "x" * 255]
    names.append("/".join(["d" * 200] * 15))
    source = f"""
        import os
        for name in {names!r}:
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            open(name, "w").write(name)
    """
    agent.sh(python_command(source))
    assert kept(agent) == cids({f"/{name}": name.encode() for name in names})
    for name in names:
        assert agent.ok("artifact_get_by_path", path=name)["cid"] == cid_of(name.encode())

    before = agent.sh(rf"printf 1 > $'\xff'; printf 2 > $'\xfe'; {DESCRIBE}")
    assert len(agent.artifacts()) == len(names) + 2
    agent.ok("sandbox_kill")
    assert agent.sh(DESCRIBE) == before


def random_operation(rng):
    a, b = ("/".join(rng.choices("pqr", k=rng.randint(1, 3))) for _ in range(2))
    return rng.choice(
        [
            *[f"mkdir -p $(dirname {a}); echo {rng.randrange(10)} > {a}"] * 3,
            *[f"mv -T {a} {b}"] * 2,
            f"echo {rng.randrange(10)} >> {a}",
            f"mkdir -p {a}",
            f"rm -r {a}",
            f"cp -aT {a} {b}",
            f"ln -sT nowhere/{b} {a}",
            f"ln -T {a} {b}",
            f"chmod {rng.choice(['700', '755'])} {a}",
            f"mv -T {a} swap && {{ mv -T {b} {a}; mv -T swap {b}; }}",
            f"rm -rf /tmp/away; mv {a} /tmp/away",
            f"mv -T /tmp/away {a}",
        ]
    )


@pytest.mark.parametrize("stream", range(2))
def test_random_operations_leave_the_artifacts_equal_to_the_tree(agent, stream):
    rng = random.Random(f"{os.environ.get('HUTCH_TEST_SEED', 0)} {stream}")
    for _ in range(40):
        script = "\n".join(random_operation(rng) for _ in range(rng.randint(1, 8)))
        agent.sh(f"{script}\ntrue")
        assert {item["path"]: item["cid"] for item in agent.artifacts()} == tree(agent), script
    before = agent.sh(DESCRIBE), tree(agent)
    agent.ok("sandbox_kill")
    assert (agent.sh(DESCRIBE), tree(agent)) == before


def test_a_recycled_sandbox_gets_modes_links_and_empty_directories_back(agent):
    agent.sh("""
        mkdir -p empty/inner private frozen; seq 300 | split -l 1 - private/
        echo x | tee script secret frozen/f; ln -s script link; ln -s /no/such dangling
    """)
    before = agent.sh(
        f"chmod 755 script; chmod 400 secret; chmod 700 private; chmod 555 frozen; {DESCRIBE}"
    )
    files, ended = kept(agent), history(agent)
    agent.ok("sandbox_kill")
    assert agent.sh(DESCRIBE) == before
    assert tree(agent) == kept(agent) == files
    assert history(agent) == ended

    agent.sh("rm script")
    assert "/script" not in kept(agent)


def test_a_created_sandbox_starts_empty_and_deletes_only_what_it_held(agent):
    agent.sh("mkdir d; printf old | tee a b d/f")
    agent.ok("sandbox_kill")
    agent.ok("sandbox_create")
    assert agent.sh("ls; mkdir d; printf new > b") == "output"
    agent.sh("rm -r ./*")
    agent.ok("sandbox_kill")
    assert kept(agent) == tree(agent) == cids({"/a": b"old", "/d/f": b"old"})


def test_a_file_replaces_a_directory_that_an_earlier_sandbox_left(agent):
    agent.sh("mkdir x; printf old | tee x/f y")
    agent.ok("sandbox_kill")
    agent.ok("sandbox_create")
    agent.sh("mkdir y; printf new | tee x y/f z")
    agent.ok("sandbox_kill")
    assert kept(agent) == tree(agent) == cids(dict.fromkeys(["/x", "/y/f", "/z"], b"new"))
    assert history(agent) == {("/x/f", cid_of(b"old")), ("/y", cid_of(b"old"))}


def test_deleting_a_file_spares_an_upload_that_has_replaced_it(agent):
    agent.sh("printf old > file")
    upload(agent, "file", b"uploaded").expect(200)
    agent.sh("rm file")
    assert kept(agent) == cids({"/file": b"uploaded"})


def test_thousands_of_deletions_are_all_recorded(agent):
    agent.sh("mkdir d; touch d/{1..2500} d.txt d0")
    agent.sh("rm -r d")
    assert kept(agent).keys() == {"/d.txt", "/d0"}
