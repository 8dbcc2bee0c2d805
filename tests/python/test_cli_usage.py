"""Help, and what the command line says to bad arguments."""

import os
import re

import pytest

pytest_plugins = ["cli_fixtures"]

GROUPS = {
    "template": ["template build", "template ls", "template rm"],
    "artifact": ["artifact ls", "artifact get", "artifact rm"],
    "volume": ["volume create", "volume ls", "volume rm"],
    "key": ["key create", "key ls", "key rm"],
    "pair": ["pair create", "pair ls", "pair rm"],
    "tenant": ["tenant ls", "tenant block", "tenant unblock", "tenant erase"],
}
COMMANDS = [
    *("env", "run", "create", "ls", "exec", "shell", "cp", "logs", "pause", "resume", "fork", "rm"),
    *(name for group in GROUPS.values() for name in group),
]


def listed(page):
    return re.findall(r"^  (\w+(?: \w+)?)  ", page, re.MULTILINE)


def test_the_version_is_printed(hutch):
    assert re.fullmatch(r"hutch \d+\.\d+\.\d+\n", hutch("--version"))


@pytest.mark.parametrize("words", [[], ["help"], ["--help"], ["-h"]])
def test_help_lists_every_command(hutch, words):
    assert set(listed(hutch(*words))) >= {"serve", *COMMANDS}


@pytest.mark.parametrize("group", GROUPS)
def test_help_for_a_group_lists_its_commands(hutch, group):
    for words in [[group], [group, "--help"], ["help", group]]:
        assert listed(hutch(*words)) == GROUPS[group]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_help_page_that_fits_a_screen(hutch, name):
    page = hutch(*name.split(), "--help")
    assert page.startswith(f"Usage: hutch {name} ")
    assert "--state DIR" in page
    assert max(map(len, page.splitlines())) <= 100
    assert page == hutch("help", *name.split())


def test_serve_has_its_own_help(hutch):
    assert "hutch serve --help" in hutch("help", "serve")
    assert "--listen" in hutch("serve", "--help")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exce", "did you mean 'exec'?"),
        ("key craete x", "did you mean 'key create'?"),
        ("frobnicate", "unknown command 'frobnicate': see `hutch help`"),
        ("--state x ls", "a command must come before --state"),
        ("run", "expected [--] COMMAND"),
        ("exec abc --", "expected ID [--] COMMAND"),
        ("ls extra", "unexpected argument 'extra'"),
        ("run --memroy 1g true", "did you mean --memory?"),
        ("run -iz true", "unknown option -z"),
        ("exec --cpus 1 abc true", "unknown option --cpus"),
        ("run --tty=yes true", "--tty takes no value"),
        ("run -w", "--workdir needs a value"),
        ("run --user= true", "--user needs a value"),
        ("run -in true", "not both"),
        ("create --cpus 0.5", "--cpus takes a whole number above 0, not '0.5'"),
        ("create --cpus -1", "--cpus takes a whole number above 0, not '-1'"),
        ("create -m lots", "--memory takes a size such as 512m or 2g, not 'lots'"),
        ("create --disk 99999999999999999999g", "--disk takes a size"),
        ("create --timeout 0", "--timeout takes a duration"),
        ("key create x --expires 5y", "--expires takes a duration"),
        ("create -l novalue", "--metadata takes KEY=VALUE"),
        ("create -e =x", "--env takes NAME[=VALUE]"),
        ("create -e A=\udcff", "--env takes only UTF-8"),
        ("shell abc --cpus 1", "--cpus is for a new sandbox"),
        ("cp a b", "exactly one of the paths"),
        ("cp abc:a abd:b", "exactly one of the paths"),
        ("pause", "expected ID..."),
        ("fork --count 0 abc", "--count takes a whole number above 0"),
        ("logs ../keys", "is not a sandbox id"),
        ("rm ../keys", "is not a sandbox id"),
    ],
)
def test_bad_arguments_are_explained_before_any_request(hutch, stand_in, line, message):
    assert message in hutch.fails(*line.split(), env=stand_in.env)
    assert stand_in.requests == []


def test_output_that_cannot_be_written_is_a_failure(hutch):
    with open("/dev/full", "wb") as full:
        assert "no space left" in hutch.fails("--version", stdout=full)


def test_a_closed_pipe_ends_a_listing_quietly(hutch, stand_in):
    reader, writer = os.pipe()
    os.close(reader)
    assert hutch.run("ls", env=stand_in.env, stdout=writer, status=141) == (None, b"")
    os.close(writer)
