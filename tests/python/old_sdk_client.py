"""Run by test_main_job.py under the older SDK. Prints what it saw, as JSON."""

import io
import json
import sys
from importlib.metadata import version

from e2b import Sandbox, SandboxQuery

release = tuple(int(part) for part in version("e2b").split(".")[:2])
report = {"generation": "old" if release < (2, 51) else "new"}
report["read from the new SDK's sandbox"] = Sandbox.connect(sys.argv[1]).files.read("greeting")

label = {"made-for": sys.argv[1]}
created = Sandbox.create(metadata=label, envs={"WORD": "hello"})
sandbox = Sandbox.connect(created.sandbox_id)
sandbox.files.write("answer.py", "import os; print(6 * 7, os.environ['WORD'])")
report["ran"] = sandbox.commands.run("python3 answer.py").stdout
sandbox.files.write("stream", io.BytesIO(b"x" * 100), gzip=True)
report["streamed"] = sandbox.files.read("stream")
report["listed"] = len(Sandbox.list(SandboxQuery(metadata=label)).next_items())
report["killed"] = sandbox.kill()
report["running afterwards"] = created.is_running()
print(json.dumps(report))
