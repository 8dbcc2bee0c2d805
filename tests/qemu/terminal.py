"""A login shell at the other end of a serial line."""

import contextlib
import re
import secrets
import socket
import time

PATIENCE_S = 300  # a boot under emulation takes minutes on a busy host


class Terminal:
    """Lasts for one boot. QEMU is to inherit `plug`, which the caller then closes."""

    def __init__(self, user, on_silence):
        """The user's password is their name."""
        self.user = user
        self.on_silence = on_silence
        self.line, self.plug = socket.socketpair()
        self.unread = b""
        self.logged_in = False

    def attempt(self, command):
        """Runs `command` in the login shell itself, and returns its status and its output."""
        if not self.logged_in:
            self.log_in()
        mark = secrets.token_hex(4)
        self.type(f"echo {mark}'<'; {{ {command}\n}} </dev/null; echo {mark}'>'$?")
        match = self._expect(rf"{mark}<\r?\n(.*){mark}>(\d+)\r?\n".encode())
        return int(match[2]), match[1].decode(errors="replace").strip()

    def run(self, command):
        """Returns the output of `command`, which must succeed."""
        status, output = self.attempt(command)
        assert status == 0, f"`{command}` failed with status {status}:\n{output}"
        return output

    def log_in(self):
        self._expect(rb"login: ")
        self.type(self.user)
        self._expect(rb"Password: ")
        self.type(self.user)
        self._expect(rb"@\w+:~[#$] ")
        self.logged_in = True
        self.type("set +o emacs +o histexpand; stty -echo -onlcr; PS1= PS2=")
        self.run("export PATH=/opt/hutch:$PATH PAGER=cat SYSTEMD_COLORS=0")

    def end_session(self):
        """Kills all that is in the login session, as a logout does under KillUserProcesses."""
        self.type("loginctl terminate-session $XDG_SESSION_ID")
        self.logged_in = False

    def type(self, text):
        self.line.sendall(text.encode() + b"\n")

    def close(self):
        self.line.close()

    def _expect(self, pattern):
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.search(pattern, self.unread, re.DOTALL)):
            self.line.settimeout(max(deadline - time.monotonic(), 0.001))
            data = b""
            with contextlib.suppress(TimeoutError):
                data = self.line.recv(1 << 16)
            if not data:
                self.on_silence()
                raise AssertionError(f"the terminal showed no {pattern!r}: {self.unread[-2000:]!r}")
            self.unread += data
        self.unread = self.unread[match.end() :]
        return match
