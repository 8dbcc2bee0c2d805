"""The guest's plain mode, spoken to in its own frames, with each set of powers that it may have."""

import os
import shutil
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from server import BUILD, name_of
from waiting import PATIENCE_S, wait_for

# From src/wire/frame.h and guest.h.
DONE, ERROR, DATA, START, MAKE_DIR, CENSUS = 1, 2, 3, 16, 33, 75
BYTES, VERSION, USER, PROGRAM, ARG, COLS, PATH, SIZE = 3, 16, 17, 18, 19, 24, 33, 41

NAMELESS = 54321
LAUNCHERS = {
    "able": ["setpriv", "--bounding-set=-all,+setuid,+setgid,+chown,+dac_override,+kill"],
    "powerless root": ["setpriv", "--bounding-set=-all"],
    "nameless": ["setpriv", f"--reuid={NAMELESS}", f"--regid={NAMELESS}", "--clear-groups"],
}


class Guest:
    def __init__(self, launcher, home):
        self.home, self.address = home, str(home / "socket")
        program = shutil.copy(BUILD / "hutch-guest", home)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self.address)
            listener.listen()
            self.process = subprocess.Popen(
                [*launcher, program, "--plain", f"--listen={listener.fileno()}"],
                pass_fds=[listener.fileno()],
                stdin=subprocess.DEVNULL,
                env={"HOME": str(home), "PATH": os.defpath},
            )

    def ask(self, kind, *fields):
        """The tag and value of every field in the answer."""
        body = b""
        for tag, value in [(VERSION, 1), *fields]:
            raw = struct.pack("<q", value) if isinstance(value, int) else value.encode()
            body += struct.pack("<IB", len(raw), tag) + raw + b"\0"
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self.address)
            connection.sendall(struct.pack("<IB", len(body), kind) + body)
            with connection.makefile("rb") as answer:
                while header := answer.read(5):
                    length, kind = struct.unpack("<IB", header)
                    rest = answer.read(length)
                    assert kind != ERROR, rest
                    while rest:
                        length, tag = struct.unpack("<IB", rest[:5])
                        yield tag, rest[5 : 5 + length]
                        rest = rest[6 + length :]

    def sh(self, script, *fields, user="root"):
        command = [(USER, user), (PROGRAM, "sh"), (ARG, "-c"), (ARG, script), *fields]
        return b"".join(v for tag, v in self.ask(START, *command) if tag == BYTES).decode().strip()

    def census(self):
        return int.from_bytes(dict(self.ask(CENSUS))[SIZE], "little")

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)


@pytest.fixture
def guest(request):
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        made = Guest(LAUNCHERS[request.param], Path(home))
        yield made
        assert made.stop() == 0


@pytest.mark.parametrize(
    ("guest", "uid"), [("powerless root", 0), ("nameless", NAMELESS)], indirect=["guest"]
)
def test_a_guest_that_cannot_change_user_does_everything_as_itself(guest, uid):
    for user in ("root", "daemon", "user"):
        assert guest.sh("id -u; pwd", user=user).split() == [str(uid), str(guest.home)]
        list(guest.ask(MAKE_DIR, (USER, user), (PATH, f"{user}/made")))
        assert (guest.home / user / "made").stat().st_uid == uid


@pytest.mark.parametrize("guest", ["able"], indirect=True)
def test_a_guest_that_can_change_user_does(guest):
    assert [guest.sh("id -un", user=user) for user in ("root", "daemon")] == ["root", "daemon"]
    (guest.home / "closed").mkdir(mode=0o700)
    list(guest.ask(MAKE_DIR, (USER, "daemon"), (PATH, f"{guest.home}/closed/made")))
    assert (guest.home / "closed/made").owner() == "daemon"


@pytest.mark.parametrize("guest", LAUNCHERS, indirect=True)
def test_it_opens_terminals(guest):
    assert guest.sh("tty", (COLS, 80)).startswith("/dev/pts/")


@pytest.mark.parametrize("guest", LAUNCHERS, indirect=True)
def test_it_counts_and_ends_processes_that_have_left_their_command(guest):
    assert guest.census() == 0
    script = "setsid sh -c 'trap \"\" TERM; sleep 600 & echo $!; exec >&- 2>&-; wait' &"
    pid = int(guest.sh(f"({script}) | head -n 1", user="daemon"))
    wait_for(lambda: guest.census() == 2, "the shell and its child to be counted")
    assert guest.stop() == 0
    assert name_of(pid) is None
