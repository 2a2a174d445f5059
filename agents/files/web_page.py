"""The text that a web page shows. It is parsed as a browser would, but no script is run and nothing is fetched."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from agents.files.blocks import Block, Cell, Run, collapsed, labelled, line, markdown, one_line, paragraph, table
from agents.files.charsets import decode_declared
from agents.files.equations import mathml_equation
from agents.files.numerals import numeral
from agents.files.office.symbols import in_font
from agents.files.results import Content, Omission, Options, Unreadable
from agents.files.unread import Unread
from agents.files.web_styles import Looks, attribute

MAX_TAGS = 1_000_000  # more could not be read within the limit on memory
MAX_ICON_PIXELS = 32
MIN_ICON_PIXELS = 10
MAX_PLEA_CHARS = 200
MAX_CODE_CHARS = 30_000  # some 10,000 tokens

_NOT_TEXT = {"script", "style", "template", "head", "title", "noembed", "noframes", "datalist", "rp", "xml", "-comment"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "dialog", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "main", "nav", "p", "section"),
    *("summary", "ul", "menu"),
}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_EMBEDDED = {"iframe", "frame", "object", "embed", "video", "audio"}
_GAP = "\0"  # a space if it is between digits. The parser leaves none in a text

_DECLARED = re.compile(rb"""<(?:meta\s[^>]{0,200}?charset|\?xml\s[^>]{0,50}?encoding)\s*=\s*["']?([\w:.-]+)""", re.I)
_EXPORTED = re.compile(r"""<!-- saved from url|<meta\s+name=["']?generator""", re.I)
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
    if blocks:
        blocks = _title(page, blocks) + blocks
    # In a chat, the question can as well be about the code.
    may_be_code = options.for_chat and "htm" in options.suffix
    if may_be_code and len(html) <= MAX_CODE_CHARS and not _EXPORTED.search(html):
        blocks += [Block("[The code of the same page]"), Block(decoded.text.strip(), "code")]
        omissions = [each for each in unread.omissions if each.kind not in {"hidden_text", "menus"}]
        return Content("text/html", markdown(blocks), omissions=omissions, encoding=decoded.encoding)
    if not blocks and page.css_first("script"):
        raise Unreadable("only_code")
    if may_be_code:
        unread.include([Omission("page_code")])
    return replace(unread.content("text/html", markdown(blocks)), encoding=decoded.encoding)


