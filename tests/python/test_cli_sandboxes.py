"""`hutch create`, `ls` and `rm`."""

import json
import re
from datetime import datetime

import pytest

pytest_plugins = ["cli_fixtures"]


def test_create_prints_only_the_id_and_applies_its_options(cli):
    limits = ["--cpus", "1", "-m256m", "--disk=1G", "--timeout", "10m", "--template", "base"]
    printed = cli("create", *limits, "-l", "a=b=c", "--metadata", "d=", "-e", "X=1")
    assert re.fullmatch(r"[a-z0-9]+\n", printed)

    (box,) = json.loads(cli("ls", "--json"))
    life = datetime.fromisoformat(box["endAt"]) - datetime.fromisoformat(box["startedAt"])
    assert box["sandboxID"] == printed.strip()
    assert (box["cpuCount"], box["memoryMB"], box["diskSizeMB"]) == (1, 256, 1024)
    assert 599 < life.total_seconds() < 630
    assert box["metadata"].items() >= {"a": "b=c", "d": ""}.items()
    assert cli.sh(box["sandboxID"], "echo $X") == "1\n"


@pytest.mark.parametrize(
    ("options", "named"), [(["--template", "nope"], "nope"), (["--memory", "1m"], "memory")]
)
def test_the_servers_refusal_is_passed_on(cli, options, named):
    assert named in cli.fails("create", *options)
    assert named in cli.fails("run", *options, "true")
    assert cli.ids() == []


def test_ls_lines_up_its_columns(cli):
    assert cli("ls").split()[0] == "ID"
    assert (cli("ls", "-q"), cli("ls", "--json")) == ("", "[]\n")
    box = cli.create("-l", "name=first")
    titles, row = cli("ls").splitlines()
    assert re.fullmatch(rf"{box} +base +running +\d+ +2 GiB +\d+s ago +in 5m +name=first", row)
    assert titles.index("METADATA") == row.index("name=")
    assert "not both" in cli.fails("ls", "-q", "--json")


def test_ls_reads_every_page(cli):
    body = {"templateID": "base", "metadata": {"many": "yes"}}
    made = {cli.api.post("/v2/sandboxes", body).expect(201)["sandboxID"] for _ in range(103)}
    assert sorted(cli.ids()) == sorted(made)
    assert set(cli("ls", "-q", "-l", "many=yes").split()) == made

    # More sandboxes than there are letters: some prefix must be shared.
    ids = sorted(made)
    shared = next(a[:2] for a, b in zip(ids, ids[1:], strict=False) if a[:2] == b[:2])
    assert "give more of the id" in cli.fails("rm", shared)
    assert len(cli.ids()) == 103


def test_ls_filters_by_metadata(cli):
    label = "a b&%41=c=d&é+%"
    wanted = cli.create("-l", label, "-l", "x=1")
    cli.create("-l", "x=1")
    assert cli("ls", "-q", "-l", label, "-l", "x=1") == f"{wanted}\n"


def test_listings_carry_no_terminal_escapes(cli):
    value = "\x1b]0;title\x07\x9b2J\r\n\x7f"
    cli.create("-l", f"\x1b[1m={value}")
    table, as_json = cli("ls"), cli("ls", "--json")
    assert "?[1m=?]0;title???2J???" in table
    assert len(table.splitlines()) == 2
    assert not re.search("[\x00-\x09\x0b-\x1f\x80-\x9f]", table + as_json)
    assert json.loads(as_json)[0]["metadata"]["\x1b[1m"] == value


def test_a_prefix_of_an_id_will_do(cli, box, tmp_path):
    assert cli.sh(box[:3], "echo $E2B_SANDBOX_ID") == f"{box}\n"
    cli("cp", f"{box[:3]}:/etc/hostname", tmp_path)
    assert (tmp_path / "hostname").exists()
    assert "not a sandbox id" in cli.fails("rm", "")
    assert cli("rm", box[:3]) == f"{box}\n"
    assert cli.ids() == []


def test_rm_goes_on_after_a_failure(cli):
    first, second, kept = (cli.create() for _ in range(3))
    out, err = cli.run("rm", first, "missing", second, status=125)
    assert out.decode().split() == [first, second]
    assert b"no sandbox 'missing'" in err
    assert cli.ids() == [kept]
    assert cli("rm", "-f", first) == ""


def test_another_tenants_sandbox_is_not_found(cli, box, server):
    assert "no sandbox" in cli.fails("rm", box, env=server.env())
    assert "no sandbox" in cli.fails("exec", box, "true", env=server.env())
    assert cli.ids() == [box]
