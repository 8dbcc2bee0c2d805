"""A domain with wildcard certificates from an authority that the tests make, and clients of it."""

import os
import ssl
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from private_network import resolving_there
from raw import Client
from server import ROOT
from waiting import PATIENCE_S

DOMAIN = "sandboxes.test"


def issue(directory, name, issuer=None, extensions=()):
    """Makes a certificate and a key, in a directory that only root can enter."""
    made = SimpleNamespace(certificate=directory / f"{name}.crt", key=directory / f"{name}.key")
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", f"/CN={name}", "-out", made.certificate, "-keyout", made.key]
    command += ["-CA", issuer.certificate, "-CAkey", issuer.key] if issuer else []
    command += [word for extension in extensions for word in ("-addext", extension)]
    subprocess.run(command, check=True, capture_output=True)
    return made


def make_chains(directory):
    """A root, and two chains that lead to it through an intermediate, as real ones do."""
    signs = ["keyUsage=critical,keyCertSign"]
    serves = [f"subjectAltName=DNS:*.{DOMAIN}", "basicConstraints=CA:FALSE"]
    root = issue(directory, "root", None, signs)
    intermediate = issue(directory, "intermediate", root, signs)
    chains = {name: issue(directory, name, intermediate, serves) for name in ("first", "second")}
    for chain in chains.values():
        with chain.certificate.open("a") as file:
            file.write(intermediate.certificate.read_text())
    return SimpleNamespace(root=root.certificate, **chains)


@dataclass(frozen=True)
class SecureClient(Client):
    """It checks the certificate against the name in its Host header."""

    authority: Path | None = None

    def socket(self):
        context = ssl.create_default_context(cafile=self.authority)
        return context.wrap_socket(super().socket(), server_hostname=self.headers["Host"])


PYTHON_CLIENT = """
from urllib.request import urlopen
from e2b import Sandbox
with Sandbox.create() as box:
    box.files.write("note", "kept")
    print(box.commands.run("cat note").stdout)
    print(urlopen(box.download_url("note")).read().decode())
    box.commands.run("python3 -m http.server 8000", background=True)
    box.commands.run("until : </dev/tcp/127.0.0.1/8000; do sleep 0.05; done")
    print(urlopen(f"https://{box.get_host(8000)}/note").read().decode())
"""
JAVASCRIPT_CLIENT = """
import { Sandbox } from "e2b";
const box = await Sandbox.create();
await box.files.write("note", "kept");
console.log((await box.commands.run("cat note")).stdout);
console.log(await (await fetch(await box.downloadUrl("note"))).text());
await (await box.commands.run("python3 -m http.server 8000", { background: true })).disconnect();
await box.commands.run("until : </dev/tcp/127.0.0.1/8000; do sleep 0.05; done");
console.log(await (await fetch(`https://${box.getHost(8000)}/note`)).text());
await box.kill();
"""
SDK_CLIENTS = {
    "Python": [sys.executable, "-c", PYTHON_CLIENT],
    "JavaScript": ["node", "--input-type=module", "-e", JAVASCRIPT_CLIENT],
}


def run_sdk_client(client, key, authority, directory):
    """In a private network, with only the domain and the key."""
    trust = dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(authority))
    result = subprocess.run(
        resolving_there(directory) + client,
        env={"E2B_DOMAIN": DOMAIN, "E2B_API_KEY": key, "PATH": os.environ["PATH"], **trust},
        cwd=ROOT / "tests/js",
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_S,
    )
    assert (result.returncode, result.stdout) == (0, "kept\n" * 3), result.stderr
