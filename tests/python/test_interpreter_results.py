"""The forms that a Python value takes: rich text, images, tables and charts."""

import base64

import pytest
from e2b_code_interpreter.charts import ChartType, ScaleType
from interpreter_fixtures import run

pytest_plugins = ["interpreter_fixtures"]


def is_png(text):
    return base64.b64decode(text).startswith(b"\x89PNG")


def chart_of(notebook, code):
    (result,) = run(notebook, f"import matplotlib.pyplot as plt\n{code}\nplt.show()").results
    assert is_png(result.png)
    return result.chart


def test_the_heavy_libraries_load_only_when_asked(notebook):
    fresh = notebook.create_code_context()
    code = "import sys; sorted({'matplotlib', 'numpy', 'pandas'} & set(sys.modules))"
    assert run(notebook, code, context=fresh).text == "[]"
    notebook.remove_code_context(fresh)


def test_displays_come_in_order_and_before_the_main_result(notebook):
    code = """
        from IPython.display import HTML, JSON, SVG, Latex, Markdown
        display(HTML("<b>h</b>"), Markdown("*m*"), SVG("<svg/>"), Latex("$l$"), JSON({"j": 1}))
        display({"text/csv": "a,b"}, raw=True)
        {"n": float("nan"), 2: (3,)}
    """
    results = run(notebook, code).results
    html, markdown, svg, latex, json, other, main = results
    assert [html.html, markdown.markdown, svg.svg] == ["<b>h</b>", "*m*", "<svg/>"]
    assert [latex.latex, json.json, other.extra] == ["$l$", {"j": 1}, {"text/csv": "a,b"}]
    assert main.json == {"n": None, "2": [3]}
    assert [result.is_main_result for result in results] == [False] * 6 + [True]


def test_a_circular_value_has_only_its_text(notebook):
    (result,) = run(notebook, "ring = []; ring.append(ring); ring").results
    assert (result.text, result.json) == ("[[...]]", None)


def test_an_image_is_a_png(notebook):
    code = "from PIL import Image; image = Image.new('RGBA', (4, 4)); image.show(); image"
    assert [is_png(result.png) for result in run(notebook, code).results] == [True, True]


def test_a_dataframe_has_its_data_by_column(notebook):
    code = """
        import pandas as pd
        pd.DataFrame({"n": [1, 2], "x": [0.5, None], "at": pd.to_datetime(["2024-01-02", None])})
    """
    (result,) = run(notebook, code).results
    assert result.data == {"n": [1, 2], "x": [0.5, None], "at": ["2024-01-02T00:00:00", None]}
    assert "<table" in result.html
    (huge,) = run(notebook, "pd.DataFrame({'n': range(1_000_001)})").results
    assert huge.data is None and "1000001 rows" in huge.text


def test_a_line_chart_has_its_points_and_axes(notebook):
    chart = chart_of(
        notebook,
        "plt.plot([1, 2], [10, 100], label='up'); plt.plot([1, 2], [5, 1]); plt.axhline(3)\n"
        "plt.title('T'); plt.xlabel('Time (s)'); plt.ylabel('Mass [kg]'); plt.yscale('log')\n"
        "plt.xticks([1, 2], ['one', 'two'])",
    )
    assert (chart.type, chart.title, chart.x_label) == (ChartType.LINE, "T", "Time (s)")
    assert (chart.x_unit, chart.y_unit) == ("s", "kg")
    assert (chart.x_scale, chart.y_scale) == (ScaleType.LINEAR, ScaleType.LOG)
    assert (chart.x_ticks, chart.x_tick_labels) == ([1, 2], ["one", "two"])
    assert [(line.label, line.points) for line in chart.elements] == [
        ("up", [(1, 10), (2, 100)]),
        ("Line 1", [(1, 5), (2, 1)]),
    ]


