"""Pulling images, from Debian's docker-registry and from stand-ins for other registries' habits."""

import base64
import http.client
import json
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from e2b import BuildException
from helpers import stored_bytes
from images import OTHER_ARCHITECTURE, Index, digest, for_each_platform, saying
from template_fixtures import OPENED, wait_for_disks

pytest_plugins = ["cli_fixtures", "template_fixtures"]

USERNAME, PASSWORD = "puller", "pass: wörd"
BASIC = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
PLAIN = f"{OPENED}:5000"
SECURE = "registry.test"
CLOSED = "10.9.0.2"


class Registries:
    """Two that share their storage: PLAIN is open to all, and SECURE has TLS and a password."""

    def __init__(self, world):
        self.world, self.storage = world, world.directory / "registry"
        self.start(OPENED, 5000)

        # Only bcrypt will do, which Perl's crypt has from the C library.
        salt = "$2b$04$" + "." * 22
        hashed = subprocess.check_output(["perl", "-e", "print crypt shift, shift", PASSWORD, salt])
        passwords = world.directory / "htpasswd"
        passwords.write_bytes(f"{USERNAME}:".encode() + hashed)
        certificate, key = map(str, world.authority.issue(SECURE))
        auth = {"htpasswd": {"realm": "tests", "path": str(passwords)}}
        self.start(world.address(SECURE), 443, {"certificate": certificate, "key": key}, auth)

    def start(self, address, port, tls=None, auth=None):
        settings = {
            "version": "0.1",
            "log": {"level": "error", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": str(self.storage)}},
            "http": {"addr": f"{address}:{port}", "secret": "x", "tls": tls or {}},
            **({"auth": auth} if auth else {}),
        }
        config = self.world.directory / f"registry-{port}.yml"
        config.write_text(json.dumps(settings))
        self.world.start(["docker-registry", "serve", config], listens=(address, port))

    def send(self, method, url, body=b"", kind="application/octet-stream"):
        connection = http.client.HTTPConnection(PLAIN)
        with self.world.internet.connect(OPENED, 5000) as connection.sock:
            connection.request(method, url, body, {"Content-Type": kind})
            reply = connection.getresponse()
            assert reply.status in (201, 202), reply.read()
            return reply.headers["Location"]

    def push(self, repository, image, tag="latest"):
        for child in image.children:
            self.push(repository, child, digest(child.manifest))
        for blob in image.blobs:
            upload = self.send("POST", f"/v2/{repository}/blobs/uploads/")
            self.send("PUT", f"{upload}&digest={digest(blob)}", blob)
        self.send("PUT", f"/v2/{repository}/manifests/{tag}", image.manifest, image.kind)

    def spoil(self, blob, old, new):
        name = digest(blob).removeprefix("sha256:")
        assert old in blob
        (file,) = self.storage.glob(f"docker/registry/v2/blobs/sha256/*/{name}/data")
        file.write_bytes(blob.replace(old, new))


@pytest.fixture(scope="module")
def registries(build_world):
    made = Registries(build_world)
    made.push("team/app", saying("pulled"), "v1")
    return made


def pages_of(image, repository="app"):
    blobs = {f"/v2/{repository}/blobs/{digest(blob)}": blob for blob in image.blobs}
    return {f"/v2/{repository}/manifests/latest": image.manifest, **blobs}


def pull(maker, reference, *options, **more):
    maker.cli("build", "app", reference, *options, **more)
    return maker.sh("cat /word")


def test_a_registry_with_tls_takes_a_password_which_is_not_kept(maker, registries):
    image, login = f"{SECURE}/team/app:v1", ("--username", USERNAME, "--password-stdin")
    assert pull(maker, image, *login, input=f"{PASSWORD}\n".encode()) == "pulled"
    assert PASSWORD.encode() not in stored_bytes(maker.server) + maker.server.log().encode()

    # That it is in the cache makes no difference.
    assert "give credentials" in maker.cli_fails("build", "app", "--image", image)
    assert "check the username" in maker.cli_fails("build", "app", image, *login, input=b"wrong")


def test_the_sdk_builds_on_an_image_with_credentials(maker, registries):
    template = maker.new().from_image(f"{SECURE}/team/app:v1", USERNAME, PASSWORD)
    maker.write({"note": "copied"})
    maker.build(template.copy("note", ".").run_cmd("cat /word note >both").set_user("other"))
    assert maker.sh("id -un; cat /home/user/both").split() == ["other", "pulledcopied"]


def test_an_opened_private_address_may_have_no_tls(maker, registries):
    assert pull(maker, f"{PLAIN}/team/app:v1") == "pulled"


def test_a_tag_that_has_moved_is_pulled_afresh_and_a_digest_stays(maker, registries):
    for word in "first", "second":
        registries.push("moving", saying(word))
        assert pull(maker, f"{PLAIN}/moving") == word
    assert pull(maker, f"{PLAIN}/moving@{digest(saying('first').manifest)}") == "first"


def test_an_index_gives_the_image_for_this_machine(maker, registries):
    registries.push("many", for_each_platform("native"))
    assert pull(maker, f"{PLAIN}/many") == "native"
    registries.push("foreign", Index(saying("foreign", architecture=OTHER_ARCHITECTURE)))
    assert "no variant for linux/" in maker.cli_fails("build", "app", f"{PLAIN}/foreign")


@pytest.mark.parametrize("part", ["layer", "config"])
def test_a_blob_that_does_not_match_its_digest_fails_the_build(maker, registries, part):
    image = saying(f"{part} intact", Env=[f"STATE={part} intact"])
    registries.push("spoiled", image)
    registries.spoil(image.layers[1] if part == "layer" else image.config, b"intact", b"broken")
    assert "does not match the digest" in maker.cli_fails("build", "app", f"{PLAIN}/spoiled")
    wait_for_disks(maker.server, set())


def test_a_manifest_must_match_the_digest_that_named_it(maker, build_world):
    wanted = digest(saying("wanted").manifest)
    site = build_world.site("swapping.test")
    site.pages = pages_of(saying("other")) | {
        f"/v2/app/manifests/{wanted}": saying("other").manifest
    }
    assert "does not match" in maker.cli_fails("build", "app", f"swapping.test/app@{wanted}")


@pytest.mark.parametrize(
    ("reference", "reason"),
    [
        (f"{PLAIN}/team/app:v2", "has no such image (404)"),
        ("nowhere.test/app", "does not resolve"),
        ("Upper/Case", "is not the name of an image"),
        ("app@sha256:00", "is not the name of an image"),
    ],
)
def test_an_image_that_cannot_be_found_is_explained(maker, registries, reference, reason):
    assert reason in maker.cli_fails("build", "app", "--image", reference)


def test_a_short_name_is_pulled_from_docker_hub_with_a_token(maker, build_world):
    hub, tokens = build_world.site("registry-1.docker.io"), build_world.site("tokens.test")
    challenge = {"WWW-Authenticate": 'Bearer realm="https://tokens.test/token",service="the hub"'}
    unused = []

    def give_token(exchange):
        unused.append(f"token-{len(tokens.requests)}")
        exchange.reply({"token": unused[-1]})

    def guarded(body):
        """Each token works once, as if it had expired by the next request."""

        def page(exchange):
            if unused and exchange.headers["Authorization"] == f"Bearer {unused.pop()}":
                exchange.reply(body)
            else:
                exchange.reply(status=401, headers=challenge)

        return page

    tokens.pages["/token"] = give_token
    hub.pages = {
        path: guarded(body) for path, body in pages_of(saying("hub"), "library/tiny").items()
    }
    (maker.context / "tiny").mkdir()
    assert pull(maker, "tiny", cwd=maker.context) == "hub"
    asked = tokens.requests[0]
    assert asked.headers["Authorization"] is None
    assert parse_qs(urlsplit(asked.path).query) == {
        "scope": ["repository:library/tiny:pull"],
        "service": ["the hub"],
    }

    maker.build(maker.new().from_image("docker.io/library/tiny", USERNAME, PASSWORD))
    assert tokens.requests[-1].headers["Authorization"] == BASIC
    assert BASIC not in [request.headers["Authorization"] for request in hub.requests]


def redirecting(world, name, image, origin):
    """A registry that wants a password, and keeps its blobs at another origin."""

    def page(exchange):
        if exchange.headers["Authorization"] != BASIC:
            exchange.reply(status=401, headers={"WWW-Authenticate": 'Basic realm="x"'})
        elif "/blobs/" in exchange.path:
            exchange.reply(status=307, headers={"Location": f"{origin}{exchange.path}?sig=a%2Fb"})
        else:
            exchange.reply(image.manifest)

    world.site(name).pages = dict.fromkeys(pages_of(image), page)
    return f"{name}/app", USERNAME, PASSWORD


def test_a_redirect_to_another_host_is_followed_without_the_password(maker, build_world):
    image, store = saying("redirected"), build_world.site("store.test")
    store.pages = pages_of(image)
    maker.build(
        maker.new().from_image(*redirecting(build_world, "a.test", image, "https://store.test"))
    )
    assert maker.sh("cat /word") == "redirected"
    assert {request.headers["Authorization"] for request in store.requests} == {None}
    assert all(request.path.endswith("?sig=a%2Fb") for request in store.requests)


def test_a_redirect_may_give_up_tls_only_for_an_opened_address(maker, build_world):
    image = saying("plain")
    public = build_world.site("plain.test")
    opened = build_world.site(address=OPENED, ports=(8080,), tls_ports=())
    public.pages = opened.pages = pages_of(image)

    def build(name, origin):
        maker.build(maker.new().from_image(*redirecting(build_world, name, image, origin)))

    with pytest.raises(BuildException, match="without TLS"):
        build("d.test", "http://plain.test")
    assert public.requests == []
    build("e.test", f"http://{OPENED}:8080")
    assert maker.sh("cat /word") == "plain"


def test_a_private_address_is_refused_however_it_is_reached(maker, build_world):
    inner = build_world.site("inner.test", address=CLOSED)
    asking = build_world.site("asking.test")
    challenge = {"WWW-Authenticate": 'Bearer realm="https://inner.test/token"'}
    asking.pages["/v2/app/manifests/latest"] = lambda x: x.reply(status=401, headers=challenge)
    for source in (
        [f"{CLOSED}/app"],
        ["inner.test/app"],
        ["asking.test/app"],
        redirecting(build_world, "b.test", saying(""), f"http://{CLOSED}"),
        redirecting(build_world, "c.test", saying(""), "https://inner.test"),
    ):
        with pytest.raises(BuildException, match="allow_private"):
            maker.build(maker.new().from_image(*source))
    assert inner.connections == 0


def test_tls_is_never_dropped_for_a_public_address_or_a_bad_certificate(maker, build_world):
    public = build_world.site("plain.test", ports=(80, 5000), tls_ports=())
    wrong = build_world.authority.server_context("another.test")
    private = build_world.site("misnamed.test", address=OPENED, tls=wrong)
    public.pages = private.pages = pages_of(saying(""))
    assert "reaching plain.test:443" in maker.cli_fails("build", "app", "plain.test/app")
    assert "reaching plain.test:5000" in maker.cli_fails("build", "app", "plain.test:5000/app")
    assert "certificate" in maker.cli_fails("build", "app", "misnamed.test/app")
    assert not [x for x in public.requests + private.requests if x.path.startswith("/v2/")]


def test_a_registry_that_misbehaves_fails_the_build_with_the_reason(maker, build_world):
    image, site = saying(""), build_world.site("odd.test")
    manifest, _, layer, _ = pages_of(image)

    def hang_up(exchange):
        exchange.reply(image.layers[0][:9999], headers={"Content-Length": len(image.layers[0])})
        exchange.close_connection = True

    insecure = {"WWW-Authenticate": 'Bearer realm="http://odd.test/token"'}
    for path, page, reason in [
        (manifest, b"<html>", "does not answer as a registry does"),
        (manifest, b'{"schemaVersion": 1}', "not of a kind that is supported"),
        (manifest, lambda x: x.reply(status=429), "(429)"),
        (manifest, lambda x: x.reply(status=302, headers={"Location": x.path}), "redirects more"),
        (manifest, lambda x: x.reply(status=401, headers=insecure), "not over HTTPS"),
        (layer, image.layers[0] + b"more", "more than it should"),
        (layer, hang_up, "reading from odd.test"),
    ]:
        site.pages = pages_of(image) | {path: page}
        assert reason in maker.cli_fails("build", "app", "odd.test/app")
    wait_for_disks(maker.server, set())
