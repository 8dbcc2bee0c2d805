"""What a sandbox can reach when its policy allows everything."""

from helpers import create_on, sh
from stand_ins import World


def test_curl_fetches_by_http_and_https():
    with World() as world, world.hutch() as server, create_on(server) as sandbox:
        site = world.site("example.test")
        assert sh(sandbox, "curl -sS http://example.test/a https://example.test/b") == "hellohello"
        assert [request.path for request in site.requests] == ["/a", "/b"]