def _title(page: LexborHTMLParser, blocks: list[Block]) -> list[Block]:
    """The page's title, unless its heading says the same."""
    element = page.css_first("head > title")
    title = one_line(element.text()) if element else ""
    if any(block.kind == "heading" and block.level == 1 and block.text in title for block in blocks):
        return []
    return paragraph(title, heading=1)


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
        pending: list[tuple[LexborNode | str | None, Run]] = [(None, look), *self._children(parent, look)]
        while pending:
            node, look = pending.pop()
            if node is None:
                blocks += _paragraph(runs)
                runs = []
            elif isinstance(node, str):
                runs.append(look._replace(text=node))
            elif node.is_text_node:
                runs.append(look._replace(text=self._text(node)))
            elif self._is_left_out(node):
                continue
            elif (text := self._inline(node)) is not None:
                runs.append(look._replace(text=text))
            elif (inner := self._structure(node, self._look(node, look), depth)) is not None:
                blocks += _paragraph(runs) + inner
                runs = []
            else:
                edge = (self._edge(node), look)
                pending += [edge, *self._children(node, self._look(node, look)), edge]
        return blocks

    def _children(self, node: LexborNode, look: Run) -> list[tuple[LexborNode | str, Run]]:
        """From the last to the first, for the stack."""
        before, after = (self.looks.signs.get((node.mem_id, side), "") for side in ("before", "after"))
        children: list[LexborNode | str] = [before, *node.iter(include_text=True), after]
        return [(child, look) for child in reversed(children) if child]

    def _edge(self, node: LexborNode) -> str | None:
        """What parts an element from its neighbours."""
        if node.tag in _BLOCKS or node.mem_id in self.looks.stacked:
            return None
        if self.looks.is_boxed(node):
            return " "
        return _GAP if node.mem_id in self.looks.spaced else ""

    def _text(self, node: LexborNode) -> str:
        text = collapsed(node.text_content or "")
        if self.looks.fonts and node.parent and (font := self.looks.fonts.get(node.parent.mem_id)):
            return in_font(text.replace("\xa0", " "), font, self.unread)
        return text

    def _is_left_out(self, node: LexborNode) -> bool:
        if node.tag in _NOT_TEXT:
            return True
        if node.tag == "noscript":  # mostly a plea to switch scripts on, but some sites have their whole text there
            return _length(node) < MAX_PLEA_CHARS
        is_menu = node.tag == "nav" or node.attrs.get("role") == "navigation"
        if is_menu and sum(_length(link) for link in node.css("a, button")) >= 0.8 * _length(node):
            self.unread.menu()
            return True
        if node.mem_id not in self.looks.hidden:
            return False
        node.strip_tags(["script", "style"])
        self.unread.hidden(one_line(node.text()))
        return True

    def _look(self, node: LexborNode, look: Run) -> Run:
        if node.mem_id in self.looks.struck:
            look = look._replace(is_struck=True)
        if node.mem_id in self.looks.raised:
            look = look._replace(shift="^")
        if node.mem_id in self.looks.lowered:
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
                label = attribute(node, "aria-label")
                return self.unread.drawing(words or label) if is_figure else label and f" {label} "
            case "input":
                return _entry(node)
            case "select":
                chosen = node.css("option[selected]")
                if not chosen and "multiple" not in node.attributes:
                    chosen = node.css("option")[:1]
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
                code = line(self._verbatim(node, Run(""))).strip("\n").rstrip()
                return [Block(code, "code")] if code else []
            case "blockquote":  # in a mail, this is all that tells an answer from what it answers
                return [_quoted(block) for block in self.blocks(node, look, depth)]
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

    def _verbatim(self, parent: LexborNode, look: Run) -> Iterator[Run]:
        for node in parent.iter(include_text=True):
            if node.is_text_node:
                yield look._replace(text=node.text_content or "")
            elif node.tag == "br":
                yield Run("\n")
            elif not self._is_left_out(node):
                yield from self._verbatim(node, self._look(node, look)._replace(link=""))

    def _shown(self, parent: LexborNode, tags: set[str]) -> list[LexborNode]:
        return [child for child in parent.iter() if child.tag in tags and not self._is_left_out(child)]

    def _rows(self, node: LexborNode, look: Run) -> Iterator[list[Cell]]:
        groups = self._shown(node, {"thead", "tbody", "tfoot"})
        for group in sorted(groups, key=lambda group: group.tag == "tfoot"):
            rows = self._shown(group, {"tr"})
            for index, row in enumerate(rows):
                cells, rows_left = [], len(rows) - index
                for cell in (each for each in row.iter() if each.tag in {"td", "th"}):
                    if not self._is_left_out(cell):
                        blocks = self.blocks(cell, self._look(cell, self._look(row, look))) or self._lone_icon(cell)
                    elif cell.mem_id in self.looks.invisible:
                        blocks = []
                    else:
                        continue
                    height = min(_number(cell, "rowspan", 1) or rows_left, rows_left)
                    cells.append(Cell(blocks, min(_number(cell, "colspan", 1), 1000), height))
                yield cells

    def _lone_icon(self, cell: LexborNode) -> list[Block]:
        """Such as a tick, without which the cell would seem empty. Its file's name is all that tells which."""
        for icon in cell.css("img, svg"):
            if min(_number(icon, side, 0) for side in ("width", "height")) >= MIN_ICON_PIXELS:
                source = attribute(icon, "src")
                return [Block(self.unread.picture("" if source.startswith("data:") else PurePosixPath(source).stem))]
        return []

    def _outer_label(self, node: LexborNode) -> str:
        while node.parent and node.mem_id not in self._labels:
            node = node.parent
        return self._labels.get(node.mem_id, "").removeprefix("-")

    def _number_items(self, node: LexborNode) -> None:
        items = [child for child in node.iter() if child.tag == "li" and child.mem_id not in self.looks.hidden]
        step = -1 if "reversed" in node.attributes else 1
        number = _number(node, "start", 1 if step > 0 else len(items))
        for item in items:
            number = _number(item, "value", number)
            style = self.looks.numerals.get(item.mem_id) or self.looks.numerals.get(node.mem_id)
            style = style or attribute(item, "type") or attribute(node, "type") or "1"
            self._labels[item.mem_id] = f"{numeral(number, style, repeats_letters=False)}."
            if item.mem_id in self.looks.outlined:
                self._labels[item.mem_id] = f"{self._outer_label(node)}{number}."
            elif {item.mem_id, node.mem_id} & self.looks.unnumbered:
                self._labels[item.mem_id] = "-"
            number += step


def _paragraph(runs: list[Run]) -> list[Block]:
    if not runs:
        return []
    lines = [one_line(each) for each in line(_with_gaps(runs)).split("\n")]
    return paragraph(re.sub("\n{3,}", "\n\n", "\n".join(lines)))


def _with_gaps(runs: list[Run]) -> Iterator[Run]:
    last, has_gap = Run(""), False
    for run in runs:
        if run.text == _GAP:
            has_gap = True
        elif run.text:
            if has_gap and last.text[-1:].isdigit() and run.text[0].isdigit() and last.shift == run.shift:
                yield run._replace(text=" ")
            yield run
            last, has_gap = run, False


def _quoted(block: Block) -> Block:
    if block.kind not in {"paragraph", "item"}:
        return block
    return replace(block, text="> " + block.text.replace("\n", "\n> "))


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
