"""What the tests of MCP's transports share: its messages, and a command that shows if it lives."""

from waiting import wait_for

MODERN = "2026-07-28"
LEGACY = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
META = "io.modelcontextprotocol/"
CLIENT = {"name": "test", "version": "1"}


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}


def initialize(version=LEGACY[0]):
    return request(0, "initialize", protocolVersion=version, capabilities={}, clientInfo=CLIENT)


def tool_call(id, tool, **arguments):
    return request(id, "tools/call", name=tool, arguments=arguments)


def run(id, code):
    return tool_call(id, "sandbox_run", code=code)


def with_meta(message, meta):
    params = message["params"]
    return message | {"params": params | {"_meta": params.get("_meta", {}) | meta}}


def modern(message, version=MODERN):
    return with_meta(message, {f"{META}protocolVersion": version, f"{META}clientCapabilities": {}})


class Lingerer:
    """A command that runs until it is released or killed. A child of its shell holds a lock."""

    def __init__(self, agent, name="a"):
        self.agent, self.lock = agent, f"/tmp/lock-{name}"
        waiting = f"until test -e {self.lock}.go; do sleep 0.05; done"
        self.code = f"flock {self.lock} sh -c '{waiting}'; echo released {name}"

    def is_running(self):
        return self.agent.sh(f"flock -n {self.lock} echo free || echo held") == "held"

    def wait_until_running(self):
        wait_for(self.is_running, "the command to start")

    def wait_until_killed(self):
        wait_for(lambda: not self.is_running(), "the command to be killed")

    def release(self):
        self.agent.sh(f"touch {self.lock}.go")
