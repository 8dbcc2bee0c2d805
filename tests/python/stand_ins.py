"""A small internet of the tests' own, and a host that is connected to nothing else.

    host: hutch, HOST_ADDRESS  <-- veth -->  internet: PUBLIC, PRIVATE, NAME_SERVER

Each is a network namespace, and neither has a route out. The test itself stays where it is, and
reaches hutch's API through a relay, so `server.url` works for every client.

    with World() as world, world.hutch() as server:
        site = world.site("example.test")
        sh(create_on(server), "curl https://example.test/")
        assert site.requests[0].path == "/"
"""

import ctypes
import functools
import ipaddress
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rootless import RootlessServer, build_rootless_base
from server import Server
from stand_in_servers import Listener, NameServer, Site, splice
from waiting import wait_for

CLONE_NEWNET = 0x40000000

# The ranges for documentation count as public.
HOST_ADDRESS = "198.51.100.1"
ROUTER = "198.51.100.2"
NAME_SERVER = "198.51.100.53"
PUBLIC = "203.0.113.0/24"
PRIVATE = ["10.9.0.0/24", "172.16.9.0/24", "192.168.9.0/24", "100.64.9.0/24"]

libc = ctypes.CDLL(None)


class Namespace:
    """A network namespace, which lasts until it is closed and all that was made in it has gone."""

    def __init__(self):
        with self._returning():
            assert libc.unshare(CLONE_NEWNET) == 0
            self.fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        self.launcher = ["nsenter", f"--net={self.path}"]

    @staticmethod
    @contextmanager
    def _returning():
        with open("/proc/thread-self/ns/net") as home:
            try:
                yield
            finally:
                assert libc.setns(home.fileno(), CLONE_NEWNET) == 0

    @contextmanager
    def entered(self):
        """The sockets, threads and processes that this thread makes meanwhile belong there."""
        with self._returning():
            assert libc.setns(self.fd, CLONE_NEWNET) == 0
            yield

    def ip(self, *commands):
        script = "\n".join(commands)
        subprocess.run([*self.launcher, "ip", "-batch", "-"], input=script, text=True, check=True)

    def connect(self, address, port):
        with self.entered():
            return socket.create_connection((address, port))

    def accepts(self, address, port):
        with suppress(ConnectionError), self.connect(address, port):
            return True
        return False

    def close(self):
        os.close(self.fd)


class Authority:
    """A certificate authority. `certificate` is the path of its own."""

    def __init__(self, directory):
        self.directory = Path(tempfile.mkdtemp(dir=directory))
        self.directory.chmod(0o755)
        usage = "keyUsage=critical,keyCertSign"
        self.certificate, self.key = self._make(self.directory.name, "-addext", usage)

    def _make(self, name, *options):
        certificate, key = (self.directory / f"{name}.{kind}" for kind in ("pem", "key"))
        command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/O={name[:60]}", *options]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-out", certificate, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

    def issue(self, *names):
        """The paths of a certificate for these names or IPv4 addresses, and of its key."""
        kinds = ("IP" if name.replace(".", "").isdigit() else "DNS" for name in names)
        alternatives = ",".join(f"{kind}:{name}" for kind, name in zip(kinds, names, strict=True))
        return self._make(
            names[0],
            *("-CA", self.certificate, "-CAkey", self.key),
            *("-addext", f"subjectAltName={alternatives}"),
            *("-addext", "basicConstraints=CA:FALSE"),
        )

    def server_context(self, *names):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(*names))
        return context


@functools.cache
def build_base_layer():
    """That takes Debian's packages, which a server in a `World` cannot reach."""
    with Server():
        pass


