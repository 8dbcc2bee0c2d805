"""Turns Python values into the fields of a `result` event."""

import base64
import datetime
import math
import sys
from contextlib import suppress
from typing import Any

from IPython.core.formatters import DisplayFormatter

# Beyond this, a value's structured form is left out: it could cost more memory than the value.
MAX_VALUES = 1_000_000

JSON, DATA, CHART = "application/json", "application/x-hutch-data", "application/x-hutch-chart"
FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/javascript": "javascript",
    JSON: "json",
    DATA: "data",
    CHART: "chart",
}


def is_a(value: object, module: str, name: str) -> bool:
    """isinstance, without importing a module that the user has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def plain(value: Any, limit: float = math.inf) -> Any:
    """A copy that strict JSON can hold. Raises OverflowError if it has over `limit` values."""

    def copy(item: Any) -> Any:
        nonlocal limit
        if (limit := limit - 1) < 0:
            raise OverflowError
        if item is None or isinstance(item, str | int):
            return item
        if isinstance(item, float):
            return item if math.isfinite(item) else None
        if isinstance(item, dict):
            return {str(key): copy(each) for key, each in item.items()}
        if isinstance(item, list | tuple | set | frozenset):
            return [copy(each) for each in item]
        if isinstance(item, bytes):
            return base64.b64encode(item).decode()
        if is_a(item, "numpy", "datetime64"):
            return str(item)
        if is_a(item, "numpy", "ndarray") and item.size > limit:
            raise OverflowError
        if is_a(item, "numpy", "ndarray") and item.dtype.kind == "M":
            item = item.astype("datetime64[us]")  # Finer ones would be listed as integers.
        if is_a(item, "numpy", "ndarray") or is_a(item, "numpy", "generic"):
            return copy(item.tolist())
        if type(item).__name__ in ("NAType", "NaTType"):
            return None
        return item.isoformat() if isinstance(item, datetime.date | datetime.time) else str(item)

    return copy(value)


def structured(value: Any) -> dict[str, Any]:
    """The forms that E2B's clients know and IPython does not make."""
    if isinstance(value, dict | list):
        return {JSON: value}
    if is_a(value, "pandas", "DataFrame") and value.size <= MAX_VALUES:
        return {DATA: {name: column.tolist() for name, column in value.items()}}
    if is_a(value, "matplotlib.figure", "Figure"):
        from .charts import describe_figure

        return {CHART: describe_figure(value)}
    return {}


class Formatter(DisplayFormatter):
    def format(self, obj: object, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        forms, metadata = super().format(obj, *args, **kwargs)
        if forms:
            # A value that is circular, huge or odd is still worth its other forms.
            with suppress(Exception):
                forms = plain(structured(obj), MAX_VALUES) | forms
        return forms, metadata


def unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def result_event(forms: dict[str, Any], *, is_main: bool) -> dict[str, Any]:
    event: dict[str, Any] = {"type": "result", "is_main_result": is_main}
    for kind, form in plain(forms).items():
        if kind in FIELDS:
            event[FIELDS[kind]] = form
        else:
            event.setdefault("extra", {})[kind] = form
    if isinstance(event.get("text"), str):
        event["text"] = unquote(event["text"])
    return event
