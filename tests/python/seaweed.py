"""SeaweedFS as an S3 store that enforces credentials, on the internet of a `stand_ins.World`."""

import json
import re
import socket
import subprocess
from contextlib import suppress

from server import ROOT
from stand_in_servers import splice
from waiting import wait_for

WEED = ROOT / "build/seaweedfs/bin/weed"
PORT = 8333
BUCKET = "artifacts"
ACCESS_KEY, SECRET_KEY = "test-access-key", "test/secret+key"


class Seaweed:
    """`settings` are hutch's. They lead through a relay, which can be taken down."""

    def __init__(self, world):
        self.world, self._is_down, self._clients = world, False, []
        self._start(world.directory / "seaweed")
        wait_for(lambda: self._request("", "-X", "PUT").returncode == 0, "the bucket to be made")
        for _ in range(2):  # The second waits out the master's 15 seconds of warming up.
            self._request("/first", "-X", "PUT", "--data-binary", "x").check_returncode()
        self._request("/first", "-X", "DELETE").check_returncode()

        address = world.address("s3.test")
        world.listen(self._relay, address, PORT)
        self.settings = {
            "endpoint": f"http://s3.test:{PORT}",
            "bucket": BUCKET,
            "access_key": ACCESS_KEY,
            "secret_key": SECRET_KEY,
        }

    def _start(self, directory):
        directory.mkdir()
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (directory / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")

        # It puts sockets with fixed names in /tmp, so it gets a /tmp of its own.
        script = 'exec 3<"$0"; mount --bind . /tmp; cd /tmp; exec /proc/self/fd/3 server "$@"'
        options = "-dir=/tmp -ip=127.0.0.1 -master.telemetry=false -master.peers=none "
        options += "-master.volumeSizeLimitMB=256 -volume.minFreeSpace=0 -s3 -s3.config=s3.json"
        self.world.start(
            ["sh", "-ec", script, WEED, *options.split()],
            listens=("127.0.0.1", PORT),
            cwd=directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def _relay(self, client):
        self._clients.append(client)
        if not self._is_down:
            with self.world.internet.connect("127.0.0.1", PORT) as store:
                splice(client, store)

    def take_down(self):
        self._is_down = True
        for client in self._clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def bring_up(self):
        self._is_down = False

    def _request(self, path, *options):
        command = ["curl", "-fsS", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]
        command += ["--user", f"{ACCESS_KEY}:{SECRET_KEY}", *options]
        command += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        command += [f"http://127.0.0.1:{PORT}/{BUCKET}{path}"]
        launcher = self.world.internet.launcher
        return subprocess.run([*launcher, *command], capture_output=True, check=False)

    def names(self):
        listing = self._request("")
        listing.check_returncode()
        return re.findall(r"<Key>(.*?[^/])</Key>", listing.stdout.decode())

    def contents(self):
        """The bytes of every object, by its name."""
        return {name: self._request(f"/{name}").stdout for name in self.names()}
