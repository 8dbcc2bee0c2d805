"""A web server that the preview tests run inside a sandbox: preview_site.py ADDRESS PORT."""

import hashlib
import json
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote_to_bytes

PIECE = 64 * 1024

go_ahead = threading.Semaphore(0)
held = set()


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def route(self):
        path, _, query = self.path.partition("?")
        with suppress(ConnectionError):
            getattr(self, "serve_" + path[1:], self.serve_mirror)(query)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_OPTIONS = do_PROPFIND = route

    def log_message(self, *_):
        pass

    def body(self):
        """The request's body, in pieces as they arrive."""
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read1(min(left, PIECE))):
            left -= len(piece)
            yield piece

    def reply(self, value):
        body = json.dumps(value).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def stream(self, pieces, kind=b"application/octet-stream"):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n" % kind)
        self.wfile.write(b"Transfer-Encoding: chunked\r\n\r\n")
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def serve_mirror(self, _):
        """Describes the request."""
        digest = hashlib.sha256()
        for piece in self.body():
            digest.update(piece)
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        line = f"{self.command} {self.path}"
        self.reply({"line": line, "headers": headers, "sha256": digest.hexdigest()})

    def serve_echo(self, _):
        self.stream(self.body())

    def serve_say(self, query):
        """Answers with the very bytes of the query, and hangs up."""
        self.wfile.write(unquote_to_bytes(query))
        self.close_connection = True

    def serve_hold(self, query):
        """Answers likewise, and then echoes whatever comes until the other side hangs up."""
        held.add(self)
        try:
            self.serve_say(query)
            while piece := self.rfile.read1(PIECE):
                self.wfile.write(piece)
        finally:
            held.remove(self)

    def serve_held(self, _):
        self.reply(len(held))

    def serve_events(self, query):
        """Sends so many events, each when /next is asked for."""
        events = (b"data: %d\n\n" % n for n in range(int(query)) if go_ahead.acquire())
        self.stream(events, b"text/event-stream")

    def serve_next(self, _):
        go_ahead.release()
        self.reply(None)


class Listener(ThreadingHTTPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    request_queue_size = 128


with Listener((sys.argv[1], int(sys.argv[2])), Site) as listener:
    print("listening", flush=True)
    listener.serve_forever()
