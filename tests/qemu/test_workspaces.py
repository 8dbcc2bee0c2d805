"""An agent's workspace outlives the host's going down."""

import json

from raw import Client

FILES = 30


def test_power_cut_keeps_a_workspace_and_its_artifacts_and_deletes_nothing(machine, hutch):
    api = Client(machine.url).with_key(hutch.key)

    def call(tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        reply = api.post("/mcp", message, headers={"Accept": "application/json"}).expect(200)
        result = json.loads(reply["result"]["content"][0]["text"])
        assert result["success"], result
        assert "warning" not in result, result
        return result

    def versions():
        return api.get("/v1/artifacts", query={"history": "true"}).expect(200)

    call("sandbox_run", code="true")
    (sandbox,) = call("sandbox_list")["sandboxes"]
    try:
        call("sandbox_run", code="echo old > early; echo outside > ~/outside")
        machine.run("sync")
        # These reach the disk only as artifacts.
        call(
            "sandbox_run", code=f"echo early > early; mkdir late; seq {FILES} | split -l 1 - late/"
        )
        stored = versions()
        machine.cut_power()
        machine.boot()
        hutch.start()

        assert len(stored) == FILES + 2
        assert versions() == stored
        assert api.get("/v1/artifacts/content", query={"path": "late/aa"}).body == b"1\n"
        lines = call("sandbox_run", code="cat ~/outside early late/*")["output"].split()
        assert lines == ["outside", "early", *map(str, range(1, FILES + 1))]
        assert call("sandbox_list")["sandboxes"] == [sandbox]
        assert versions() == stored
    finally:
        api.delete(f"/sandboxes/{sandbox['sandboxId']}")
