"""The text that a web page shows. It is parsed as a browser would, but no script is run and nothing is fetched."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from agents.files.blocks import Block, Cell, Run, collapsed, labelled, line, markdown, one_line, paragraph, table
from agents.files.charsets import decode_declared
from agents.files.equations import mathml_equation
from agents.files.numerals import numeral
from agents.files.results import Content, Options, Unreadable
from agents.files.unread import Unread
from agents.files.web_styles import Looks, attribute

MAX_TAGS = 1_000_000  # more could not be read within the limit on memory
MAX_ICON_PIXELS = 32
MIN_HIDDEN_CHARS = 200  # nearly every page hides a few labels, which nobody needs to be told of

_NOT_TEXT = {"script", "style", "template", "head", "title", "noembed", "noframes", "datalist", "rp", "xml", "-comment"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "dialog", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "main", "nav", "p", "section"),
    *("summary", "ul", "menu"),
}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_EMBEDDED = {"iframe", "frame", "object", "embed", "video", "audio"}

_DECLARED = re.compile(rb"""<(?:meta\s[^>]{0,200}?charset|\?xml\s[^>]{0,50}?encoding)\s*=\s*["']?([\w:.-]+)""", re.I)
# To an HTML parser these stay open, and swallow the rest of the page.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|a)(\s[^<>]*)?/>")


def read_web_page(data: bytes, options: Options) -> Content:
    decoded = decode_declared(data, declared_charset(data), options)
    unread = Unread()
    unread.include(decoded.omissions)
    html = decoded.text
    if options.suffix == ".xhtml":
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
    page = parsed(html)
    blocks = page_blocks(page, unread)
    if not blocks and page.css_first("script"):
        raise Unreadable("only_code")
    title = page.css_first("head > title")
    if title and blocks and not any(block.kind == "heading" and block.level == 1 for block in blocks):
        blocks = paragraph(title.text(), heading=1) + blocks
    return replace(unread.content("text/html", markdown(blocks)), encoding=decoded.encoding)


def declared_charset(data: bytes) -> str:
    found = _DECLARED.search(data)
    label = found[1].decode() if found else ""
    return "" if label.lower().startswith(("utf-16", "unicode")) else label  # or it could not have been found


def parsed(html: str) -> LexborHTMLParser:
    if html.count("<") > MAX_TAGS:
        raise Unreadable("too_complex")
    try:
        return LexborHTMLParser(html)
    except SelectolaxError:  # any text is HTML, so it ran out of memory
        raise Unreadable("too_complex") from None


def page_blocks(page: LexborHTMLParser, unread: Unread) -> list[Block]:
    return _Reader(page, unread).blocks(page.root, Run("")) if page.root else []


