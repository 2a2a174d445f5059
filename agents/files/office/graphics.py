"""Charts and SmartArt, which Word and PowerPoint store alike: the one as a table of its data, the other as a list."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from xml.etree.ElementTree import Element

from agents.files.blocks import Block, aside, one_line, paragraph, text_table
from agents.files.office.archive import Part, is_on, value, words
from agents.files.unread import Unread

_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.')  # in a number format


def read_graphic(element: Element, part: Part, unread: Unread) -> list[Block]:
    """`element` is a `chart` or a `relIds`."""
    if element.tag == "chart":
        chart = part.linked(element.get("r:id"))
        blocks = _chart(chart.xml) or [Block(unread.drawing())]
        return blocks + aside("[On the chart]", paragraph(words(chart.related("chartUserShapes").xml)))
    return aside("[Diagram]", _diagram(part.linked(element.get("r:dm")).xml)) or [Block(unread.drawing())]


def _label(element: Element | None) -> str:
    """It is typed in, or taken from cells."""
    cells = [] if element is None else element.iter("v")
    return one_line(words(element) or " ".join(cell.text or "" for cell in cells))


def _chart(chart: Element) -> list[Block]:
    """The figures that the chart was last drawn from. Series that have the same categories share a table."""
    epoch = datetime(1904, 1, 1) if is_on(chart, "date1904") else datetime(1899, 12, 30)
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = defaultdict(list)
    for number, series in enumerate(chart.iterfind("chart/plotArea/*/ser"), 1):
        name = _label(series.find("tx")) or f"Series {number}"
        data = {child.tag: _points(child, epoch) for child in series}
        for label in series.iterfind("dLbls/dLbl"):
            index, values = int(value(label, "idx") or 0), data.get("val") or data.get("yVal", {})
            # A field in a label stands for the figure or its name, and is stored as "[VALUE]" or the like.
            if index in values and (typed := one_line(" ".join(each.text or "" for each in label.iterfind(".//r/t")))):
                values[index] += f' (labelled "{typed}")'
        categories = tuple((data.get("cat") or data.get("xVal", {})).items())
        for tag, heading in (("val", name), ("yVal", name), ("bubbleSize", f"{name} (size)")):
            if data.get(tag):
                tables[categories].append((heading, data[tag]))
    if not tables:
        return []
    blocks = paragraph(f"[Chart] {_label(chart.find('chart/title'))}")
    if axes := list(filter(None, map(_label, chart.iterfind("chart/plotArea/*/title")))):
        blocks += paragraph(f"Axes: {'; '.join(axes)}")
    for categories, columns in tables.items():
        labels = dict(categories)
        indexes = sorted({index for _, points in columns for index in points})
        rows = [[labels.get(at, str(at + 1)), *(points.get(at, "") for _, points in columns)] for at in indexes]
        blocks += text_table([["", *(heading for heading, _ in columns)], *rows])
    return blocks


def _points(data: Element, epoch: datetime) -> dict[int, str]:
    number_format = data.findtext(".//formatCode", "")
    inner, *outer = data.findall(".//lvl") or [data]
    points = {}
    for point in inner.iter("pt"):
        shown = _shown(point.findtext("v", ""), point.get("formatCode", number_format), epoch)
        points[int(point.get("idx", 0))] = shown
    for level in outer:  # such as the years over quarters, each stored at its first quarter only
        groups = {int(point.get("idx", 0)): point.findtext("v", "") for point in level.iter("pt")}
        group = ""
        for index in sorted(points):
            group = groups.get(index, group)
            points[index] = f"{group} {points[index]}".strip()
    return points


def _shown(text: str, number_format: str, epoch: datetime) -> str:
    if not number_format:
        return text
    codes = _LITERALS.sub("", number_format).lower()
    try:
        number = float(text)
        if re.search("y|d|mmm", codes):
            return str(epoch + timedelta(seconds=round(number * 86400))).removesuffix(" 00:00:00")
        if "h:" in codes or ":s" in codes:
            return str(timedelta(seconds=round(number * 86400)))
    except (ValueError, OverflowError):
        return text
    return f"{number * 100:.13g}%" if "%" in codes else f"{number:.15g}"


def _diagram(model: Element) -> list[Block]:
    points = {point.get("modelId"): point for point in model.iterfind("ptLst/pt")}
    below = defaultdict(list)
    for link in sorted(model.iterfind("cxnLst/cxn"), key=lambda link: int(link.get("srcOrd", 0))):
        if link.get("type", "parOf") == "parOf":
            below[link.get("srcId")].append(link.get("destId"))

    def items(point_id: str | None, depth: int) -> Iterator[Block]:
        for child_id in below.pop(point_id, []):
            yield from paragraph(words(points.pop(child_id, None)), "-", depth)
            yield from items(child_id, depth + 1)

    blocks = list(items(value(model, "ptLst/pt[@type='doc']", "modelId"), 0))
    return blocks + [block for point in points.values() for block in paragraph(words(point), "-")]  # such as on arrows