class World:
    """`host` and `internet` are the namespaces. All that it starts ends with its `with` block."""

    def __enter__(self):
        with ExitStack() as self._stack:
            self.directory = Path(tempfile.mkdtemp(prefix="hutch-world-"))
            self._stack.callback(shutil.rmtree, self.directory)
            self.directory.chmod(0o755)
            self._connect_namespaces()
            self._unused = ipaddress.ip_network(PUBLIC).hosts()
            self.authority = Authority(self.directory)
            with self.internet.entered():
                self.dns = self._keep(NameServer(NAME_SERVER))

            self.hosts_file = self.directory / "hosts"
            self.hosts_file.write_text("127.0.0.1 localhost\n")
            (self.directory / "resolv.conf").write_text(f"nameserver {NAME_SERVER}\n")
            (self.directory / "nsswitch.conf").write_text("passwd: files\nhosts: files dns\n")
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _keep(self, closable):
        self._stack.callback(closable.close)
        return closable

    def _connect_namespaces(self):
        self.host, self.internet = self._keep(Namespace()), self._keep(Namespace())
        self.host.ip(
            "link set lo up",
            f"link add uplink type veth peer name downlink netns {self.internet.path}",
            f"address add {HOST_ADDRESS}/24 dev uplink",
            "link set uplink up",
            f"route add default via {ROUTER}",
        )
        self.internet.ip(
            "link set lo up",
            f"address add {ROUTER}/24 dev downlink",
            "link set downlink up",
            *(f"route add local {held} dev lo" for held in [NAME_SERVER, PUBLIC, *PRIVATE]),
        )

    def launcher(self, namespace):
        """The start of a command line, for a program that resolves names as this world does."""
        files = ("hosts", "resolv.conf", "nsswitch.conf")
        script = "".join(f'mount --bind "$0/{name}" /etc/{name}; ' for name in files)
        # The real host's name cache would answer from the real network.
        script += '[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd; exec "$@"'
        return [*namespace.launcher, "unshare", "--mount", "sh", "-ec", script, str(self.directory)]

    def hutch(self, *, trusting=True, rootless=False, **settings):
        """A `Server` on the host, not yet started. If `trusting`, it is given `authority`."""
        (build_rootless_base if rootless else build_base_layer)()
        if trusting:
            extra = {"ca_certificates": str(self.authority.certificate)}
            settings["network"] = extra | settings.get("network", {})

        def relay(client):
            with self.host.connect(*client.getsockname()) as inner:
                splice(client, inner)

        port = self._keep(Listener(relay, "127.0.0.1", 0)).port
        server = (RootlessServer if rootless else Server)(**settings)
        server.listen = f"127.0.0.1:{port}"
        server.launcher = self.launcher(self.host) + server.launcher
        server.environment = without_proxies()
        return server

    def address(self, *names):
        """A public address that nothing has yet, to which these names now resolve."""
        address = str(next(self._unused))
        self.dns.point(address, *names)
        return address

    def listen(self, handle, address, port, *, on=None):
        """Calls `handle(connection)` in a thread for each TCP connection, and then closes that."""
        with (on or self.internet).entered():
            return self._keep(Listener(handle, address, port))

    def site(self, *names, address=None, ports=(80,), tls_ports=(443,), tls=None, on=None):
        """A `Site` that these names resolve to. `tls` replaces a context that is right for them."""
        site = Site(address or self.address())
        self.dns.point(site.address, *names)
        for port in ports:
            self.listen(site.serve, site.address, port, on=on)
        if tls_ports:
            tls = tls or self.authority.server_context(*names, site.address)
        for port in tls_ports:
            self.listen(functools.partial(site.serve_tls, tls), site.address, port, on=on)
        return site

    def start(self, command, *, listens=None, on=None, **options):
        """Starts a program on the internet, and waits until it `listens` at (address, port)."""
        namespace = on or self.internet
        options.setdefault("env", without_proxies())
        process = subprocess.Popen([*self.launcher(namespace), *command], **options)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)

        def is_ready():
            assert process.poll() is None, f"{command} exited with {process.returncode}"
            return namespace.accepts(*listens)

        if listens:
            wait_for(is_ready, f"{command[0]} to listen")
        return process

    def run(self, command, *, on=None, **options):
        """Runs a program on the internet, which must succeed."""
        options.setdefault("env", without_proxies())
        launcher = self.launcher(on or self.internet)
        return subprocess.run([*launcher, *command], check=True, **options)


def without_proxies():
    return {name: v for name, v in os.environ.items() if not name.lower().endswith("_proxy")}