class _Reader:
    def __init__(self, page: LexborHTMLParser, unread: Unread) -> None:
        self.unread, self.looks = unread, Looks(page)
        self._labels: dict[int, str] = {}

    def blocks(self, parent: LexborNode, look: Run, depth: int = 0) -> list[Block]:
        """`look` is how the text around is formatted, and `depth` how many lists are around it."""
        blocks: list[Block] = []
        runs: list[Run] = []
        # A stack, since tags that are never closed nest deeper than calls can. None ends a paragraph.
        pending: list[tuple[LexborNode | str | None, Run]] = [(None, look), *_children(parent, look)]
        while pending:
            node, look = pending.pop()
            if node is None:
                blocks += _paragraph(runs)
                runs = []
            elif isinstance(node, str):
                runs.append(look._replace(text=node))
            elif node.is_text_node:
                runs.append(look._replace(text=collapsed(node.text_content or "")))
            elif self._is_left_out(node):
                continue
            elif (text := self._inline(node)) is not None:
                runs.append(look._replace(text=text))
            elif (inner := self._structure(node, self._look(node, look), depth)) is not None:
                blocks += _paragraph(runs) + inner
                runs = []
            elif node.tag in _BLOCKS or node.mem_id in self.looks.stacked:
                pending += [(None, look), *_children(node, self._look(node, look)), (None, look)]
            elif self.looks.is_boxed(node):
                pending += [(" ", look), *_children(node, self._look(node, look)), (" ", look)]
            else:
                pending += _children(node, self._look(node, look))
        return blocks

    def _is_left_out(self, node: LexborNode) -> bool:
        if node.tag in _NOT_TEXT:
            return True
        if node.tag == "noscript":  # mostly a plea to switch scripts on, but some sites have their whole text there
            return _length(node) < MIN_HIDDEN_CHARS
        is_menu = node.tag == "nav" or node.attrs.get("role") == "navigation"
        if is_menu and sum(_length(link) for link in node.css("a, button")) >= 0.8 * _length(node):
            return True
        if node.mem_id not in self.looks.hidden:
            return False
        node.strip_tags(["script", "style"])
        if _length(node) >= MIN_HIDDEN_CHARS:
            self.unread.hidden(one_line(node.text()))
        return True

    def _look(self, node: LexborNode, look: Run) -> Run:
        if node.mem_id in self.looks.struck:
            look = look._replace(is_struck=True)
        if node.mem_id in self.looks.raised:
            look = look._replace(shift="^")
        if node.tag == "sub":
            look = look._replace(shift="_")
        if node.tag == "a":
            look = look._replace(link=attribute(node, "href").strip())
        return look

    def _inline(self, node: LexborNode) -> str | None:
        """What stands for an element whose children are not read as text."""
        match node.tag:
            case "br":
                return "\n"
            case "rt":
                return f"({one_line(node.text())})"
            case "math":
                return mathml_equation(_as_element(node))
            case "img":
                description = node.attributes.get("alt")
                if _is_icon(node):
                    return description or ""
                return self.unread.picture(description or "")
            case "svg" | "canvas":
                words = one_line(" ".join(each.text() for each in node.css("text")))
                is_figure = words or node.tag == "canvas" or _pixels(node) > 4 * MAX_ICON_PIXELS
                return self.unread.drawing(words or attribute(node, "aria-label")) if is_figure else ""
            case "input":
                return _entry(node)
            case "select":
                chosen = node.css("option[selected]") or node.css("option")[:1]
                return f" {', '.join(one_line(each.text()) for each in chosen)} "
            case tag if tag in _EMBEDDED:
                source = (attribute(node, "src") or attribute(node, "data")).partition("?")[0]
                if not source or source.startswith("data:"):
                    source = f"<{tag}>"
                return "" if _is_icon(node) else self.unread.file(source)
        return None

    def _structure(self, node: LexborNode, look: Run, depth: int) -> list[Block] | None:
        match node.tag:
            case "pre":
                for each in node.css("br"):
                    each.replace_with("\n")
                code = node.text().strip("\n").rstrip()
                return [Block(code, "code")] if code else []
            case "table":
                captions = [block for each in self._shown(node, {"caption"}) for block in self.blocks(each, look)]
                return captions + table(list(self._rows(node, look)))
            case "li":
                return labelled(self._labels.get(node.mem_id, "-"), self.blocks(node, look, depth + 1), depth)
            case "ol":
                self._number_items(node)
                return self.blocks(node, look, depth)
            case tag if tag in _HEADINGS:
                first, *rest = self.blocks(node, look, depth) or [Block("")]
                if first.kind != "paragraph":
                    return [first, *rest]
                return paragraph(first.text.removesuffix("¶"), heading=_HEADINGS[tag]) + rest
        return None

    def _shown(self, parent: LexborNode, tags: set[str]) -> list[LexborNode]:
        return [child for child in parent.iter() if child.tag in tags and not self._is_left_out(child)]

    def _rows(self, node: LexborNode, look: Run) -> Iterator[list[Cell]]:
        groups = self._shown(node, {"thead", "tbody", "tfoot"})
        for group in sorted(groups, key=lambda group: group.tag == "tfoot"):
            rows = self._shown(group, {"tr"})
            for index, row in enumerate(rows):
                cells, rows_left = [], len(rows) - index
                for cell in self._shown(row, {"td", "th"}):
                    blocks = self.blocks(cell, self._look(cell, self._look(row, look)))
                    height = min(_number(cell, "rowspan", 1) or rows_left, rows_left)
                    cells.append(Cell(blocks, min(_number(cell, "colspan", 1), 1000), height))
                yield cells

    def _number_items(self, node: LexborNode) -> None:
        items = [child for child in node.iter() if child.tag == "li" and child.mem_id not in self.looks.hidden]
        step = -1 if "reversed" in node.attributes else 1
        number = _number(node, "start", 1 if step > 0 else len(items))
        for item in items:
            number = _number(item, "value", number)
            style = self.looks.numerals.get(item.mem_id) or self.looks.numerals.get(node.mem_id)
            style = style or attribute(item, "type") or attribute(node, "type") or "1"
            self._labels[item.mem_id] = f"{numeral(number, style, repeats_letters=False)}."
            if {item.mem_id, node.mem_id} & self.looks.unnumbered:
                self._labels[item.mem_id] = "-"
            number += step


def _children(node: LexborNode, look: Run) -> list[tuple[LexborNode, Run]]:
    return [(child, look) for child in node.iter(include_text=True)][::-1]


def _paragraph(runs: list[Run]) -> list[Block]:
    if not runs:
        return []
    lines = [one_line(each) for each in line(runs).split("\n")]
    return paragraph(re.sub("\n{3,}", "\n\n", "\n".join(lines)))


def _number(node: LexborNode, name: str, default: int) -> int:
    digits = re.match(r"\s*(-?\d{1,9})", attribute(node, name))
    return int(digits[1]) if digits else default


def _length(node: LexborNode) -> int:
    return len("".join(node.text().split()))


def _pixels(node: LexborNode) -> int:
    """Its longer side, or -1 if the page does not say."""
    return max(_number(node, "width", -1), _number(node, "height", -1))


def _is_icon(node: LexborNode) -> bool:
    """Or a spacer, or the dot by which a mail's sender learns that it was opened."""
    sides = [_number(node, side, -1) for side in ("width", "height")]
    return 0 <= max(sides) <= MAX_ICON_PIXELS or 0 in sides or 1 in sides


def _entry(field: LexborNode) -> str:
    kind = attribute(field, "type").lower()
    if kind in {"checkbox", "radio"}:
        return "☒ " if "checked" in field.attributes else "☐ "
    return "" if kind in {"hidden", "password"} else f" {attribute(field, 'value')} "


def _as_element(node: LexborNode) -> Element:
    element = Element(node.tag or "", {name: text or "" for name, text in node.attributes.items()})
    element.text = node.text(deep=False)
    element.extend([_as_element(child) for child in node.iter() if child.is_element_node])
    return element
