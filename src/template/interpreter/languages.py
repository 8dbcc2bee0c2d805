"""The languages: how to start each one's kernel, and how to ask it to run code."""

import importlib.util
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import bash_kernel
from .web import Refusal

HERE = Path(__file__).parent
# With -P, a file such as random.py in the working directory cannot break the kernel's start.
START_PYTHON = (
    f"import sys; sys.path.append({str(HERE.parent)!r}); "
    f"from {__package__}.python_kernel import main; sys.path.remove({str(HERE.parent)!r}); main()"
)


def json_request(code: str, variables: dict[str, str]) -> str:
    return json.dumps({"code": code, "variables": variables}) + "\n"


@dataclass(frozen=True)
class Language:
    name: str
    command: list[str]
    request: Callable[[str, dict[str, str]], str] = json_request
    prelude: str = ""  # Sent before the first request.
    needs: str | None = None  # A Python module.

    def check(self) -> None:
        if self.needs and not importlib.util.find_spec(self.needs):
            raise Refusal(
                400,
                f"running {self.name} needs {self.needs}, which this sandbox lacks: "
                "create the sandbox from the template code-interpreter-v1",
            )


LANGUAGES = [
    Language("python", ["/usr/bin/python3", "-P", "-c", START_PYTHON], needs="IPython"),
    Language("javascript", ["/usr/bin/node", str(HERE / "node_kernel.js")]),
    Language("bash", bash_kernel.COMMAND, bash_kernel.request, bash_kernel.PRELUDE),
]
ALIASES = {"js": "javascript"}


def language_named(name: str) -> Language:
    for language in LANGUAGES:
        if language.name == ALIASES.get(name.lower(), name.lower()):
            return language
    known = ", ".join(language.name for language in LANGUAGES)
    raise Refusal(400, f"the language {name!r} is not supported: use one of {known}")
