"""A PowerPoint file, slide by slide: the title, the rest as it is laid out, the notes and the comments."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from xml.etree.ElementTree import Element

from agents.files.blocks import Block, Cell, Run, aside, comment, line, markdown, paragraph, table
from agents.files.equations import office_equation
from agents.files.numerals import numeral
from agents.files.office.archive import Part, children, is_true, main_part, value, words
from agents.files.office.graphics import read_graphic
from agents.files.office.slide_order import Box, Placed, in_reading_order
from agents.files.office.symbols import PRIVATE_CODES, bullet_label, in_font
from agents.files.results import Content, Options, PagedText, Unreadable
from agents.files.unread import Unread, has_words

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.presentationml.presentation"

_TITLES = {"title", "ctrTitle"}
_FOOTERS = {"dt", "ftr"}
_MARGINS = {*_FOOTERS, "sldNum", "sldImg", "hdr"}
# The two halves of a scheme's name, such as "alphaLcParenR".
_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I", "circleNum": "①", "ea1": "一"}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}


def read_slides(data: bytes, options: Options) -> Content:
    presentation = main_part(data, "presentation")
    unread, paged = Unread(), PagedText()
    width, height = (float(value(presentation.xml, "sldSz", side, "inf")) for side in ("cx", "cy"))
    repeated: set[str] = set()  # such as "Confidential", which is given on the first slide that shows it
    authors = {
        author.get("id"): author.get("name", "")
        for kind in ("commentAuthors", "authors")
        for author in presentation.related(kind).xml
    }

    @cache
    def template(name: str) -> Part:
        return Part(presentation.archive, name)

    for number, entry in enumerate(presentation.xml.iterfind("sldIdLst/sldId"), 1):
        part = presentation.linked(entry.get("r:id"))
        if part.xml.tag != "sld":
            raise Unreadable("damaged")
        layout = template(part.related("slideLayout").name)
        master = template(layout.related("slideMaster").name)
        blocks = _Slide(part, unread, layout.xml, master.xml).blocks(Box(0, 0, width, height))
        for text in _template_texts(part.xml, layout.xml, master.xml):
            if text not in repeated:
                repeated.add(text)
                blocks += aside("[On the template]", paragraph(text))
        blocks += aside("[Speaker's notes]", _Slide(part.related("notesSlide"), unread).blocks())
        blocks += _comments(part.related("comments").xml, authors)
        if blocks and not is_true(part.xml.get("show", "1")):
            blocks.insert(blocks[0].kind == "heading", Block("[This slide is hidden in the show]"))
        paged.add(number, markdown(blocks), "slide")
    return unread.content(MEDIA_TYPE, paged.text, paged.pages)


def _template_texts(slide: Element, layout: Element, master: Element) -> Iterator[str]:
    yield from (words(shape) for shape in slide.iter("sp") if _role(shape) in _FOOTERS)
    for above, template in ((slide, layout), (layout, master)):
        if not is_true(above.get("showMasterSp", "1")):
            return
        for shape in template.iter("sp"):
            if not _role(shape) and not is_true(value(shape, "*/cNvPr", "hidden")):
                yield words(shape).replace("‹#›", "")  # the slide's number


def _comments(comments: Element, authors: dict[str | None, str]) -> Iterator[Block]:
    for thread in comments:
        for each in [thread, *thread.iterfind("replyLst/reply")]:
            text = each.findtext("text") or words(each.find("txBody"))
            author = authors.get(each.get("authorId"), "")
            yield from comment(author, paragraph(text), is_resolved=thread.get("status") == "resolved")


def _role(shape: Element) -> str:
    """The kind of placeholder that the shape is, if it is one."""
    placeholder = shape.find("*/nvPr/ph")
    return "" if placeholder is None else placeholder.get("type", "body")


def _overlap(one: Box, other: Box) -> bool:
    across = one.left <= other.left + other.width and other.left <= one.left + one.width
    return across and one.top <= other.top + other.height and other.top <= one.top + one.height


class _Slide:
    def __init__(self, part: Part, unread: Unread, *templates: Element) -> None:
        self.part, self.unread, self.templates = part, unread, templates

    def blocks(self, area: Box | None = None) -> list[Block]:
        shapes = [shape for tree in self.part.xml.iterfind("cSld/spTree") for shape in children(tree)]
        shapes = [shape for shape in shapes if _role(shape) not in _MARGINS]
        blocks = self._arranged(shapes, area)
        if self.part.xml.find("cSld/bg//blip") is not None:  # some programs export each slide as its background
            blocks.append(Block(self.unread.picture()))
        return blocks

    def _arranged(self, shapes: list[Element], area: Box | None = None) -> list[Block]:
        titles, placed, rest, beside = [], [], [], []
        for shape in shapes:
            blocks, box = self._shape(shape), self._box(shape)
            if _role(shape) in _TITLES:
                titles += blocks
            elif box is None or not has_words(markdown(blocks)):  # a picture often lies behind several texts
                rest += blocks
            elif area and not _overlap(box, area):
                beside += aside("[Beside the slide, not in the show]", blocks)
            else:
                placed.append(Placed(box, blocks))
        return titles + in_reading_order(placed) + rest + beside

    def _box(self, shape: Element) -> Box | None:
        for each in [shape, *self._placeholders(shape)]:
            for place in [*each.iterfind("xfrm[off]"), *each.iterfind("*/xfrm[off]")]:
                sizes = [("off", "x"), ("off", "y"), ("ext", "cx"), ("ext", "cy")]
                return Box(*(float(value(place, tag, name, "0")) for tag, name in sizes))
        return None

    def _placeholders(self, shape: Element) -> list[Element]:
        """Those of the layout and the master that the shape takes its place and its bullets from."""
        if not _role(shape) or not self.templates:
            return []
        layout, master = self.templates
        index = value(shape, "*/nvPr/ph", "idx")
        found = [each for each in layout.iter("sp") if _role(each) and value(each, "*/nvPr/ph", "idx") == index]
        return found + [each for each in master.iter("sp") if _role(each) == "body"]

    def _shape(self, shape: Element) -> list[Block]:
        if is_true(value(shape, "*/cNvPr", "hidden")):
            self.unread.hidden(words(shape))
            return []
        description = value(shape, "*/cNvPr", "descr")
        match shape.tag:
            case "grpSp":
                return self._arranged(list(children(shape)))
            case "sp":
                blocks = self._text(shape, self._list_styles(shape), is_title=_role(shape) in _TITLES)
                if shape.find("spPr/blipFill") is not None:
                    blocks.append(Block(self.unread.picture(description)))
                return blocks
            case "pic":
                for kind in ("videoFile", "audioFile"):
                    if name := self.part.file_name(value(shape, f"*/nvPr/{kind}", "r:link")):
                        return [Block(self.unread.file(name))]
                return [Block(self.unread.picture(description))]
            case "graphicFrame":
                return [block for data in shape.iterfind("graphic/graphicData") for block in self._framed(data)]
            case "contentPart":  # handwriting
                return [Block(self.unread.drawing())]
        return []

    def _framed(self, data: Element) -> list[Block]:
        element = next(children(data), Element(""))
        match element.tag:
            case "tbl":
                return table([list(self._cells(row)) for row in element.iterfind("tr")])
            case "chart" | "relIds":
                return read_graphic(element, self.part, self.unread)
            case "oleObj":
                return [Block(self.unread.file(element.get("progId") or self.part.file_name(element.get("r:id"))))]
        return [Block(self.unread.drawing())]

    def _cells(self, row: Element) -> Iterator[Cell]:
        for cell in row.iterfind("tc"):
            if not is_true(cell.get("hMerge")) and not is_true(cell.get("vMerge")):
                yield Cell(self._text(cell, []), int(cell.get("gridSpan", 1)), int(cell.get("rowSpan", 1)))

    def _list_styles(self, shape: Element) -> list[Element]:
        """Where a paragraph's bullet or number can come from, nearest first."""
        styles = shape.findall("txBody/lstStyle")
        if _role(shape) == "body" and self.templates:
            styles += [style for each in self._placeholders(shape) for style in each.iterfind("txBody/lstStyle")]
            styles += self.templates[-1].findall("txStyles/bodyStyle")
        return styles

    def _text(self, shape: Element, list_styles: list[Element], is_title: bool = False) -> list[Block]:
        paragraphs = [(each, line(self._runs(each))) for each in shape.iterfind("txBody/p")]
        if is_title:
            return paragraph("\n".join(text for _, text in paragraphs), heading=1)
        blocks = []
        counts: dict[int, tuple[dict[str, str], int]] = {}  # by depth: a scheme, and how many in a row had it
        for element, text in paragraphs:
            if not text.strip():
                continue
            depth = int(value(element, "pPr", "lvl") or 0)
            inherited = [level for style in list_styles for level in style.iterfind(f"lvl{depth + 1}pPr")]
            properties = [*element.iterfind("pPr"), *inherited]
            bullet = _bullet(properties)
            font = next(filter(None, (value(each, "buFont", "typeface") for each in properties)), "")
            scheme, count = counts.get(depth, ({}, 0))
            count = count if scheme == bullet.attrib else 0
            counts = {above: counts[above] for above in counts if above < depth} | {depth: (bullet.attrib, count + 1)}
            blocks += paragraph(text, _label(bullet, font, count), depth)
        return blocks

    def _runs(self, element: Element) -> Iterator[Run]:
        for child in children(element):
            match child.tag:
                case "br":
                    yield Run("\n")
                case "m":
                    yield Run(office_equation(child))
                case "r" | "fld":
                    text = "".join(self._shown(child))
                    is_struck = value(child, "rPr", "strike", "noStrike") != "noStrike"
                    height = float(value(child, "rPr", "baseline", "0").removesuffix("%"))
                    shift = "^" if height > 0 else "_"
                    link = self.part.target(value(child, "rPr/hlinkClick", "r:id"))
                    yield Run(text, is_struck, shift if height else "", link)

    def _shown(self, run: Element) -> Iterator[str]:
        """A run has one font for its letters and one for its symbols."""
        for is_symbol, alike in groupby(run.findtext("t", ""), lambda character: ord(character) in PRIVATE_CODES):
            font = value(run, "rPr/latin", "typeface")
            if is_symbol:
                font = value(run, "rPr/sym", "typeface", font)
            yield in_font("".join(alike), font, self.unread)


def _bullet(properties: list[Element]) -> Element:
    found = (each for level in properties for each in level if each.tag in {"buNone", "buAutoNum", "buChar", "buBlip"})
    return next(found, Element("buNone"))


def _label(bullet: Element, font: str, earlier: int) -> str:
    if bullet.tag == "buNone":
        return ""
    if bullet.tag != "buAutoNum":
        return bullet_label(bullet.get("char", ""), font)
    scheme = bullet.get("type", "")
    style = next((style for start, style in _NUMERALS.items() if scheme.startswith(start)), "1")
    pattern = next((pattern for end, pattern in _PUNCTUATION.items() if scheme.endswith(end)), "{}")
    return pattern.format(numeral(int(bullet.get("startAt", 1)) + earlier, style))
