"""A network with only loopback, where any port is free and every name means 127.0.0.1."""

import ctypes
import fcntl
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
TYPE_A = b"\0\1"

libc = ctypes.CDLL(None)


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        question = query[12 : query.index(0, 12) + 5]
        count = int(question[-4:-2] == TYPE_A)
        head = query[:2] + struct.pack(">5H", 0x8180, 1, count, 0, 0)
        answer = struct.pack(">3HIH4B", 0xC00C, 1, 1, 0, 4, 127, 0, 0, 1)
        connection.sendto(head + question + answer * count, self.client_address)


@contextmanager
def private_network():
    """Moves this thread there, and so the threads and processes that it starts."""
    with open("/proc/thread-self/ns/net") as home:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            with socketserver.UDPServer(("127.0.0.1", 53), Resolver) as resolver:
                threading.Thread(target=resolver.serve_forever, args=[0.05]).start()
                try:
                    yield
                finally:
                    resolver.shutdown()
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0


def resolving_there(directory):
    """The start of a command line, for a program that must ask that network's resolver."""
    files = {"resolv.conf": "nameserver 127.0.0.1\n", "nsswitch.conf": "hosts: dns\n"}
    for name, text in files.items():
        (directory / name).write_text(text)
    mounts = "".join(f'mount --bind "$0/{name}" /etc/{name}; ' for name in files)
    return ["unshare", "--mount", "sh", "-ec", mounts + 'exec "$@"', directory]
