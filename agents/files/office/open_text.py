"""An OpenDocument text as LibreOffice shows it with its tracked changes accepted."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from agents.files.blocks import (
    MAX_TABLE_CELLS,
    Block,
    Cell,
    Run,
    aside,
    collapsed,
    comment,
    line,
    margins,
    markdown,
    one_line,
    paragraph,
    table,
)
from agents.files.equations import mathml_equation
from agents.files.office.archive import Archive
from agents.files.office.open_styles import Counts, Styles
from agents.files.office.symbols import in_font
from agents.files.results import Content, Options, Unreadable
from agents.files.unread import Unread

MEDIA_TYPE = "application/vnd.oasis.opendocument.text"

_NOT_SHOWN = {
    "tracked-changes",
    "forms",
    "number",
    "script",
    "binary-data",
    "desc",
    "event-listeners",
    "annotation-end",
}
_CHARACTERS = {"s": " ", "tab": "\t", "line-break": "\n"}
_SHAPES = {"custom-shape", "g", "rect", "ellipse", "circle", "polygon", "path", "line", "connector", "caption"}
_ROW_GROUPS = {"table-header-rows", "table-rows", "table-row-group"}


def read_open_text(data: bytes, options: Options) -> Content:
    archive = Archive(data)
    if archive.xml("META-INF/manifest.xml").find(".//encryption-data") is not None:
        raise Unreadable("encrypted")
    content, shared = archive.xml("content.xml"), archive.xml("styles.xml")
    body = content.find("body/text")
    if body is None:
        raise Unreadable("damaged")
    unread = Unread()
    blocks = _Reader(archive, Styles(shared, content), unread, _controls(body)).blocks(body)
    pages = _used_pages(shared, content)
    around = _Reader(archive, Styles(shared, shared), unread, {})
    header, footer = (
        margins(kind.title(), [around.blocks(each) for page in pages for each in page if each.tag.startswith(kind)])
        for kind in ("header", "footer")
    )
    return unread.content(MEDIA_TYPE, markdown([*header, *blocks, *footer]))


def _used_pages(shared: Element, content: Element) -> list[Element]:
    """The page styles, which have the headers and footers. A template leaves unused ones behind."""
    pages = shared.findall("master-styles/master-page")
    named = [*content.iterfind("automatic-styles/style"), *shared.iterfind("styles/style")]
    used = {"Standard", *(style.get("master-page-name") for style in named)}
    used |= {page.get("next-style-name") for page in pages if page.get("name") in used}
    return [page for page in pages if page.get("name") in used] or pages[:1]


def _controls(body: Element) -> dict[str | None, str]:
    """What each field of a form shows."""
    shown = {}
    for control in body.iterfind("forms//*[@id]"):
        if control.tag in {"checkbox", "radio"}:
            is_ticked = control.get("current-state") == "checked" or control.get("current-selected") == "true"
            shown[control.get("id")] = f"{'☒' if is_ticked else '☐'} {control.get('label', '')}"
        else:
            chosen = [option.get("label", "") for option in control.iterfind("option[@current-selected='true']")]
            shown[control.get("id")] = ", ".join(chosen) or control.get("current-value") or control.get("label", "")
    return shown


@dataclass
class _List:
    style: str
    counts: Counts = field(default_factory=dict)


class _Reader:
    def __init__(self, archive: Archive, styles: Styles, unread: Unread, controls: dict[str | None, str]) -> None:
        self.archive, self.styles, self.unread, self.controls = archive, styles, unread, controls
        self._outline = _List(styles.outline_name)
        self._lists_by_id: dict[str | None, _List] = {}
        self._lists_by_style: dict[str, _List] = {styles.outline_name: self._outline}
        self._notes: list[Block] = []  # they follow their paragraph, list or table

    def blocks(self, container: Element, in_table: bool = False) -> list[Block]:
        outer_notes, self._notes = self._notes, []
        blocks = []
        for element in container if _is_shown(container) else ():
            blocks += self._block(element, in_table)
            if not in_table:
                blocks += self._notes
                self._notes = []
        self._notes = outer_notes + self._notes
        return blocks

    def _block(self, element: Element, in_table: bool) -> list[Block]:
        match element.tag:
            case "p":
                return self._paragraph(element)
            case "h":
                return self._paragraph(element, self._outline_number(element))
            case "list":
                return self._list(element, self._continued(element), 0)
            case "numbered-paragraph":
                found = self._lists_by_id.setdefault(element.get("list-id"), _List(element.get("style-name", "")))
                return self._item(element, found, int(element.get("level", 1)) - 1)
            case "table":
                return table(list(self._rows(element)))
            case "frame" | "control":
                return self._paragraph(_holding(element))
            case "section" if not _is_shown(element):
                self.unread.hidden("".join(element.itertext()))
            case tag if tag not in _NOT_SHOWN and not tag.endswith("-source"):
                return self.blocks(element, in_table)
        return []

    def _outline_number(self, heading: Element) -> str:
        if heading.get("is-list-header") == "true" or not self.styles.is_in_outline(heading):
            return ""
        start = heading.get("start-value", "1") if heading.get("restart-numbering") == "true" else None
        return self.styles.count(self._outline.style, self._outline.counts, _heading_level(heading) - 1, start)

    def _continued(self, element: Element) -> _List:
        first = element.find(".//*[@style-name]")
        style = element.get("style-name") or ("" if first is None else self.styles.of(first).get("list-style-name", ""))
        earlier = self._lists_by_id.get(element.get("continue-list"))
        if element.get("continue-numbering") == "true":
            earlier = earlier or self._lists_by_style.get(style)
        found = _List(style, earlier.counts if earlier else {})
        self._lists_by_style[style] = self._lists_by_id[element.get("id", "")] = found
        return found

    def _list(self, element: Element, found: _List, depth: int) -> list[Block]:
        found = _List(element.get("style-name", found.style), found.counts)
        return [block for item in element for block in self._item(item, found, depth)]

    def _item(self, item: Element, found: _List, depth: int) -> list[Block]:
        blocks = []
        takes_number = item.tag != "list-header"
        for element in item:
            if element.tag == "list":
                blocks += self._list(element, found, depth + 1)
            elif element.tag in {"p", "h"}:
                label = ""
                if takes_number:
                    style = item.get("style-override", found.style)
                    label = self.styles.count(style, found.counts, depth, item.get("start-value"))
                blocks += self._paragraph(element, label, depth)
            else:
                blocks += self._block(element, in_table=True)
                continue
            takes_number = False
        return blocks

    def _rows(self, element: Element) -> Iterator[list[Cell]]:
        size = 0
        for row in element:
            if row.tag in _ROW_GROUPS:
                yield from self._rows(row)
            elif row.tag == "table-row":
                cells: list[Cell] = []
                repeats = int(row.get("number-rows-repeated", 1))
                for source in row.iterfind("table-cell"):
                    spans = (int(source.get(f"number-{each}-spanned", 1)) for each in ("columns", "rows"))
                    count = int(source.get("number-columns-repeated", 1))
                    size += count * repeats
                    if size > MAX_TABLE_CELLS:
                        raise Unreadable("too_complex")
                    cells += [Cell(self.blocks(source, in_table=True), *spans)] * count
                yield from [cells] * (repeats if cells else 1)

    def _paragraph(self, element: Element, label: str = "", depth: int = 0) -> list[Block]:
        floating: list[Block] = []
        settings = self.styles.of(element)
        if element.find(".//hidden-paragraph[@is-hidden='true']") is not None:
            settings = settings | {"display": "none"}
        text = line(self._runs(element, settings, floating))
        if not text.strip() and label != "-":
            text, label = label, ""  # as in a table's column of running numbers
        heading = _heading_level(element) if element.tag == "h" else int(settings.get("default-outline-level") or 0)
        return paragraph(text, label, depth, heading) + floating

    def _runs(self, parent: Element, settings: dict[str, str], floating: list[Block]) -> Iterator[Run]:
        """Text boxes and charts are added to `floating`."""
        yield self._run(parent.text, settings)
        for element in parent:
            match element.tag:
                case "span":
                    yield from self._runs(element, settings | self.styles.of(element), floating)
                case "a":
                    yield from self._runs(element, settings | {"link": element.get("href", "")}, floating)
                case "note":
                    mark = element.findtext("note-citation") or "*"
                    self._notes += aside(f"[^{mark}]:", self.blocks(_holding(*element.iterfind("note-body"))))
                    yield Run(f"[^{mark}]")
                case "annotation":
                    text = self.blocks(_holding(*element.iterfind("p"), *element.iterfind("list")))
                    is_resolved = element.get("resolved") == "true"
                    self._notes += comment(element.findtext("creator", ""), text, is_resolved=is_resolved)
                case "frame":
                    mark = self._frame(element, floating)
                    if element.get("anchor-type") == "as-char":
                        yield Run(mark)
                    else:
                        floating += paragraph(mark)
                case "control":
                    yield Run(self.controls.get(element.get("control"), ""))
                case "fieldmark" if element.get("type", "").endswith("FORMCHECKBOX"):
                    yield Run("☐" if element.find("param[@value='true']") is None else "☒")
                case "sequence" if not element.text:  # a running number that was saved without its value
                    yield Run(self.unread.character())
                case "ruby-text":
                    yield Run(f"({element.text})")
                case "hidden-text" if element.get("is-hidden") == "true":
                    self.unread.hidden(element.text or "")
                case tag if tag in _CHARACTERS:
                    yield self._run(" ", settings)._replace(text=_CHARACTERS[tag])
                case tag if tag in _SHAPES:
                    floating += self.blocks(element)
                case tag if tag not in _NOT_SHOWN:
                    yield from self._runs(element, settings, floating)
            yield self._run(element.tail, settings)

    def _run(self, text: str | None, settings: dict[str, str]) -> Run:
        if not text:
            return Run("")
        if settings.get("display") == "none":
            self.unread.hidden(text)
            return Run("")
        text = in_font(collapsed(text), settings.get("font", ""), self.unread)
        is_struck = settings.get("text-line-through-style", "none") != "none"
        position = settings.get("text-position", "0")
        shift = "_" if position.startswith(("sub", "-")) else "^"
        return Run(text, is_struck, "" if position.startswith("0") else shift, settings.get("link", ""))

    def _frame(self, frame: Element, floating: list[Block]) -> str:
        """A frame holds one thing, followed by pictures of it for programs that cannot show it."""
        description = frame.findtext("desc") or frame.findtext("title") or ""
        for element in frame:
            match element.tag:
                case "text-box" | "table":
                    floating += self._block(element, in_table=False)
                    return ""
                case "image":
                    return self.unread.picture(description)
                case "object" | "object-ole" | "plugin" | "applet" | "floating-frame":
                    return self._object(element, frame.get("name", ""), floating)
        return ""

    def _object(self, element: Element, name: str, floating: list[Block]) -> str:
        folder = posixpath.normpath(element.get("href", ""))
        inner = element[0] if len(element) else self.archive.xml(f"{folder}/content.xml")
        if inner.tag == "math":
            return mathml_equation(inner)
        if (data := inner.find("body/chart/chart/table")) is None:
            return self.unread.file(name or posixpath.basename(folder))
        for copy in data.iterfind(".//table-cell[g]"):  # it notes the cells that the figures were taken from
            copy[:] = copy.findall("p")
        title = one_line(" ".join("".join(each.itertext()) for each in inner.iterfind("body/chart/chart/title")))
        floating += paragraph(f"[Chart] {title}") + table(list(self._rows(data)))
        return ""


def _is_shown(element: Element) -> bool:
    return element.get("display") not in {"none", "false"} and element.get("is-hidden") != "true"


def _heading_level(heading: Element) -> int:
    return int(heading.get("outline-level") or 1)


def _holding(*elements: Element) -> Element:
    holder = Element("p")
    holder.extend(elements)
    return holder
