"""What the tests of templates share. Also a plugin, hence PYTEST_DONT_REWRITE."""

import uuid

import pytest
from e2b import Sandbox, Template
from helpers import new_key, sdk_options, sh
from images import oci_archive
from stand_ins import World
from waiting import wait_for

OPENED = "10.9.0.1"
DISK_MB = 256


class Maker:
    """A new tenant who builds templates, through the SDK and the command line.

    `context` is where COPY finds its files, and `log` is that of its last build through the SDK.
    """

    def __init__(self, server, hutch, context):
        self.server, self.hutch, self.context = server, hutch, context
        self.name = f"maker-{uuid.uuid4().hex[:12]}"
        key = new_key(server, self.name)["key"]
        self.api, self.env = server.api.with_key(key), server.env(key)
        self.options = sdk_options(server, key)
        self.log = []

    def new(self):
        return Template(file_context_path=self.context)

    def base(self):
        return self.new().from_base_image()

    def write(self, files):
        for name, text in files.items():
            (self.context / name).parent.mkdir(parents=True, exist_ok=True)
            (self.context / name).write_text(text)

    def build(self, template, name="app", **options):
        self.log = []
        options["on_build_logs"] = lambda line: self.log.append(line.message)
        return Template.build(template, name, **options, **self.options)

    def cached(self):
        return [line.removeprefix("CACHED ") for line in self.log if line.startswith("CACHED ")]

    def begin(self, template, name="app"):
        """Starts a build, and returns the path of its status."""
        made = Template.build_in_background(template, name, **self.options)
        return f"/templates/{made.template_id}/builds/{made.build_id}/status"

    def status(self, path, **query):
        return self.api.get(path, query=query).expect(200)

    def wait_for_line(self, path, line):
        wait_for(lambda: line in self.status(path)["logs"], f"{line!r} in the build's log")

    def wait_for_end(self, path):
        wait_for(lambda: self.status(path)["status"] != "building", "the build to end")
        return self.status(path)

    def create(self, name="app", **options):
        return Sandbox.create(name, **options, **self.options)

    def sh(self, command, name="app", **options):
        with self.create(name) as sandbox:
            return sh(sandbox, command, **options)

    def cli(self, *words, **options):
        """Runs `hutch template ...`, and returns its output and its progress."""
        out, err = self.hutch.run("template", *words, env=self.env, **options)
        return out.decode(), err.decode()

    def cli_fails(self, *words, **options):
        """Returns the last line, which has the reason."""
        return self.hutch.fails("template", *words, env=self.env, **options).splitlines()[-1]

    def save(self, archive):
        (self.context / "image.tar").write_bytes(archive)
        return self.context / "image.tar"

    def load(self, image, name="app", *options):
        return self.cli("build", name, "--archive", self.save(oci_archive(image)), *options)[1]

    def load_fails(self, image):
        return self.cli_fails("build", "app", "--archive", self.save(oci_archive(image)))

    def erase(self):
        self.server.operator.delete(f"/v1/tenants/{self.name}").expect(204)


@pytest.fixture(scope="module")
def build_world():
    with World() as world:
        yield world


@pytest.fixture(scope="module")
def build_server(build_world):
    settings = {"network": {"allow_private": [OPENED]}, "defaults": {"disk_mb": DISK_MB}}
    with build_world.hutch(**settings) as server:
        yield server


@pytest.fixture
def maker(build_server, hutch, tmp_path):
    """Afterwards its tenant is erased, which must leave nothing of it."""
    made = Maker(build_server, hutch, tmp_path)
    yield made
    made.erase()
    wait_for_disks(build_server, set())
    assert not list(build_server.state.glob("data/uploads/*"))


def wait_for_disks(server, expected):
    wait_for(lambda: server.disks() == expected and not server.records(), "disks to be removed")
