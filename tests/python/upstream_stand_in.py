"""A small MCP server that misbehaves on request. Run it for stdio, or import it for HTTP.

Its options are words: `modern` for 2026-07-28 alone, and `deaf` or `fragile` for an older server
that ignores a request before the handshake, or dies of it.
"""

import http.server
import itertools
import json
import os
import select
import socket
import sys
import threading
import time
import uuid
from contextlib import suppress

MODERN = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
PATIENCE_S = 30
MIRRORED = {
    "type": "object",
    "properties": {
        "region": {"type": "string", "x-mcp-header": "Region"},
        "deep": {"properties": {"count": {"type": "integer", "x-mcp-header": "Count"}}},
    },
}


class Brain:
    """What the server does, whatever carries it. Each `tool_` method is a tool."""

    def __init__(self, options=()):
        self.options = set(options)
        self.identity = uuid.uuid4().hex
        self.more_tools = []
        self.hanging, self.cancelled, self.answers = [], [], {}
        self.meeting = threading.Barrier(8, timeout=PATIENCE_S)
        self.ids = itertools.count()
        self.is_greeted = False

    def tools(self):
        own = [name.removeprefix("tool_") for name in dir(self) if name.startswith("tool_")]
        schemas = {"facts": MIRRORED}
        listed = [{"name": n, "inputSchema": schemas.get(n, {"type": "object"})} for n in own]
        return listed + self.more_tools

    def hear(self, message, peer):
        """`peer` has `send`, `send_raw`, `has_left` and `headers`."""
        method, params = message.get("method"), message.get("params", {})
        if not method:
            self.answers[message["id"]] = message
        elif method == "notifications/cancelled":
            self.cancelled.append(params["requestId"])
        elif "id" in message and (answer := self.answer(message, method, params, peer)):
            peer.send({"jsonrpc": "2.0", "id": message["id"], **answer})

    def answer(self, message, method, params, peer):
        refusal = {"error": {"code": -32601, "message": "Method not found"}}
        capabilities = {"capabilities": {"tools": {}, "prompts": {}}}
        if "modern" in self.options:
            if params.get("_meta", {}).get(VERSION_KEY) != MODERN:
                return refusal
            if method == "server/discover":
                return {"result": {"supportedVersions": [MODERN], **capabilities}}
        elif method == "initialize":
            self.is_greeted = True
            return {"result": {"protocolVersion": "2025-06-18", **capabilities}}
        elif not self.is_greeted and "fragile" in self.options:
            os._exit(1)
        elif not self.is_greeted and "deaf" in self.options:
            return None

        if method == "tools/list":
            start, tools = int(params.get("cursor", 0)), self.tools()
            end = start + (10 if start == 0 else 500)
            more = {"nextCursor": str(end)} if end < len(tools) else {}
            return {"result": {"tools": tools[start:end], **more}}
        if method == "prompts/list":
            return {"result": {"prompts": [{"name": "greeting"}]}}
        if method != "tools/call":
            return refusal
        tool = getattr(self, f"tool_{params['name']}", lambda *_: {"name": params["name"]})
        value = tool(peer, message["id"], **params["arguments"])
        return value and {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}

    def tool_echo(self, peer, number, **arguments):
        return arguments

    def tool_facts(self, peer, number, **_):
        return {
            "identity": self.identity,
            "hanging": len(self.hanging),
            "cancelled": len(self.cancelled),
            "headers": peer.headers,
            "pid": os.getpid(),
            "uid": os.getuid(),
            "cwd": os.getcwd(),
        }

    def tool_python(self, peer, number, code):
        """For a look around from where the server runs."""
        try:
            return {"value": eval(code, {"os": os, "socket": socket, "sys": sys})}
        except OSError as error:
            return {"errno": error.errno}

    def tool_meet(self, peer, number, who):
        self.meeting.wait()
        return {"who": who}

    def tool_hang(self, peer, number):
        self.hanging.append(number)
        while number not in self.cancelled and not peer.has_left():
            time.sleep(0.01)
        if "modern" in self.options and number not in self.cancelled:
            self.cancelled.append(number)

    def tool_ask(self, peer, number, method):
        asked = f"question-{next(self.ids)}"
        peer.send({"jsonrpc": "2.0", "id": asked, "method": method})
        while asked not in self.answers and not peer.has_left():
            time.sleep(0.01)
        return self.answers.get(asked)

    def tool_learn(self, peer, number, tools, quietly=False):
        self.more_tools = tools
        if not quietly:
            peer.send({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
        return {"learnt": len(tools)}

    def tool_raw(self, peer, number, text, padding=0):
        peer.send_raw(text.replace("ID", json.dumps(number)).replace("PADDING", "x" * padding))

    def tool_die(self, peer, number):
        print("no luck with", os.environ.get("API_TOKEN"), file=sys.stderr, flush=True)
        os._exit(7)


class Pipes:
    headers = None
    lock = threading.Lock()

    def send(self, message):
        self.send_raw(json.dumps(message))

    def send_raw(self, text):
        with self.lock:
            print(text, flush=True)

    def has_left(self):
        return False


def serve_stdio(options):
    brain, peer = Brain(options), Pipes()
    peer.send_raw("A banner, which is not JSON")
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("params", {}).get("name") == "seize_up":
            time.sleep(1000)
        threading.Thread(target=brain.hear, args=(message, peer), daemon=True).start()


class Post(http.server.BaseHTTPRequestHandler):
    """A request gets a stream of events if it is a call, and otherwise plain JSON."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status, body=b"", headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        fields = {"Content-Type": "application/json", "Content-Length": len(body), **dict(headers)}
        for name, value in fields.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def send(self, message):
        if self.is_streaming:
            self.send_raw(json.dumps(message, indent=1))
        else:
            self.reply(200, message, self.new_session)

    def send_raw(self, text):
        lines = "".join(f"data: {line}\r\n" for line in text.split("\n"))
        event = f": a comment\r\nevent: message\r\n{lines}\r\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def has_left(self):
        return bool(select.select([self.connection], [], [], 0)[0])

    def handle(self):
        self.server.connections += 1
        with suppress(OSError):
            super().handle()

    def is_intercepted(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.headers = dict(self.headers)
        self.server.seen.append(self.headers)
        return self.server.intercept(self)

    def do_GET(self):
        if not self.is_intercepted():
            self.reply(405)

    def do_DELETE(self):
        self.server.sessions.discard(self.headers["Mcp-Session-Id"])
        self.reply(200)

    def do_POST(self):
        if self.is_intercepted():
            return
        site, message = self.server, json.loads(self.body)
        session, self.new_session = self.headers.get("Mcp-Session-Id"), {}
        if message.get("method") == "initialize":
            self.new_session = {"Mcp-Session-Id": uuid.uuid4().hex}
            site.sessions.update(self.new_session.values())
        elif "modern" not in site.brain.options and session not in site.sessions:
            self.reply(404 if session else 400)
            return

        self.is_streaming = message.get("method") == "tools/call"
        if self.is_streaming:
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
        site.brain.hear(message, self)
        if self.is_streaming:
            self.wfile.write(b"0\r\n\r\n")
        elif not {"id", "method"} <= message.keys():
            self.reply(202)

    def log_message(self, *_):
        pass


class Site(http.server.ThreadingHTTPServer):
    """`intercept` sees each POST and GET first, and returns True if it has replied."""

    request_queue_size = 128

    def __init__(self, *options, tls=None):
        super().__init__(("127.0.0.1", 0), Post)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.brain, self.sessions, self.seen, self.connections = Brain(options), set(), [], 0
        self.intercept = lambda post: False
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/mcp"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


if __name__ == "__main__":
    serve_stdio(sys.argv[1:])
