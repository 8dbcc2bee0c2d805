"""A disk whose write cache is lost with the power, served to QEMU by the NBD protocol.

Whichever of QEMU's own cache modes is set, a write goes at once to the host, and so outlives QEMU.
That would hide a missing flush.
"""

import contextlib
import mmap
import os
import socket
import struct
import threading

GREETING = struct.Struct(">8sQQI124x")  # the old style, which has nothing to negotiate
REQUEST = struct.Struct(">IHHQQI")
REPLY = struct.Struct(">IIQ")
GREETING_MAGIC, REPLY_MAGIC = 0x420281861253, 0x67446698
HAS_FLAGS, TAKES_FLUSHES = 1, 4
READ, WRITE, DISCONNECT, FLUSH = range(4)
MAP_NORESERVE = 0x4000


class Drive:
    """Lasts for one boot. QEMU is to inherit `plug`, which the caller then closes."""

    def __init__(self, image):
        self.image = image
        line, self.plug = socket.socketpair()
        self.thread = threading.Thread(target=self._run, args=[line], daemon=True)
        self.thread.start()

    def wait_until_unplugged(self):
        """After which the image has all that was flushed, and nothing else."""
        self.thread.join()

    def _run(self, line):
        with (
            line,
            line.makefile("rb") as requests,
            self.image.open("r+b") as file,
            mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE | MAP_NORESERVE) as cache,
            contextlib.suppress(ConnectionError),
        ):
            flags = HAS_FLAGS | TAKES_FLUSHES
            line.sendall(GREETING.pack(b"NBDMAGIC", GREETING_MAGIC, len(cache), flags))
            serve(requests, line, cache, file.fileno())


def serve(requests, replies, cache, image):
    unflushed = []
    while len(request := requests.read(REQUEST.size)) == REQUEST.size:
        _, _, command, handle, offset, length = REQUEST.unpack(request)
        span, answer = slice(offset, offset + length), b""
        if command == READ:
            answer = cache[span]
        elif command == WRITE and len(data := requests.read(length)) == length:
            cache[span] = data
            unflushed.append(span)
        elif command == FLUSH:
            for written in unflushed:
                os.pwrite(image, cache[written], written.start)
            unflushed.clear()
            cache.madvise(mmap.MADV_DONTNEED)
        else:
            assert command in (WRITE, DISCONNECT), f"QEMU sent the command {command}"
            return
        replies.sendall(REPLY.pack(REPLY_MAGIC, 0, handle) + answer)
