"""A Word document as it is shown with its tracked changes accepted. Notes and comments follow their paragraph."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from agents.files.blocks import (
    MAX_LABEL_CHARS,
    Block,
    Cell,
    Run,
    aside,
    comment,
    line,
    margins,
    markdown,
    paragraph,
    table,
)
from agents.files.equations import office_equation
from agents.files.inner_files import read_inner
from agents.files.office.archive import Part, children, is_on, is_true, main_part, value, words
from agents.files.office.graphics import read_graphic
from agents.files.office.symbols import in_font
from agents.files.office.word_styles import LEVELS, Numbering, Settings, Styles, word_numeral
from agents.files.results import Content, Options
from agents.files.unread import Unread

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"

_NOT_SHOWN = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "sdtEndPr", "tcPr", "sectPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SHIFTS = {"superscript": "^", "subscript": "_"}
_EXPONENT = re.compile(r"[-−+]?(?:\d{1,3}|[a-z])? ?")
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"?([^"\s\\]+)')
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(\d{2,3})\s.*\\f\s+"([^"]+)"')
_COUNTING_FIELD = re.compile(r"\s*(?:AUTONUM|LISTNUM)", re.IGNORECASE)  # Word stores no result for these
_TYPED_FIELD = re.compile(r"\s*(?:EQ|MACROBUTTON\s+\S+)\s(.*)", re.IGNORECASE)  # shown from its instruction


def read_word(data: bytes, options: Options) -> Content:
    document = _Document(main_part(data, "document"), options)
    _mark_placeholders(document.part.xml)
    body = _Story(document, document.part).blocks(document.part.xml)
    blocks = [*document.margins("header"), *body, *document.margins("footer")]
    return document.unread.content(MEDIA_TYPE, markdown(blocks))


def _mark_placeholders(body: Element) -> None:
    """The grey prompt in a field that nobody filled in, such as "0.00", must not pass for an answer."""
    for control in body.iter("sdt"):
        if is_on(control, "sdtPr/showingPlcHdr") and words(control):
            texts = list(control.iter("t"))
            texts[0].text = f"[placeholder: {texts[0].text or ''}"
            texts[-1].text = f"{texts[-1].text or ''}]"


class _Document:
    """What the body, the notes and the margins share."""

    def __init__(self, part: Part, options: Options) -> None:
        self.part, self.options = part, options
        self.unread = Unread()
        self.styles = Styles(part.related("styles").xml)
        self.numbering = Numbering(part.related("numbering").xml, self.styles)
        self._settings = part.related("settings").xml
        self._sections = [*part.xml.iterfind(".//pPr/sectPr"), *part.xml.iterfind("body/sectPr")]
        self._parts = {kind: part.related(f"{kind}s") for kind in ("footnote", "endnote", "comment")}
        self._notes = {(kind, note.get("id")): note for kind, notes in self._parts.items() for note in notes.xml}
        self._note_counts: Counter[str] = Counter()
        states = part.related("commentsExtended").xml
        self._resolved = {state.get("paraId") for state in states if is_true(state.get("done"))}

    def margins(self, kind: str) -> list[Block]:
        """Word keeps a first page's and an even page's header in the file after they are switched off."""
        is_shown = {
            "first": any(is_on(section, "titlePg") for section in self._sections),
            "even": is_on(self._settings, "evenAndOddHeaders"),
        }
        links = [link for section in self._sections for link in section.iterfind(f"{kind}Reference")]
        ids = dict.fromkeys(link.get("r:id") for link in links if is_shown.get(link.get("type", ""), True))
        return margins(kind.title(), [_Story(self, part).blocks(part.xml) for part in map(self.part.linked, ids)])

    def next_note_mark(self, kind: str) -> str:
        section = self._sections[0] if self._sections else Element("")
        usual_format = "lowerRoman" if kind == "endnote" else "decimal"
        number = int(value(section, f"{kind}Pr/numStart") or 1) + self._note_counts[kind]
        self._note_counts[kind] += 1
        return word_numeral(number, value(section, f"{kind}Pr/numFmt") or usual_format)

    def note(self, kind: str, note_id: str | None, mark: str) -> list[Block]:
        note = self._notes.pop((kind, note_id), Element(""))
        return aside(f"[^{mark}]:", _Story(self, self._parts[kind]).blocks(note))

    def comment(self, comment_id: str | None, about: str) -> list[Block]:
        note = self._notes.pop(("comment", comment_id), Element(""))
        is_resolved = any(each.get("paraId") in self._resolved for each in note.iter("p"))
        return comment(note.get("author", ""), _Story(self, self._parts["comment"]).blocks(note), about, is_resolved)


@dataclass
class _Field:
    """A field is an instruction, and then the result that is shown. Either can hold further fields."""

    form: Element
    instruction: str = ""
    has_result: bool = False


@dataclass
class _Story:
    """Reads one flow of text: the body, a header, a note or a text box."""

    document: _Document
    part: Part
    fields: list[_Field] = field(default_factory=list)
    commented: dict[str | None, str] = field(default_factory=dict)  # the text that each open comment is about
    runs: list[Run] = field(default_factory=list)  # of the paragraph so far
    floating: list[Block] = field(default_factory=list)  # text boxes and charts, which follow their paragraph
    notes: list[Block] = field(default_factory=list)  # these follow it too, or else its table

    def blocks(self, container: Element, in_table: bool = False) -> list[Block]:
        blocks = []
        for element in _within(container, {"p", "tbl", "altChunk", "oMathPara", "commentRangeStart"}):
            match element.tag:
                case "p":
                    blocks += self._paragraph(element)
                case "tbl":
                    blocks += self._table(element)
                case "oMathPara":
                    blocks += paragraph(office_equation(element))
                case "altChunk":  # a web page or a document that a program pasted in, and Word has yet to convert
                    blocks += self._pasted(element.get("r:id"))
                case _:
                    self.commented[element.get("id")] = ""
            if not in_table:
                blocks += self.notes
                self.notes = []
        blocks += paragraph(line(self.runs))
        self.runs = []
        return blocks

    def _pasted(self, link_id: str | None) -> list[Block]:
        data = self.part.archive.unpacked(self.part.target(link_id))
        return read_inner(data, self.part.file_name(link_id), self.document.options, self.document.unread)

    def _paragraph(self, element: Element) -> list[Block]:
        settings = self.document.styles.of_paragraph(element)
        self._read_inline(element, settings)
        blocks, self.floating = self.floating, []
        if _runs_on(element):
            return blocks
        text, self.runs = line(self.runs), []
        self._quote(" ")
        # An instruction that is never closed must not hide the rest of the document.
        self.fields = [each for each in self.fields if each.has_result]
        if not text and ("sectPr" in settings or is_on(element, "pPr/rPr/vanish")):
            return blocks  # it takes no number
        label, depth = self.document.numbering.count(settings)
        outline = int(settings.get("outlineLvl", LEVELS))
        if not text.strip() and label != "-":
            text, label = label, ""  # as in a table's column of running numbers
        return paragraph(text, label, depth, heading=outline + 1 if outline < LEVELS else 0) + blocks

    def _table(self, element: Element) -> list[Block]:
        rows, above = [], dict[int, Cell]()
        for row in _within(element, {"tr"}):
            if row.find("trPr/del") is not None:
                continue
            column = int(value(row, "trPr/gridBefore") or 0)
            cells = [Cell(columns=column)] if column else []
            starts = {}
            for source in _within(row, {"tc"}):
                width = int(value(source, "tcPr/gridSpan") or 1)
                if _continues(source, "vMerge") and column in above:
                    starts[column] = above[column]
                    starts[column].rows += 1
                    self.document.unread.hidden(words(source))
                elif _continues(source, "hMerge") and cells:
                    cells[-1].columns += width
                    self.document.unread.hidden(words(source))
                else:
                    starts[column] = Cell(self.blocks(source, in_table=True), width)
                    cells.append(starts[column])
                column += width
            rows.append(cells)
            above = starts
        return table(rows)

    def _read_inline(self, parent: Element, settings: Settings) -> None:
        for element in children(parent):
            match element.tag:
                case "r":
                    self._read_run(element, self.document.styles.of_run(element, settings))
                case "hyperlink":
                    address = self.part.target(element.get("r:id"))
                    if address and element.get("anchor"):
                        address += f"#{element.get('anchor')}"
                    self._read_inline(element, settings | {"link": address})
                case "fldSimple":
                    self._read_inline(element, settings | {"link": _address(element.get("instr", ""))})
                case "oMath" | "oMathPara":
                    self._add(office_equation(element), {})
                case "commentRangeStart":
                    self.commented[element.get("id")] = ""
                case "subDoc":
                    self._add(self.document.unread.file(self.part.file_name(element.get("r:id"))), {})
                case tag if tag not in _NOT_SHOWN:
                    self._read_inline(element, settings)

    def _read_run(self, run: Element, settings: Settings) -> None:
        unread = self.document.unread
        for element in children(run):
            match element.tag:
                case "t":
                    self._add(in_font(element.text or "", settings.get("font", ""), unread), settings)
                case "sym":
                    character = chr(int(element.get("char", "20"), 16))
                    self._add(in_font(character, element.get("font", ""), unread), settings)
                case "fldChar":
                    self._step_field(element, settings)
                case "instrText" if self.fields:
                    self.fields[-1].instruction += element.text or ""
                case "footnoteReference" | "endnoteReference":
                    kind = element.tag.removesuffix("Reference")
                    has_own_mark = is_true(element.get("customMarkFollows"))
                    mark = run.findtext("t", "*") if has_own_mark else self.document.next_note_mark(kind)
                    self._add(f"[^{mark}]", {})
                    self.notes += self.document.note(kind, element.get("id"), mark)
                    if has_own_mark:
                        return
                case "commentReference":
                    self.notes += self.document.comment(element.get("id"), self.commented.pop(element.get("id"), ""))
                case "ruby":
                    self._add(f"{words(element.find('rubyBase'))}({words(element.find('rt'))})", settings)
                case "drawing" | "pict" | "object" | "contentPart":
                    self._read_placed(element)
                case tag if tag in _CHARACTERS:
                    self._add(_CHARACTERS[tag], settings)

    def _add(self, text: str, settings: Settings) -> None:
        link = settings.get("link", "")
        for each in self.fields:
            if not each.has_result:
                return
            link = _address(each.instruction) or link
        if is_true(settings.get("vanish")):
            self.document.unread.hidden(text)
            return
        is_struck = is_true(settings.get("strike")) or is_true(settings.get("dstrike"))
        self.runs.append(Run(text, is_struck, _shift(text, settings), link))
        self._quote(text)

    def _quote(self, text: str) -> None:
        for comment_id, about in self.commented.items():
            self.commented[comment_id] = (about + text)[:MAX_LABEL_CHARS]

    def _step_field(self, element: Element, settings: Settings) -> None:
        step = element.get("fldCharType")
        if step == "begin":
            self.fields.append(_Field(element))
        elif step == "separate" and self.fields:
            self.fields[-1].has_result = True
        elif self.fields:
            self._add(self._unstored_result(self.fields.pop()), settings)

    def _unstored_result(self, ended: _Field) -> str:
        if (box := ended.form.find("ffData/checkBox")) is not None:
            return "☒" if is_on(box, "default" if box.find("checked") is None else "checked") else "☐"
        if choices := ended.form.findall("ffData/ddList/listEntry"):
            chosen = int(value(ended.form, "ffData/ddList/result") or value(ended.form, "ffData/ddList/default") or 0)
            return choices[chosen].get("val", "") if chosen < len(choices) else ""
        if ended.has_result:
            return ""
        if _COUNTING_FIELD.match(ended.instruction):
            return self.document.unread.character()
        if symbol := _SYMBOL_FIELD.match(ended.instruction):
            return in_font(chr(int(symbol[1])), symbol[2], self.document.unread)
        typed = _TYPED_FIELD.match(ended.instruction)
        return typed[1].strip() if typed else ""

    def _read_placed(self, element: Element) -> None:
        start = len(self.runs)
        self._read_drawing(element, value(element, "*/docPr", "descr"))
        if element.find("anchor") is not None:  # it floats, and can be tied to the middle of a word
            self.floating += paragraph(line(self.runs[start:]))
            del self.runs[start:]

    def _read_drawing(self, element: Element, description: str) -> None:
        unread = self.document.unread
        embedded = [child for child in element if child.tag in {"OLEObject", "objectEmbed", "objectLink", "control"}]
        if embedded:
            name = embedded[0].get("ProgID") or embedded[0].get("name") or self.part.file_name(embedded[0].get("r:id"))
            self._add(unread.file(name), {})
            return
        match element.tag:
            case "txbxContent":
                self.floating += _Story(self.document, self.part).blocks(element)
            case "chart" | "relIds":
                self.floating += read_graphic(element, self.part, unread)
            case "blip":
                self._add(unread.picture(description), {})
            case "imagedata" if element.get("r:id") or element.get("r:href"):
                self._add(unread.picture(description), {})
            case "contentPart" | "model3d":  # the first is handwriting
                self._add(unread.drawing(description), {})
            case "textpath":  # a watermark, or WordArt
                self.floating += paragraph(element.get("string", ""))
            case _:
                for child in children(element):
                    self._read_drawing(child, element.get("alt", description))


def _within(container: Element, tags: set[str]) -> Iterator[Element]:
    """The nearest of these elements, which content controls and tracked insertions can be wrapped around."""
    for child in children(container):
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_SHOWN:
            yield from _within(child, tags)


def _shift(text: str, settings: Settings) -> str:
    """A power can also be moved up by hand, as LibreOffice saves some. Longer text is moved only to line it up."""
    if shift := _SHIFTS.get(settings.get("vertAlign", "")):
        return shift
    half_points = settings.get("position", "")
    if not half_points.removeprefix("-").isdecimal() or abs(int(half_points)) < 5 or not _EXPONENT.fullmatch(text):
        return ""
    return "^" if int(half_points) > 0 else "_"


def _runs_on(element: Element) -> bool:
    """Whether a paragraph is only the start of the next: its end was deleted, or it is a large first letter."""
    for setting in element.iterfind("pPr/*"):
        if setting.tag == "rPr" and any(change.tag in {"del", "moveFrom"} for change in setting):
            return True
        if setting.get("dropCap", "none") != "none":
            return True
    return False


def _continues(cell: Element, merge: str) -> bool:
    found = cell.find(f"tcPr/{merge}")
    return found is not None and found.get("val") != "restart"


def _address(instruction: str) -> str:
    link = _LINK_FIELD.match(instruction)
    return link[1] if link else ""
