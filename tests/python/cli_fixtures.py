"""Fixtures for the tests of the command line, which load this file as a plugin."""

import io
import os
import select
import subprocess
import termios
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from raw import encode
from server import HUTCH, SANITIZER_REPORT
from waiting import PATIENCE_S, wait_for

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


class Hutch:
    """Runs the built program, with none of the variables that would lead it to a server."""

    def __init__(self, cleanups):
        self.cleanups = cleanups
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name in ("PATH", "HOME") or name.endswith("SAN_OPTIONS")
        }

    def start(self, *words, env=None, **options):
        process = subprocess.Popen([HUTCH, *words], env=self.env | (env or {}), **PIPES | options)
        self.cleanups.enter_context(process)
        self.cleanups.callback(process.kill)
        return process

    def finish(self, process, status=0, input=None):
        """Checks the exit status, and returns both streams as bytes."""
        out, err = process.communicate(input, PATIENCE_S)
        assert not SANITIZER_REPORT.search((err or b"").decode(errors="replace")), err.decode()
        assert process.returncode == status, err
        return out, err

    def run(self, *words, status=0, input=None, **options):
        return self.finish(self.start(*words, **options), status, input)

    def __call__(self, *words, **options):
        """Expects success and nothing on stderr. Returns the output."""
        out, err = self.run(*words, **options)
        assert err == b""
        return out.decode()

    def fails(self, *words, **options):
        """Expects hutch's own failure and no output. Returns the message."""
        out, err = self.run(*words, status=125, **options)
        assert not out
        assert err.startswith(b"hutch: ")
        return err.decode()

    def start_script(self, *words, script, **options):
        """Starts a shell script, and waits for the line "ready" from it."""
        process = self.start(*words, "sh", "-c", script, bufsize=0, **options)
        assert process.stdout.readline() == b"ready\n"
        return process

    def in_terminal(self, *words, size=(24, 80), controlling=True):
        return Terminal(self, words, size, controlling)

    def create(self, *options):
        return self("create", *options).strip()

    def ids(self):
        return self("ls", "-q").split()

    def sh(self, box, script, *options, **more):
        return self("exec", *options, box, "sh", "-c", script, **more)


class Terminal:
    """The program on a real pseudo-terminal.

    If that is to control it, it leads a session, and the kernel will not suspend it.
    """

    def __init__(self, hutch, words, size, controlling):
        self.master, self.slave = os.openpty()
        hutch.cleanups.callback(os.close, self.slave)
        self.keyboard = hutch.cleanups.enter_context(io.FileIO(self.master, "w"))
        self.resize(*size)
        self.first_modes = self.modes()
        self.screen = ""
        self.process = hutch.start(
            *words,
            **dict.fromkeys(PIPES, self.slave),
            preexec_fn=(lambda: os.login_tty(os.dup(0))) if controlling else os.setpgrp,
        )

    def modes(self):
        return termios.tcgetattr(self.slave)

    def is_raw(self):
        return not self.modes()[3] & (termios.ICANON | termios.ISIG | termios.ECHO)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, text):
        self.keyboard.write(text.encode())

    def expect(self, text):
        """Waits for `text`, and forgets the screen up to its end."""

        def shown():
            while select.select([self.master], [], [], 0)[0]:
                self.screen += os.read(self.master, 65536).decode(errors="replace")
            return text in self.screen

        try:
            wait_for(shown, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen has {self.screen!r}") from None
        self.screen = self.screen.partition(text)[2]

    def finish(self, status):
        """Checks the exit status, and that the terminal is as it was found."""
        assert self.process.wait(PATIENCE_S) == status
        assert self.modes() == self.first_modes


class StandIn(BaseHTTPRequestHandler):
    """Notes each request, and gives a status and a body: each of `earlier`, then `reply`."""

    def do_GET(self):
        self.server.requests.append(self.headers)
        status, body = self.server.earlier.pop(0) if self.server.earlier else self.server.reply
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else encode(body))

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def hutch():
    with ExitStack() as cleanups:
        yield Hutch(cleanups)


@pytest.fixture
def cli(server):
    """The program as a tenant of the test's own on the shared server."""
    made = server.operator.post("/v1/keys", {"name": "cli"}).expect(201)
    api = server.api.with_key(made["key"])
    with ExitStack() as cleanups:
        program = Hutch(cleanups)
        program.env |= {"HUTCH_URL": server.url, "HUTCH_API_KEY": made["key"]}
        program.api = api
        yield program
    while boxes := api.get("/v2/sandboxes").expect(200):
        for box in boxes:
            api.delete(f"/sandboxes/{box['sandboxID']}")
    server.operator.delete(f"/v1/keys/{made['id']}").expect(204)


@pytest.fixture
def box(cli):
    return cli.create()


@pytest.fixture
def stand_in():
    """An HTTP server that is not hutch."""
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as other:
        other.requests, other.earlier, other.reply = [], [], (200, [])
        other.url = f"http://127.0.0.1:{other.server_port}"
        other.env = {"HUTCH_URL": other.url, "HUTCH_API_KEY": "e2b_00"}
        threading.Thread(target=other.serve_forever, args=(0.01,)).start()
        yield other
        other.shutdown()