def test_dates_and_categories_are_given_as_text(notebook):
    days = "import pandas as pd; days = pd.date_range('2024-03-01', periods=3)\n"
    chart = chart_of(notebook, days + "plt.plot(days, ['low', 'high', 'low'])")
    assert (chart.x_scale, chart.y_scale) == (ScaleType.DATETIME, ScaleType.CATEGORICAL)
    assert chart.elements[0].points[1] == ("2024-03-02T00:00:00", "high")
    chart = chart_of(notebook, "pd.Series([4, 5, 6], days).plot()")
    assert chart.elements[0].points[1] == ("2024-03-02T00:00:00", 5)


@pytest.mark.parametrize(
    "code",
    [
        "plt.bar(['a', 'b'], [3, 4], label='g'); plt.xlabel('kind')",
        "plt.barh(['a', 'b'], [3, 4], label='g'); plt.ylabel('kind')",
        "import pandas as pd; pd.DataFrame({'g': [3, 4]}, ['a', 'b']).plot.bar(xlabel='kind')",
    ],
)
def test_a_bar_chart_has_its_labels_and_values(notebook, code):
    chart = chart_of(notebook, code)
    assert (chart.type, chart.x_label) == (ChartType.BAR, "kind")
    bars = [(bar.group, bar.label, bar.value) for bar in chart.elements]
    assert bars == [("g", "a", 3), ("g", "b", 4)]


def test_subplots_make_a_superchart(notebook):
    chart = chart_of(
        notebook,
        "figure, (a, b, c) = plt.subplots(1, 3); figure.suptitle('All')\n"
        "figure.colorbar(a.scatter([1, 2], [3, 4], c=[0, 1], label='dots'))\n"
        "b.pie([1, 3], labels=['few', 'many']); c.boxplot([1, 2, 3])",
    )
    scatter, pie, other = chart.elements
    assert (chart.type, chart.title) == (ChartType.SUPERCHART, "All")
    assert (scatter.type, pie.type, other.type) == ("scatter", "pie", "unknown")
    assert [(dots.label, dots.points) for dots in scatter.elements] == [("dots", [(1, 3), (2, 4)])]
    slices = [(piece.label, round(piece.angle), piece.radius) for piece in pie.elements]
    assert slices == [("few", 90, 1), ("many", 270, 1)]


def test_a_seaborn_plot_is_shown_once_without_being_asked(notebook):
    code = """
        %matplotlib inline
        import seaborn
        seaborn.barplot(x=["a", "a", "b"], y=[1, 3, 5]);
    """
    (result,) = run(notebook, code).results
    assert [(bar.label, bar.value) for bar in result.chart.elements] == [("a", 2), ("b", 5)]
    assert run(notebook, "pass").results == []


def test_grouped_bars_take_their_names_from_the_legend(notebook):
    code = "import seaborn; seaborn.barplot(x=list('aabb'), y=[1, 2, 3, 4], hue=list('mfmf'))"
    chart = chart_of(notebook, f"{code}; plt.title('Heights', loc='left')")
    assert [bar.group for bar in chart.elements] == ["m", "m", "f", "f"]
    assert chart.title == "Heights"


def test_an_array_of_dates_is_given_as_text(notebook):
    code = "import pandas; {'days': pandas.date_range('2020', periods=1).values}"
    assert run(notebook, code).results[0].json == {"days": ["2020-01-01T00:00:00"]}


def test_an_image_saved_to_a_file_is_shown_and_one_saved_to_memory_is_not(notebook):
    make = "import io; from PIL import Image; image = Image.new('RGB', (2, 2))"
    (shown,) = run(notebook, f"{make}; image.save('/tmp/saved.png')").results
    assert is_png(shown.png) and is_png(
        base64.b64encode(notebook.files.read("/tmp/saved.png", "bytes"))
    )
    assert run(notebook, f"{make}; image.save(io.BytesIO(), 'png')").results == []


def test_a_pie_that_starts_at_an_angle_has_round_angles(notebook):
    chart = chart_of(notebook, "plt.pie([90, 10], startangle=90)")
    assert [wedge.angle for wedge in chart.elements] == [324, 36]
