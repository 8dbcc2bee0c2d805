"""A guest that has been broken into: a listener of the test's own, where the real one's was."""

import os
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from enum import IntEnum

MIB = 1024 * 1024
SO_SNDBUFFORCE = 32
HANG_UP, LISTEN = object(), object()  # These may stand among the pieces of an answer.

# The numbers in src/wire/frame.h and src/wire/guest.h, which never change.
DONE, ERROR, DATA = 1, 2, 3
START, ATTACH, LIST = 16, 17, 18
LIST_DIR, READ, WATCH, WATCHER_POLL = 36, 37, 39, 41
DIAL, CHANGES, READ_MANY, RESOLVE = 64, 72, 73, 74
PROCESS, LISTENER = 137, 138
STARTED, EXITED, COMMAND, ENTRY, CONTENT, EVENT, SCOPE, FOUND, CONTENT_END = range(128, 137)
Tag = IntEnum(
    "Tag",
    "version user program arg base_env env tag stdin cols rows timeout_ms pid stream signal "
    "exit_code timed_out out_of_memory path target depth offset length metadata mode target_mode "
    "size owner group modified_ms recursive with_entry remote_ok watcher name change port root "
    "uid gid accessed_ms changed_ms force stamp",
    start=16,
)
TAGS = {"kind": 1, "message": 2, "bytes": 3} | Tag.__members__


def header(length, kind):
    return struct.pack("<IB", length, kind)


def frame(frame_type, /, **fields):
    body = b""
    for name, value in fields.items():
        data = struct.pack("<q", value) if isinstance(value, int) else value
        body += header(len(data), TAGS[name]) + data + b"\0"
    return header(len(body), frame_type) + body


class Listener(socketserver.ThreadingUnixStreamServer):
    """`answer` takes the type of a request, and gives the pieces to send. It then says no more."""

    request_queue_size = 64

    def __init__(self, path, answer):
        super().__init__(str(path), None)
        self.answer = answer
        self.asked = []
        self.open = set()

    def finish_request(self, connection, _):
        self.open.add(connection)
        with suppress(OSError, struct.error):
            # With so much ahead of it, the gateway never has to wait for an endless answer.
            connection.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 4 * MIB)
            length, request = struct.unpack("<IB", connection.recv(5, socket.MSG_WAITALL))
            connection.recv(length, socket.MSG_WAITALL)
            self.asked.append(request)
            for piece in self.answer(request):
                if piece is HANG_UP:
                    connection.shutdown(socket.SHUT_WR)
                elif piece is LISTEN:
                    connection.recv(MIB)
                else:
                    connection.sendall(piece)
            while connection.recv(MIB):
                pass
        self.open.remove(connection)

    def hang_up(self):
        for connection in list(self.open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def standing_in(server, sandbox_id, answer):
    """The real guest lives on, unheard, and has its socket back afterwards if it is still there."""
    path = server.state / "sockets" / f"{sandbox_id}.sock"
    real = path.rename(server.directory / f"{sandbox_id}.real")
    with Listener(path, answer) as listener:
        os.chown(path, real.stat().st_uid, real.stat().st_gid)
        path.chmod(real.stat().st_mode)
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield listener
        finally:
            listener.shutdown()
            listener.hang_up()
            if path.exists():
                real.rename(path)
