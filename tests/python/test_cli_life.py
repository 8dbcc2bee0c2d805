"""`hutch pause`, `resume`, `fork` and `logs`, and how other commands treat the paused and ended."""

import json
import os
import re
import signal
from datetime import UTC, datetime

import pytest
from waiting import wait_for

pytest_plugins = ["cli_fixtures"]

LEAVE_TRACES = "echo kept >note; setsid sleep 987 >/dev/null 2>&1 </dev/null &"
FIND_TRACES = "cat note; grep -l '98[7]' /proc/[0-9]*/cmdline 2>/dev/null | wc -l"


def described(cli, box):
    return cli.api.get(f"/sandboxes/{box}").expect(200)


def seconds_left(cli, box):
    end = datetime.fromisoformat(described(cli, box)["endAt"])
    return (end - datetime.now(UTC)).total_seconds()


def leave_traces(cli, box):
    cli.sh(box, LEAVE_TRACES)
    wait_for(lambda: cli.sh(box, FIND_TRACES) == "kept\n1\n", "the process to start")


@pytest.mark.parametrize(
    ("pause", "resume", "processes"),
    [([], [], 1), (["--files-only"], [], 0), ([], ["--files-only"], 0)],
)
def test_processes_outlast_a_pause_unless_only_files_are_kept(cli, box, pause, resume, processes):
    leave_traces(cli, box)
    assert cli("pause", *pause, box[:4]) == f"{box}\n"
    assert described(cli, box)["state"] == "paused"
    assert cli("resume", *resume, "--timeout", "1h", box[:4]) == f"{box}\n"
    assert seconds_left(cli, box) == pytest.approx(3600, abs=60)
    assert cli.sh(box, FIND_TRACES) == f"kept\n{processes}\n"


def test_pause_and_resume_go_on_after_a_failure(cli):
    first, second = cli.create(), cli.create()
    out, err = cli.run("pause", first, "missing", first, second, status=125)
    assert out.decode().split() == [first, second]
    assert b"no sandbox 'missing'" in err
    assert b"paused already" in err

    out, err = cli.run("resume", "--files-only", first, first, second, status=125)
    assert out.decode().split() == [first, second]
    assert f"{first} is not paused" in err.decode()
    assert cli("resume", first) == f"{first}\n"


@pytest.mark.parametrize(
    ("create", "pause"), [([], []), ([], ["--files-only"]), (["--auto-resume"], ["--files-only"])]
)
def test_a_paused_sandbox_says_how_to_resume_it(cli, tmp_path, create, pause):
    box = cli.create(*create)
    cli("pause", *pause, box)
    for words in [
        ("exec", box, "true"),
        ("shell", box),
        ("cp", f"{box}:/etc/hostname", tmp_path),
        ("cp", tmp_path, f"{box}:"),
        ("fork", box),
    ]:
        assert f"is paused: resume it with `hutch resume {box}`" in cli.fails(*words), words
    assert described(cli, box)["state"] == "paused"


@pytest.mark.parametrize("options", [[], ["--auto-resume"]])
def test_a_command_that_a_pause_cuts_off_says_so(cli, options):
    box = cli.create(*options)
    process = cli.start_script("exec", "-n", box, script="echo ready; sleep 987")
    cli("pause", box)
    assert b"is paused" in cli.finish(process, 125)[1]
    assert described(cli, box)["state"] == "paused"


def test_a_sandbox_can_pause_at_its_deadline_and_wake_for_a_command(cli, tmp_path):
    box = cli.create("--auto-pause", "--auto-resume", "--timeout", "1s")
    wait_for(lambda: described(cli, box)["state"] == "paused", "it to pause")
    assert cli.sh(box, "echo awake") == "awake\n"
    cli("pause", box)
    cli("cp", f"{box}:/etc/hostname", tmp_path)
    assert described(cli, box)["state"] == "running"


def test_fork_prints_the_ids_of_copies_that_have_the_files(cli, box):
    leave_traces(cli, box)
    (single,) = cli("fork", box[:4]).split()
    copies = cli("fork", "--count", "2", "--timeout", "1h", box).split()
    assert sorted(cli.ids()) == sorted([box, single, *copies])
    assert [cli.sh(copy, FIND_TRACES) for copy in [single, *copies]] == ["kept\n0\n"] * 3
    assert seconds_left(cli, copies[1]) == pytest.approx(3600, abs=60)
    assert "count" in cli.fails("fork", "--count", "101", box)


