"""Making OCI images, and archives of them."""

import functools
import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

ARCHITECTURE, OTHER_ARCHITECTURE = (
    ("arm64", "amd64") if platform.machine() == "aarch64" else ("amd64", "arm64")
)
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
BUSYBOX = Path("/bin/busybox")


def entry(name, data=b"", **attributes):
    info = tarfile.TarInfo(name)
    data = data.encode() if isinstance(data, str) else data
    for key, value in {"size": len(data), **attributes}.items():
        setattr(info, key, value)
    return info, data


def folder(name, mode=0o755, **attributes):
    return entry(name, type=tarfile.DIRTYPE, mode=mode, **attributes)


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name, target):
    return entry(name, type=tarfile.LNKTYPE, linkname=target)


def tar(*entries, form=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def gzipped(data):
    return gzip.compress(data, 1, mtime=0)


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


@functools.cache
def busybox():
    """A layer like Alpine's: no bash, no `user`, and a profile that sets PATH."""
    applets = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    profile = 'export PATH=/usr/bin:/bin\nfor f in /etc/profile.d/*.sh; do . "$f"; done\n'
    return gzipped(
        tar(
            entry("bin/busybox", BUSYBOX.read_bytes(), mode=0o755),
            *(symlink(f"bin/{name}", "/bin/busybox") for name in applets if name != "busybox"),
            entry("etc/passwd", "root:x:0:0:root:/root:/bin/sh\n"),
            entry("etc/group", "root:x:0:\n"),
            entry("etc/profile", profile),
        )
    )


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def descriptor(kind, data, **more):
    return {"mediaType": kind, "digest": digest(data), "size": len(data), **more}


def encode(document):
    return json.dumps(document).encode()


class Image:
    """Other keyword arguments, such as Env, are its settings."""

    kind = MANIFEST

    def __init__(self, *layers, architecture=ARCHITECTURE, os="linux", **settings):
        self.layers, self.children = layers, []
        self.platform = {"os": os, "architecture": architecture}
        self.config = encode({**self.platform, "config": settings})
        self.blobs = [self.config, *layers]
        self.manifest = encode(
            {
                "schemaVersion": 2,
                "mediaType": MANIFEST,
                "config": descriptor("application/vnd.oci.image.config.v1+json", self.config),
                "layers": [descriptor("application/vnd.oci.image.layer.v1.tar", x) for x in layers],
            }
        )


class Index:
    kind = INDEX

    def __init__(self, *children):
        self.children, self.blobs, self.platform = children, [], None
        listed = [descriptor(x.kind, x.manifest, platform=x.platform) for x in children]
        self.manifest = encode({"schemaVersion": 2, "mediaType": INDEX, "manifests": listed})


def saying(word, **options):
    """A usable image that can be told from others by its file /word."""
    return Image(busybox(), tar(entry("word", word)), **options)


def for_each_platform(word):
    attestation = Image(b"{}", os="unknown", architecture="unknown")
    return Index(attestation, saying("foreign", architecture=OTHER_ARCHITECTURE), saying(word))


def blob_name(data):
    return "blobs/" + digest(data).replace(":", "/")


def oci_entries(*images):
    def blobs(item):
        yield from [item.manifest, *item.blobs]
        for child in item.children:
            yield from blobs(child)

    unique = dict.fromkeys(blob for image in images for blob in blobs(image))
    return [
        *(entry(blob_name(blob), blob) for blob in unique),
        entry("index.json", Index(*images).manifest),
        entry("oci-layout", '{"imageLayoutVersion": "1.0.0"}'),
    ]


def oci_archive(*images):
    return tar(*oci_entries(*images))


def docker_archive(image):
    """As Docker before version 25 saves one: a layer that comes again is a link to the first."""
    names = [f"{number}/layer.tar" for number in range(len(image.layers))]
    entries = []
    for name, layer in zip(names, image.layers, strict=True):
        first = names[image.layers.index(layer)]
        entries.append(entry(name, layer) if name == first else symlink(name, f"../{first}"))
    listing = encode([{"Config": "config.json", "Layers": names}])
    return tar(
        *reversed(entries), entry("config.json", image.config), entry("manifest.json", listing)
    )
