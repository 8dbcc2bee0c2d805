"""Waiting for a condition rather than for a fixed time."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

IS_SANITIZED = "ASAN_OPTIONS" in os.environ

# Only a failing test waits this long. Sanitizers make everything several times slower.
PATIENCE_S = 90.0 if IS_SANITIZED else 30.0


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE_S) -> T:
    """Returns the first true value of `condition()`. `what` completes "waiting for ..."."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout:g} s of waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