def test_a_copy_that_fails_is_reported_and_fails_the_fork(hutch, make_server):
    hutch.env |= make_server(admission={"tenant_sandboxes": 2}).env()
    box = hutch.create()
    out, err = hutch.run("fork", "--count", "3", box, status=125)
    assert sorted(hutch.ids()) == sorted([box, *out.decode().split()])
    assert len(out.split()) == 1
    assert re.fullmatch(rb"hutch: copy 2 of 3: .+\nhutch: copy 3 of 3: .+\n", err)


def test_logs_tell_a_sandboxs_story_even_after_it_has_ended(cli, box):
    cli("exec", box, "true", "\x1b[2J")
    alive = cli("logs", box[:4])
    assert re.match(r"\d{4}-\S+Z info created from the template base\n.* started: true", alive)
    assert "\x1b" not in alive

    cli("rm", box)
    ended = cli("logs", box)
    assert ended.startswith(alive)
    assert ended.endswith(" info ended: killed\n")
    assert cli("logs", "-f", box[:4]) == ended
    entries = map(json.loads, cli("logs", "--json", box).splitlines())
    assert [f"{e['timestamp']} {e['level']} {e['message']}" for e in entries] == ended.splitlines()


def test_logs_need_a_sandbox_of_ones_own(cli, box, server):
    cli("rm", box)
    assert "no sandbox" in cli.fails("logs", box, env=server.env())
    assert "not a sandbox id" in cli.fails("logs", "")


def test_following_shows_each_entry_once_until_the_end(cli, box):
    process = cli.start("logs", "-f", box, bufsize=0)
    shown = [process.stdout.readline()]
    for command in ("pause", "resume"):
        cli(command, box)
        shown.append(process.stdout.readline())
        assert f" {command}d".encode() in shown[-1]
    cli("rm", box)
    rest, err = cli.finish(process)
    assert (b"".join([*shown, rest]).decode(), err) == (cli("logs", box), b"")


def test_following_stops_when_nobody_reads(cli, box):
    reader, writer = os.pipe()
    os.close(reader)
    assert cli.run("logs", "-f", box, stdout=writer, status=-signal.SIGPIPE) == (None, b"")
    os.close(writer)


def test_ls_shows_how_a_sandbox_is_paused_and_when_it_will_go(cli):
    frozen, stopped = cli.create(), cli.create()
    cli("pause", frozen)
    cli("pause", "--files-only", stopped)
    retention = {"pausedRetentionSeconds": 3 * 86400}
    cli.api.request("PUT", f"/sandboxes/{stopped}/paused-retention", retention).expect(204)
    table = cli("ls")
    assert re.search(rf"{frozen} +base +paused +\d.* ago +- +-\n", table)
    assert re.search(rf"{stopped} +base +paused \(files only\) +\d.* ago +in 3d +-\n", table)


def test_ls_all_adds_the_ended_with_their_reasons(cli):
    expired = cli.create("--timeout", "1s", "-l", "a=1")
    wait_for(lambda: not cli.ids(), "it to expire")
    killed, alive = cli.create("-l", "a=2"), cli.create("-l", "a=1")
    cli("rm", killed)

    assert cli.ids() == [alive]
    assert cli("ls", "-aq").split() == [alive, killed, expired]
    assert cli("ls", "-aq", "-l", "a=1").split() == [alive, expired]
    assert cli("ls", "-aq", "-l", "a=1", "-l", "b=1") == ""
    reasons = [box.get("reason") for box in json.loads(cli("ls", "--all", "--json"))]
    assert reasons == [None, "killed", "expired"]
    assert re.search(rf"{killed} +base +ended \(killed\) .* ago +\d+s ago +a=2\n", cli("ls", "-a"))


def test_a_sandbox_that_ends_during_ls_all_is_listed_once(hutch, stand_in):
    stand_in.earlier = [(200, [{"sandboxID": "abc", "state": "running"}])]
    stand_in.reply = (200, [{"sandboxID": "abc", "state": "ended"}])
    assert json.loads(hutch("ls", "-a", "--json", env=stand_in.env)) == stand_in.reply[1]
