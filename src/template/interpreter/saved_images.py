"""Shows each Pillow image that a run saves to a file, since programs written for E2B expect it."""

import functools
import os
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from IPython.display import display


def show_when_saved(module: Any) -> None:
    save = module.Image.save

    @functools.wraps(save)
    def save_and_show(image: object, fp: object, *args: object, **kwargs: object) -> None:
        save(image, fp, *args, **kwargs)
        by_user = sys._getframe(1).f_globals.get("__name__") == "__main__"
        if by_user and isinstance(fp, str | os.PathLike):
            display(image)

    module.Image.save = save_and_show


class PillowWatch(MetaPathFinder):
    """Waits for Pillow to be imported, which most runs never pay for."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "PIL.Image" else None
        if spec:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: object) -> None:
                execute(module)
                show_when_saved(module)

            loader.exec_module = execute_and_patch
        return spec
