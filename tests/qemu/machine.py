"""A Debian 12 machine under QEMU's software emulation, worked through login shells."""

import socket
import subprocess
import time

from drive import Drive
from rootless import NAME
from terminal import PATIENCE_S, Terminal
from tunnel import Tunnel, in_background

USERS = "root", NAME  # on ttyS1 and ttyS2
DRIVES = "disk.img", "scratch.img"  # /dev/vda and /dev/vdb
WANTED = "tunnel.service", "serial-getty@ttyS1.service", "serial-getty@ttyS2.service"
# These would lengthen each boot, and a timer's job might flush the disk.
MASKED = "getty.target", "timers.target", "e2scrub_reap.service", "modprobe@drm.service"
KERNEL_OPTIONS = [
    "root=/dev/vda rw console=ttyS0 panic=-1",
    "maxcpus=1 cryptomgr.notests mitigations=off",  # for speed
    *(f"systemd.wants={unit}" for unit in WANTED),
    *(f"systemd.mask={unit}" for unit in MASKED),
]


class Machine:
    """`url` leads to the same `port` in the machine, so the links that hutch makes work here."""

    def __init__(self, directory):
        """`directory` holds the drives, vmlinuz and initrd.img, and gets a console.log."""
        self.directory = directory
        self.qemu = None
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        in_background(self._accept)

    def boot(self):
        # A machine that has hung is switched off, or every later test would wait as long.
        self.terminals = {user: Terminal(user, on_silence=self.cut_power) for user in USERS}
        self.drives = [Drive(self.directory / name) for name in DRIVES]
        line, their_line = socket.socketpair()
        terminals = [terminal.plug for terminal in self.terminals.values()]
        drives = [drive.plug for drive in self.drives]
        plugs = [their_line, *terminals, *drives]
        command = qemu_command(self.port, their_line, terminals, drives)
        fds = [plug.fileno() for plug in plugs]
        self.qemu = subprocess.Popen(command, cwd=self.directory, pass_fds=fds)
        for plug in plugs:
            plug.close()
        with line:
            self.tunnel = Tunnel(line.makefile("rb"), line.makefile("wb"))
        in_background(self.tunnel.run)
        self.terminals["root"].log_in()

    def reboot(self):
        """Shuts down in good order, and boots."""
        self.terminals["root"].type("systemctl reboot")
        self.qemu.wait(PATIENCE_S)
        self.cut_power()
        self.boot()

    def cut_power(self):
        """Whatever the kernel has not both written and flushed is lost. `boot` brings it back."""
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
            self.qemu = None
            for terminal in self.terminals.values():
                terminal.close()
            for drive in self.drives:
                drive.wait_until_unplugged()

    def stop_writing_back(self):
        """Until the next boot, ext4 saves only what it is asked to, so that nothing survives a
        power cut by the luck of a slow machine."""
        self.run("mount -o remount,commit=3600 /; sysctl vm.dirty_writeback_centisecs=0; sync")

    def start_site(self):
        """https://site.test, until the next boot."""
        self.run("systemctl start site")
        self.wait_until("(: </dev/tcp/127.0.0.1/443) 2>&1")

    def make_folder(self, user, group):
        folder = self.run("mktemp --directory --tmpdir=/srv")
        self.run(f"chown {user}:{group} {folder}")
        return folder

    def attempt(self, command):
        return self.terminals["root"].attempt(command)

    def run(self, command):
        return self.terminals["root"].run(command)

    def wait_until(self, command, seconds=120):
        """Runs `command` until it succeeds, and returns that run's output."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            status, output = self.attempt(command)
            if status == 0:
                return output
            time.sleep(0.2)
        return self.run(command)

    def _accept(self):
        while True:
            connection, _ = self.listener.accept()
            self.tunnel.carry(connection)


def qemu_command(port, tunnel, terminals, drives):
    options = [
        # With a thread for each CPU, QEMU 7.2 can hang on code that the kernel has just patched.
        ("-accel", "tcg,thread=single"),
        ("-smp", "2"),
        ("-m", "2G"),
        ("-nic", "none"),
        ("-display", "none"),
        ("-kernel", "vmlinuz"),
        ("-initrd", "initrd.img"),
        ("-append", " ".join([*KERNEL_OPTIONS, f"systemd.setenv=TUNNEL_PORT={port}"])),
        ("-device", "virtio-rng"),
        ("-chardev", "file,id=console,path=console.log,append=on"),
        ("-serial", "chardev:console"),
        ("-chardev", f"socket,id=tunnel,fd={tunnel.fileno()}"),
        ("-device", "virtio-serial"),
        ("-device", "virtserialport,chardev=tunnel,name=tunnel"),
    ]
    for fd in (plug.fileno() for plug in terminals):
        options += [("-chardev", f"socket,id=tty{fd},fd={fd}"), ("-serial", f"chardev:tty{fd}")]
    for fd in (plug.fileno() for plug in drives):
        options += [
            ("-blockdev", f"nbd,node-name=drive{fd},server.type=fd,server.str={fd}"),
            ("-device", f"virtio-blk,drive=drive{fd},write-cache=on"),
        ]
    words = [word for option in options for word in option]
    return ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *words]
