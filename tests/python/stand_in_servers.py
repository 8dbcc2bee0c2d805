"""The servers of `stand_ins.World`: TCP, DNS and HTTP. Each records what reaches it."""

import http.server
import json
import socket
import socketserver
import struct
import threading
import urllib.parse
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message

A, CNAME, TXT, AAAA, SRV = 1, 5, 16, 28, 33
NO_SUCH_NAME = 3


def in_background(job, *arguments):
    thread = threading.Thread(target=job, args=arguments, daemon=True)
    thread.start()
    return thread


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def splice(a, b):
    """Carries bytes both ways until both have ended."""

    def carry(source, sink):
        try:
            while data := source.recv(1 << 16):
                sink.sendall(data)
        except OSError:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RD)  # Ends the other direction too.
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    for end in a, b:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    back = in_background(carry, b, a)
    carry(a, b)
    back.join()


class Listener:
    """`accepted` counts its connections."""

    def __init__(self, handle, address, port):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.socket = socket.create_server((address, port), family=family, backlog=1024)
        self.address, self.port = self.socket.getsockname()[:2]
        self.accepted = 0
        self.thread = in_background(self._accept, handle)

    def _accept(self, handle):
        def serve(connection):
            with suppress(OSError), connection:
                handle(connection)

        with suppress(OSError):
            while True:
                connection, _ = self.socket.accept()
                self.accepted += 1
                in_background(serve, connection)

    def close(self):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.socket.close()


def dns_name(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


class NameServer:
    """`records[name][type]` is a list of data, or a function that returns one.

    `asked` lists the name of each query.
    """

    def __init__(self, address):
        self.records = defaultdict(dict)
        self.asked = []
        self.stream = Listener(self._serve_stream, address, 53)
        self.datagrams = socketserver.UDPServer((address, 53), self._serve_datagram)
        in_background(self.datagrams.serve_forever, 0.05)

    def point(self, address, *names):
        kind, family = (AAAA, socket.AF_INET6) if ":" in address else (A, socket.AF_INET)
        for name in names:
            self.records[name][kind] = [socket.inet_pton(family, address)]

    def _answer(self, query, limit):
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode(errors="replace").lower())
            at += 1 + size
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
        self.asked.append(name)

        found = self.records.get(name, {}).get(kind, [])
        found = found() if callable(found) else found
        flags = 0x8180 | (0 if name in self.records else NO_SUCH_NAME)
        body = b"".join(struct.pack(">3HIH", 0xC00C, kind, 1, 0, len(d)) + d for d in found)
        if at + 5 + len(body) > limit:
            flags, found, body = flags | 0x0200, [], b""
        return (
            query[:2] + struct.pack(">5H", flags, 1, len(found), 0, 0) + query[12 : at + 5] + body
        )

    def _serve_datagram(self, request, asker, _):
        query, connection = request
        connection.sendto(self._answer(query, 512), asker)

    def _serve_stream(self, connection):
        with connection.makefile("rb") as stream:
            while size := stream.read(2):
                answer = self._answer(stream.read(int.from_bytes(size)), 65535)
                connection.sendall(len(answer).to_bytes(2) + answer)

    def close(self):
        self.stream.close()
        self.datagrams.shutdown()
        self.datagrams.server_close()


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    peer: tuple


class Site:
    """A web site, which keeps its `requests` and counts its `connections`.

    `pages[path]` is bytes, or a function that is given the `Exchange`. Other paths are files under
    `folder`, if that is set, and are otherwise answered with "hello".
    """

    def __init__(self, address):
        self.address = address
        self.pages = {}
        self.folder = None
        self.requests = []
        self.connections = 0

    def serve(self, connection):
        self.connections += 1
        Exchange(connection, connection.getpeername(), self)

    def serve_tls(self, context, connection):
        with context.wrap_socket(connection, server_side=True) as secured:
            self.serve(secured)


class Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, body=b"", status=200, headers=None):
        """`body` is bytes, or else is sent as JSON."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self):
        site, path = self.server, self.path.partition("?")[0]
        self.body = self._read_body()
        request = Request(self.command, self.path, self.headers, self.body, self.client_address)
        site.requests.append(request)
        page = site.pages.get(path)
        if callable(page):
            page(self)
        elif page is not None or not site.folder:
            self.reply(b"hello" if page is None else page)
        elif (file := site.folder / urllib.parse.unquote(path).lstrip("/")).is_file():
            self.reply(file.read_bytes())
        else:
            self.reply(status=404)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_TRACE = _answer

    def log_message(self, *_):
        pass
