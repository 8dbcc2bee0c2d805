"""Reads the data back out of a matplotlib figure, in the shapes of E2B's `chart`."""

import re
from typing import Any

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import StrCategoryFormatter
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

Chart = dict[str, Any]

MAX_POINTS = 300_000
UNIT = re.compile(r"\s\(([^()]+)\)\s*$|\[([^\[\]]+)\]\s*$")  # "Time (s)" or "Time [s]"


def name_of(artist: Any, fallback: str) -> str:
    """matplotlib's own labels start with an underscore."""
    label = str(artist.get_label() or "_")
    return fallback if label.startswith("_") else label


def captions(x: Axis, y: Axis) -> Chart:
    fields: Chart = {}
    for name, axis in (("x", x), ("y", y)):
        label = axis.get_label_text()
        unit = UNIT.search(label)
        fields[f"{name}_label"] = label or None
        fields[f"{name}_unit"] = unit and (unit[1] or unit[2])
    return fields


def is_of_periods(axis: Axis) -> bool:
    """pandas plots a regular time series against the ordinals of its periods."""
    return type(axis.get_major_formatter()).__name__ == "TimeSeries_DateFormatter"


def scale_of(axis: Axis) -> str:
    if isinstance(axis.get_major_locator(), dates.DateLocator) or is_of_periods(axis):
        return "datetime"
    if isinstance(axis.get_major_formatter(), StrCategoryFormatter):
        return "categorical"
    return str(axis.get_scale())


def values_on(axis: Axis, positions: Any) -> list[Any]:
    """Positions as the user gave them: numbers, dates or the names of categories."""
    formatter, scale = axis.get_major_formatter(), scale_of(axis)
    if is_of_periods(axis):
        from pandas import Period

        return [Period(ordinal=int(at), freq=formatter.freq).start_time for at in positions]
    if scale == "datetime":
        return [dates.num2date(at).replace(tzinfo=None) for at in positions]
    if scale == "categorical":
        return list(formatter.format_ticks(positions))
    return list(positions.tolist())


def point_chart(axes: Axes, kind: str, series: list[tuple[str, Any]]) -> Chart | None:
    if not series:
        return None
    if sum(len(points) for _, points in series) > MAX_POINTS:
        raise OverflowError
    chart: Chart = {"type": kind, "elements": [], **captions(axes.xaxis, axes.yaxis)}
    for label, points in series:
        xs, ys = values_on(axes.xaxis, points[:, 0]), values_on(axes.yaxis, points[:, 1])
        chart["elements"].append({"label": label, "points": list(zip(xs, ys, strict=True))})
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        ticks, scale = axis.get_ticklocs(), scale_of(axis)
        chart[f"{name}_scale"] = scale
        chart[f"{name}_ticks"] = values_on(axis, ticks) if scale == "datetime" else ticks
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
    return chart


def line_chart(axes: Axes) -> Chart | None:
    with_errors = {each[0]: each for each in axes.containers if isinstance(each, ErrorbarContainer)}
    # Not rules such as axhline's, nor the empty lines that seaborn adds for its legend.
    lines = [
        line
        for line in axes.get_lines()
        if line.get_transform() == axes.transData and len(line.get_xydata())
    ]
    if not with_errors and any(line.get_label() == "_nolegend_" for line in lines):
        return None  # The strokes of a box plot.
    lines = [line for line in lines if line in with_errors or line.get_label() != "_nolegend_"]
    series = [
        (name_of(with_errors.get(line, line), f"Line {i}"), line.get_xydata())
        for i, line in enumerate(lines)
    ]
    return point_chart(axes, "line", series)


def scatter_chart(axes: Axes) -> Chart | None:
    groups = [each for each in axes.collections if isinstance(each, PathCollection)]
    series = [(name_of(group, f"Group {i}"), group.get_offsets()) for i, group in enumerate(groups)]
    return point_chart(axes, "scatter", series)


def bar_chart(axes: Axes) -> Chart | None:
    groups = [each for each in axes.containers if isinstance(each, BarContainer) and len(each)]
    if not groups:
        return None
    # Whichever way the bars lie, x is the axis of their labels.
    upright = groups[0].orientation != "horizontal"
    base, extent = (axes.xaxis, axes.yaxis) if upright else (axes.yaxis, axes.xaxis)
    ticks = list(zip(base.get_ticklocs(), base.get_ticklabels(), strict=False))
    is_named = scale_of(base) == "categorical" or "Fixed" in type(base.get_major_locator()).__name__

    def label_of(bar: Any) -> str:
        middle = bar.get_center()[0 if upright else 1]
        if is_named and ticks:
            return str(min(ticks, key=lambda tick: abs(tick[0] - middle))[1].get_text())
        if scale_of(base) == "datetime":
            return str(dates.num2date(middle).replace(tzinfo=None).isoformat())
        return f"{round(middle, 10):.10g}"

    # seaborn names its groups only in the legend.
    legend = axes.get_legend()
    names = [text.get_text() for text in legend.get_texts()] if legend else []
    if len(names) != len(groups):
        names = [f"Group {i}" for i in range(len(groups))]
    elements = [
        {"label": label_of(bar), "group": name_of(group, name), "value": value}
        for name, group in zip(names, groups, strict=True)
        for bar, value in zip(group, group.datavalues, strict=True)
    ]
    return {"type": "bar", "elements": elements, **captions(base, extent)}


def pie_chart(axes: Axes) -> Chart | None:
    elements = [
        {
            "label": name_of(each, ""),
            "angle": round(abs(float(each.theta2 - each.theta1)), 4),
            "radius": each.r,
        }
        for each in axes.patches
        if isinstance(each, Wedge)
    ]
    return {"type": "pie", "elements": elements} if elements else None


# A mixed plot is of the first kind that fits, as lines often only annotate the others.
READERS = (pie_chart, bar_chart, scatter_chart, line_chart)


def describe_axes(axes: Axes) -> Chart:
    readers = READERS if axes.name != "3d" else ()
    found = next(filter(None, (read(axes) for read in readers)), None)
    title = axes.get_title() or axes.get_title("left") or axes.get_title("right") or None
    return {"type": "unknown", "elements": [], "title": title} | (found or {})


def describe_figure(figure: Figure) -> Chart | None:
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    title = figure.get_suptitle() or None
    if len(charts) > 1:
        return {"type": "superchart", "title": title, "elements": charts}
    return charts[0] | {"title": charts[0]["title"] or title} if charts else None
