"""A Debian 12 machine under QEMU's software emulation, worked through a root login shell."""

import contextlib
import re
import secrets
import socket
import subprocess
import time

from tunnel import Tunnel, in_background

PATIENCE_S = 300  # a boot under emulation takes minutes on a busy host
KERNEL_OPTIONS = (
    "root=/dev/vda rw console=ttyS0 panic=-1 cryptomgr.notests"
    " systemd.wants=serial-getty@ttyS1.service systemd.wants=tunnel.service"
)


class Machine:
    """`url` leads to hutch's port in the machine, and stays the same from one boot to the next."""

    def __init__(self, directory):
        """`directory` holds disk.img, vmlinuz and initrd.img, and gets the kernel's console.log."""
        self.directory = directory
        self.qemu = None
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        in_background(self._accept)

    def boot(self):
        self.terminal, their_terminal = socket.socketpair()
        line, their_line = socket.socketpair()
        with their_terminal, their_line:
            fds = their_terminal.fileno(), their_line.fileno()
            self.qemu = subprocess.Popen(qemu_command(*fds), cwd=self.directory, pass_fds=fds)
        with line:
            self.tunnel = Tunnel(line.makefile("rb"), line.makefile("wb"))
        in_background(self.tunnel.run)
        self.unread = b""
        self.log_in()

    def reboot(self):
        """Shuts down in good order, boots and logs in."""
        self._type("systemctl reboot")
        self.qemu.wait(PATIENCE_S)
        self.terminal.close()
        self.boot()

    def cut_power(self):
        """Whatever the kernel has not written to the disk is lost. `boot` brings it back."""
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
            self.terminal.close()

    def log_in(self):
        self._expect(rb"login: ")
        self._type("root")
        self._expect(rb"Password: ")
        self._type("root")
        self._expect(rb"root@\w+:~# ")
        self._type("set +o emacs +o histexpand; stty -echo -onlcr; PS1= PS2=")
        self.run("export PATH=/opt/hutch:$PATH PAGER=cat SYSTEMD_COLORS=0")

    def end_session(self):
        """Kills all that is in the login session, as a logout does under KillUserProcesses."""
        self._type("loginctl terminate-session $XDG_SESSION_ID")

    def attempt(self, command):
        """Runs `command` in the login shell itself, and returns its status and its output."""
        mark = secrets.token_hex(4)
        self._type(f"echo {mark}'<'; {{ {command}\n}} </dev/null; echo {mark}'>'$?")
        match = self._expect(rf"{mark}<\r?\n(.*){mark}>(\d+)\r?\n".encode())
        return int(match[2]), match[1].decode(errors="replace").strip()

    def run(self, command):
        """Returns the output of `command`, which must succeed."""
        status, output = self.attempt(command)
        assert status == 0, f"`{command}` failed with status {status}:\n{output}"
        return output

    def wait_until(self, command, seconds=120):
        """Runs `command` until it succeeds, and returns that run's output."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            status, output = self.attempt(command)
            if status == 0:
                return output
            time.sleep(0.2)
        return self.run(command)

    def _type(self, text):
        self.terminal.sendall(text.encode() + b"\n")

    def _expect(self, pattern):
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.search(pattern, self.unread, re.DOTALL)):
            self.terminal.settimeout(max(deadline - time.monotonic(), 0.001))
            data = b""
            with contextlib.suppress(TimeoutError):
                data = self.terminal.recv(1 << 16)
            if not data:
                self.cut_power()  # or every later test would wait as long
                raise AssertionError(f"the terminal showed no {pattern!r}: {self.unread[-2000:]!r}")
            self.unread += data
        self.unread = self.unread[match.end() :]
        return match

    def _accept(self):
        while True:
            connection, _ = self.listener.accept()
            self.tunnel.carry(connection)


def qemu_command(terminal_fd, tunnel_fd):
    options = [
        # With a thread for each CPU, QEMU 7.2 can hang on code that the kernel has just patched.
        ("-accel", "tcg,thread=single"),
        ("-smp", "2"),
        ("-m", "2G"),
        ("-nic", "none"),
        ("-display", "none"),
        ("-kernel", "vmlinuz"),
        ("-initrd", "initrd.img"),
        ("-append", KERNEL_OPTIONS),
        # Flushes need not reach the host's disk, since only the machine ever loses power.
        ("-drive", "file=disk.img,format=raw,if=virtio,cache=unsafe"),
        ("-device", "virtio-rng"),
        ("-chardev", "file,id=console,path=console.log,append=on"),
        ("-serial", "chardev:console"),
        ("-chardev", f"socket,id=terminal,fd={terminal_fd}"),
        ("-serial", "chardev:terminal"),
        ("-chardev", f"socket,id=tunnel,fd={tunnel_fd}"),
        ("-device", "virtio-serial"),
        ("-device", "virtserialport,chardev=tunnel,name=tunnel"),
    ]
    words = [word for option in options for word in option]
    return ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *words]
