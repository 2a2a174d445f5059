"""A result as an SVG chart: its first column against each of the others.

Widths are percentages and heights are pixels, so the chart fits a phone while its text keeps its size. Text takes the
colour of the page. It is built as elements, so no value can become markup.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from xml.etree.ElementTree import Element, SubElement, tostring

from django.utils.translation import gettext as _

from agents.runtime.result_tables import ChartKind, ResultTable
from agents.tables.limits import MAX_BARS, MAX_POINTS, MAX_SERIES
from chatproject.core.text import shortened

# Each has a contrast of at least 3 to 1 on white and on the dark theme's background.
COLOURS = ("#17958a", "#d9730d", "#5b7fe8", "#d6558f", "#8a8f2a", "#9a6bd6")
DASHES = ("none", "7 3", "2 3", "10 3 2 3", "4 4", "12 5")  # for those who cannot tell the colours apart
LINE = 20  # the height of a line of text
PLOT = 220
LEFT, RIGHT = 16.0, 96.0  # the edges of the plot, in percent
DAY = 86_400  # seconds
LARGEST = 1e100
_EPOCH = datetime(1970, 1, 1)
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: Ticks

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5


def chart_problem(kind: ChartKind, table: ResultTable) -> str:
    """Why the result cannot be drawn, in words for the model."""
    series = len(table.columns) - 1
    if not 1 <= series <= MAX_SERIES or set(table.kinds[1:]) != {"number"}:
        return (
            f"Select the x values first, then 1 to {MAX_SERIES} columns of numbers. PIVOT makes a column of each group."
        )
    if kind == "scatter" and table.kinds[0] == "text":
        return "The first column of a scatter chart must hold numbers or dates."
    most = MAX_BARS if kind == "bar" else MAX_POINTS
    if table.row_count > most or table.has_more:
        return f"A {kind} chart takes {most} rows at most. Group or limit them."
    xs = _xs(table)
    if not any(
        _number(value) is not None
        for x, row in zip(xs, table.rows, strict=True)
        if x is not None or kind == "bar"
        for value in row[1:]
    ):
        return "There are no values to draw."
    if kind == "line" and len({row[0] for row in table.rows}) < len(table.rows):
        return "A line chart needs one row for each x value. Group by the first column."
    return ""


def chart_svg(table: ResultTable) -> str:
    """For a result that has no `chart_problem`."""
    words = {
        "bar": _("Bar chart of %(y)s by %(x)s"),
        "line": _("Line chart of %(y)s by %(x)s"),
        "scatter": _("Scatter chart of %(y)s by %(x)s"),
    }
    title = words[table.chart or "bar"] % {"y": ", ".join(table.columns[1:]), "x": table.columns[0]}
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "width": "100%", "direction": "ltr"})
    svg.attrib |= {"font-family": "system-ui, sans-serif", "font-size": "12", "fill": "currentColor"}
    _add(svg, "title", title)
    top = _legend(svg, table)
    height = _bars(svg, table, top) if table.chart == "bar" else _plot(svg, table, top)
    svg.set("height", str(height))
    return tostring(svg, encoding="unicode")


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    element = SubElement(parent, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    element.text = text and _NOT_IN_XML.sub(" ", text)
    return element


def _percent(value: float) -> str:
    return f"{value:.2f}%"


def _number(value: str | None) -> float | None:
    """None for NULL and for infinity, which leave a gap."""
    if value is None or not abs(float(value)) < LARGEST:
        return None
    return float(value)


def _legend(svg: Element, table: ResultTable) -> int:
    for place, name in enumerate(table.columns[1:]):
        y = LINE * place + 10
        dashes = DASHES[place] if table.chart == "line" else "none"
        width = 2 if table.chart == "line" else 10
        _add(svg, "line", x1=0, x2=22, y1=y, y2=y, stroke=COLOURS[place], stroke_width=width, stroke_dasharray=dashes)
        _add(svg, "text", shortened(name, 45), x=28, y=y + 4, font_weight=600)
    return LINE * (len(table.columns) - 1) + 10


def _bars(svg: Element, table: ResultTable, top: int) -> int:
    """They lie on their side under their labels, which leaves room for a long label on a narrow screen."""
    values = [number for row in table.rows for number in map(_number, row[1:]) if number is not None]
    scale = Scale(min(0, *values), max(0, *values), [])
    longest = max(len(value or "") for row in table.rows for value in row[1:])
    room = max(40, 96 - 2.4 * longest)  # the rest is for the figures, even on a phone
    zero, y = scale.share(0) * room, top
    for label, *row in table.rows:
        _add(svg, "text", shortened(label or "–", 45), x=0, y=y + 12)
        y += LINE - 3
        for colour, value in zip(COLOURS, row, strict=False):
            end = scale.share(_number(value) or 0) * room
            _add(
                svg,
                "rect",
                x=_percent(min(zero, end)),
                y=y,
                width=_percent(abs(end - zero)),
                height=13,
                rx=2,
                fill=colour,
            )
            _add(svg, "text", value or "–", x=_percent(max(zero, end)), dx=5, y=y + 11, opacity=0.8)
            y += 15
        y += 6
    return y


def _plot(svg: Element, table: ResultTable, top: int) -> int:
    xs = _xs(table)
    rows = sorted(((x, row) for x, row in zip(xs, table.rows, strict=True) if x is not None), key=lambda pair: pair[0])
    across = _x_scale(table, [x for x, _row in rows])
    up = _round_scale([number for _x, row in rows for number in map(_number, row[1:]) if number is not None])
    for value, label in up.ticks:
        y = round(top + PLOT * (1 - up.share(value)), 1)
        _add(svg, "line", x1=_percent(LEFT), x2=_percent(RIGHT), y1=y, y2=y, stroke="currentColor", opacity=0.15)
        _add(svg, "text", label, x=_percent(LEFT), dx=-6, y=y + 4, text_anchor="end")
    for value, label in across.ticks:
        share = across.share(value)
        x = _percent(LEFT + (RIGHT - LEFT) * share)
        _add(svg, "line", x1=x, x2=x, y1=top + PLOT, y2=top + PLOT + 5, stroke="currentColor", opacity=0.5)
        anchor = "end" if share > 0.95 and len(label) > 4 else "middle"
        _add(svg, "text", label, x=x, y=top + PLOT + LINE, text_anchor=anchor)
    middle = _percent((LEFT + RIGHT) / 2)
    _add(
        svg,
        "text",
        shortened(table.columns[0], 45),
        x=middle,
        y=top + PLOT + 2 * LINE,
        text_anchor="middle",
        font_weight=600,
    )
    # A path cannot be given in percentages, so it is drawn in a square that is stretched over the plot.
    area = {"x": _percent(LEFT), "y": top, "width": _percent(RIGHT - LEFT), "height": PLOT, "overflow": "visible"}
    plot = _add(svg, "svg", None, viewBox="0 0 1000 1000", preserveAspectRatio="none", **area)
    for place in range(len(table.columns) - 1):
        points = []
        for x_value, row in rows:
            number = _number(row[place + 1])
            points.append(
                "" if number is None else f"{1000 * across.share(x_value):.1f} {1000 - 1000 * up.share(number):.1f}"
            )
        _series(plot, points, place, is_line=table.chart == "line")
    return top + PLOT + 2 * LINE + 6


def _series(plot: Element, points: list[str], place: int, is_line: bool) -> None:
    """An empty point breaks the line. A dot is a stroke of no length, which stretching leaves round."""
    pen = {"stroke": COLOURS[place], "fill": "none", "vector_effect": "non-scaling-stroke", "stroke_linejoin": "round"}
    before, after = ["", *points], [*points[1:], ""]
    dots = points
    if is_line:
        path = "".join(f"{'L' if last else 'M'}{point}" for last, point in zip(before, points, strict=False) if point)
        _add(plot, "path", None, d=path, stroke_width=2, stroke_dasharray=DASHES[place], **pen)
        if len(points) > MAX_BARS:  # then only those that no line reaches
            dots = [point for last, point, later in zip(before, points, after, strict=False) if not last and not later]
    _add(
        plot, "path", None, d="".join(f"M{dot}h0" for dot in dots if dot), stroke_width=6, stroke_linecap="round", **pen
    )


def _xs(table: ResultTable) -> Sequence[float | None]:
    if table.kinds[0] == "text":
        return range(len(table.rows))
    read = _number if table.kinds[0] == "number" else _seconds
    return [read(row[0]) for row in table.rows]


def _seconds(value: str | None) -> float | None:
    try:
        return (datetime.fromisoformat(value or "") - _EPOCH).total_seconds()
    except ValueError:  # NULL, infinity, or a year beyond Python's calendar
        return None


def _x_scale(table: ResultTable, xs: list[float]) -> Scale:
    low, high = xs[0], xs[-1]
    if table.kinds[0] == "number":
        return _round_scale(xs, is_short=high >= 10_000)  # a year is not "2k"
    # Labels are long, and a phone has room for three.
    chosen = {low, high}
    middle = min(xs, key=lambda x: abs(x - (low + high) / 2))
    if abs(middle - (low + high) / 2) < (high - low) / 10:
        chosen.add(middle)
    if table.kinds[0] == "text":
        labels = [shortened(row[0] or "–", 12) for row in table.rows]
        if len(labels) * (max(map(len, labels)) + 1) <= 48:
            chosen = set(xs)
        return Scale(low, high, [(x, labels[int(x)]) for x in sorted(chosen)])
    moments = [_EPOCH + timedelta(seconds=x) for x in xs]
    if high - low < 3 * DAY and any(x % DAY for x in xs):
        form, chosen = "%m-%d %H:%M", {low, high}
    elif all(moment.day == 1 for moment in moments):
        form = "%Y-%m"
    else:
        form, chosen = "%Y-%m-%d", {low, high}
        if high - low > 20 * DAY:  # only in the very middle is there room for a third
            chosen.add((low + high) / 2 // DAY * DAY)
    return Scale(low, high, [(x, (_EPOCH + timedelta(seconds=x)).strftime(form)) for x in sorted(chosen)])


def _round_scale(values: list[float], is_short: bool = True) -> Scale:
    """From one round number to another, in at most five steps."""
    low, high = min(values), max(values)
    span = max(high - low, abs(high) * 1e-9) if high > low else abs(high) or 1
    unit = 10.0 ** math.floor(math.log10(max(span, 1e-100) / 4))
    if all(value.is_integer() for value in values):
        unit = max(unit, 1)
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit * 4 >= span)
    marks = [count * step for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
    sizes = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, suffix = next(
        (each for each in sizes if is_short and step >= each[0] / 10 and max(high, -low) >= each[0]), (1, "")
    )
    return Scale(marks[0], marks[-1], [(mark, f"{mark / size:.12g}{suffix if mark else ''}") for mark in marks])
