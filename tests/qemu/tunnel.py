"""Carries TCP connections over one serial line, so that clients reach a machine with no network.

Both ends are a `Tunnel`. The host's accepts connections; the machine's, which is this file run
as a program, dials hutch for each.
"""

import contextlib
import itertools
import queue
import socket
import struct
import sys
import threading

HEADER = struct.Struct(">II")  # a connection's number, and a length that is OPEN or 0 to close
OPEN = 0xFFFFFFFF


def in_background(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


class Tunnel:
    def __init__(self, reader, writer, dial=None):
        self.reader = reader
        self.writer = writer
        self.dial = dial
        self.numbers = itertools.count()
        self.inboxes = {}
        self.writing = threading.Lock()

    def carry(self, connection):
        """Joins `connection` to a new one at the other end."""
        number = next(self.numbers)
        inbox = self.inboxes[number] = queue.SimpleQueue()
        self._send(number, OPEN)
        in_background(self._relay, number, inbox, connection)

    def run(self):
        """Hands what arrives to its connection, until the line goes dead."""
        with contextlib.suppress(OSError):
            while len(header := self.reader.read(HEADER.size)) == HEADER.size:
                number, length = HEADER.unpack(header)
                if length == OPEN:
                    inbox = self.inboxes[number] = queue.SimpleQueue()
                    in_background(self._answer, number, inbox)
                elif length:
                    self.inboxes[number].put(self.reader.read(length))
                else:
                    self.inboxes.pop(number).put(b"")
        for inbox in list(self.inboxes.values()):
            inbox.put(b"")

    def _send(self, number, length, data=b""):
        with self.writing, contextlib.suppress(OSError, ValueError):
            self.writer.write(HEADER.pack(number, length) + data)
            self.writer.flush()

    def _answer(self, number, inbox):
        try:
            connection = socket.create_connection(self.dial)
        except OSError:
            self._send(number, 0)
        else:
            self._relay(number, inbox, connection)

    def _relay(self, number, inbox, connection):
        with connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_background(self._deliver, inbox, connection)
            with contextlib.suppress(OSError):
                while data := connection.recv(1 << 16):
                    self._send(number, len(data), data)
            self._send(number, 0)

    @staticmethod
    def _deliver(inbox, connection):
        with contextlib.suppress(OSError):
            while data := inbox.get():
                connection.sendall(data)
            connection.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    device, port = sys.argv[1:]
    # A virtio port can be opened only once.
    with open(device, "r+b", buffering=0) as line:
        fd = line.fileno()
        with open(fd, "rb", closefd=False) as reader, open(fd, "wb", closefd=False) as writer:
            Tunnel(reader, writer, dial=("127.0.0.1", int(port))).run()
