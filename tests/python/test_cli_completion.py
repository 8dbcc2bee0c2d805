"""Completion in real shells, and the man page."""

import os
import re
import select
import shutil
import subprocess

import pytest
from server import BUILD, ROOT
from waiting import PATIENCE_S

pytest_plugins = ["cli_fixtures"]

SCRIPTS = ROOT / "packaging/completions"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source {SCRIPTS}/hutch.bash"),
    "zsh": (["zsh", "-f", "-i"], "fpath=(~ $fpath); autoload compinit; compinit -uD"),
}
COMPLETIONS = {
    "doc": "doctor",
    "templ": "template",
    "template bu": "template build",
    "help volume cr": "help volume create",
    "run --mem": "run --memory",
    "serve --lis": "serve --listen",
    "create --net no": "create --net none",
    "create --volume a:/b -l c=d --auto-p": "create --volume a:/b -l c=d --auto-pause",
    "js scr": "js script.js",
    "ls --state f": "ls --state folder/",
    "run ls --mem": "run ls --mem",
}


@pytest.fixture
def place(hutch, tmp_path):
    """Options for a shell that has hutch on its PATH, and some files to complete."""
    (tmp_path / "folder").mkdir()
    for name in "script.js", "file":
        (tmp_path / name).touch()
    shutil.copy(SCRIPTS / "hutch.zsh", tmp_path / "_hutch")
    variables = {"PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": tmp_path, "TERM": "dumb"}
    return {"cwd": tmp_path, "env": hutch.env | variables}


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes(place, name):
    command, load = SHELLS[name]
    keyboard, terminal = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    shell = subprocess.Popen(["setsid", "--ctty", *command], **streams, **place)

    def type_until(keys, pattern):
        os.write(keyboard, keys.encode())
        screen = ""
        while not (found := re.search(pattern, screen, re.DOTALL)):
            assert select.select([keyboard], [], [], PATIENCE_S)[0], screen
            screen += os.read(keyboard, 4096).decode()
        return found

    try:
        type_until(f"{load}; bindkey -e; PS1=$((6*7))'> '\n", "42> ")
        for typed, expected in COMPLETIONS.items():
            # Ctrl-A goes to the start, to make the line print itself. No echo of that has "<hutch".
            found = type_until(f"hutch {typed}\t\x01printf '<%s>' \n", r"(<hutch>.*>).*42> ")
            line = " ".join(re.findall(r"<(.*?)>", found[1]))
            assert line.rstrip("/") == f"hutch {expected}".rstrip("/")
    finally:
        shell.kill()
        shell.wait()
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.parametrize("typed", COMPLETIONS)
def test_fish_completes(place, typed):
    script = f"source {SCRIPTS}/hutch.fish; complete --do-complete 'hutch {typed}'"
    lines = subprocess.check_output(["fish", "--no-config", "-c", script], text=True, **place)
    expected = [] if COMPLETIONS[typed] == typed else COMPLETIONS[typed].split()[-1:]
    assert [line.split("\t")[0] for line in lines.splitlines()] == expected


def test_a_sandboxs_id_is_completed(hutch, server, sandbox):
    name = sandbox.sandbox_id
    for words in ["exec"], ["exec", "-u", "root"], ["rm", "other"]:
        assert hutch("complete", "--", *words, name[:-2], env=server.env()) == f"{name}\trunning\n"
    assert hutch("complete", "--", "exec", name, "", env=server.env()) == ""


def test_completing_starts_no_server(hutch, tmp_path):
    assert hutch("complete", "--", "shell", "--state", tmp_path, "") == ""
    assert list(tmp_path.iterdir()) == []


def test_the_man_page_has_every_command_and_option_and_groff_likes_it(hutch):
    groff = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n"]
    made = subprocess.run(groff, input=hutch("manual"), capture_output=True, text=True, check=True)
    assert made.stderr == ""
    common, *parts = re.split(r"^   hutch ", made.stdout, flags=re.MULTILINE)
    names = re.findall(r"^  (\w+(?: \w+)?) +[A-Z]", hutch("help"), re.MULTILINE)
    assert "serve" in names

    def options(text):
        return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))

    for name, part in zip(names, parts, strict=True):
        assert part.startswith(name)
        assert options(common + part) == options(hutch(*name.split(), "--help")) | {"--help"}
