"""What the tests of previews share: the site in the sandbox, and the two ways to reach it."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from helpers import MIB, OCTET_STREAM, b64, start
from raw import Client

PORT = 8000
SITE = Path(__file__).with_name("preview_site.py")
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}
SWITCHING = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


def start_site(envd, address="127.0.0.1", port=PORT):
    where = {"path": SITE.name}
    envd.post("/files", query=where, headers=OCTET_STREAM, body=SITE.read_bytes()).expect(200)
    with start(envd, f"exec python3 {SITE.name} {address} {port}")[1] as stream:
        assert next(stream)["event"]["data"]["stdout"].startswith(b64(b"listening"))


def by_host(server, sandbox_id, port=PORT):
    return Client(server.url, {"Host": f"{port}-{sandbox_id}.{server.env()['E2B_DOMAIN']}"})


def by_headers(server, sandbox_id, port=PORT):
    return Client(server.url, {"E2b-Sandbox-Id": sandbox_id, "E2b-Sandbox-Port": str(port)})


def say(reply):
    """The path at which the site answers with exactly this text, and hangs up."""
    return "/say?" + quote(reply)


def hold(reply):
    """The path at which it answers with this text, and then echoes."""
    return "/hold?" + quote(reply)


def read_head(connection):
    """The head of a reply, and not a byte more."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = connection.recv(1)
        assert byte, f"the connection ended after {head!r}"
        head += byte
    return head.decode()


def read_exactly(connection, size):
    data = b""
    while len(data) < size and (piece := connection.recv(size - len(data))):
        data += piece
    return data


def upgrade(site, connection):
    """Turns a connection into a bare one to the site, which echoes."""
    connection.sendall(site.head("GET", hold(SWITCHING), UPGRADE))
    head = read_head(connection)
    assert head.startswith("HTTP/1.1 101 ") and "\r\nUpgrade: websocket\r\n" in head
    return connection


def noise(mebibytes):
    """The same pieces at every call, no two of them alike."""
    block = random.Random(0).randbytes(MIB - 4)
    return (n.to_bytes(4) + block for n in range(mebibytes))


def sha256(pieces):
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def assert_echoed(send, read, mebibytes):
    """Sends more than any buffer holds, while reading it back."""
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(lambda: [send(piece) for piece in noise(mebibytes)])
        assert sha256(read(MIB) for _ in range(mebibytes)) == sha256(noise(mebibytes))
        sending.result()
