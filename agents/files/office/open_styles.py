"""What an OpenDocument text leaves to its styles: how words look, and the numbers of headings and lists."""

import re
from xml.etree.ElementTree import Element

from agents.files.numerals import numeral
from agents.files.office.symbols import bullet_label

Counts = dict[int, int]  # a list's last number at each depth


class Styles:
    def __init__(self, shared: Element, part: Element) -> None:
        """`shared` is styles.xml. It and content.xml each have automatic styles, under the same names."""
        styles = [*shared.iterfind("styles/*"), *part.iterfind("automatic-styles/*")]
        self._styles = {(each.get("family"), each.get("name")): each for each in styles if each.tag == "style"}
        self._resolved: dict[tuple[str, str], dict[str, str]] = {}
        faces = [*shared.iterfind("font-face-decls/*"), *part.iterfind("font-face-decls/*")]
        self._fonts = {face.get("name"): face.get("font-family", "") for face in faces}
        outline = shared.find("styles/outline-style")
        self.outline_name = "Outline" if outline is None else outline.get("name", "Outline")
        self._levels = {
            (style.get("name", self.outline_name), int(level.get("level", 1)) - 1): level
            for style in styles
            if style.tag in {"list-style", "outline-style"}
            for level in style
        }

    def of(self, element: Element) -> dict[str, str]:
        return self._named("text" if element.tag == "span" else "paragraph", element.get("style-name", ""))

    def _named(self, family: str, name: str) -> dict[str, str]:
        key = (family, name)
        if key not in self._resolved:
            self._resolved[key] = {}  # for a style that is its own parent
            if (style := self._styles.get(key)) is not None:
                settings = self._named(family, style.get("parent-style-name", "")) | style.attrib
                for properties in style.iterfind("text-properties"):
                    settings |= properties.attrib | self._font(properties)
                if heading := re.fullmatch(r"Title|Heading_20_(\d)", name):  # their names in every language
                    settings["default-outline-level"] = heading[1] or "1"
                self._resolved[key] = settings
        return self._resolved[key]

    def _font(self, properties: Element) -> dict[str, str]:
        """A font goes by a name of the file's own, such as "Symbol1"."""
        name = properties.get("font-name")
        family = self._fonts.get(name) or name or properties.get("font-family")
        return {"font": family.strip("'")} if family else {}

    def is_in_outline(self, heading: Element) -> bool:
        return self.of(heading).get("list-style-name", self.outline_name) == self.outline_name

    def count(self, style: str, counts: Counts, depth: int, start: str | None) -> str:
        """The bullet or number of a list's next item."""
        for other in [other for other in counts if other > depth]:
            del counts[other]
        for other in range(min(depth, 10)):
            counts.setdefault(other, self._start(style, other))
        counts[depth] = int(start) if start else counts.get(depth, self._start(style, depth) - 1) + 1
        level = self._levels.get((style, depth))
        if level is None:
            return "" if style == self.outline_name else "-"
        if level.tag in {"list-level-style-bullet", "list-level-style-image"}:
            font = self._font(next(level.iter("text-properties"), level)).get("font", "")
            return bullet_label(level.get("bullet-char", ""), font)
        if pattern := level.get("num-list-format"):  # LibreOffice's, such as "%1%-%2%"
            return re.sub(r"%(\d+)%", lambda mark: self._numeral(style, int(mark[1]) - 1, counts), pattern).strip()
        shown = range(max(0, depth + 1 - int(level.get("display-levels", 1))), depth + 1)
        number = ".".join(filter(None, (self._numeral(style, other, counts) for other in shown)))
        return f"{level.get('num-prefix', '')}{number}{level.get('num-suffix', '')}".strip()

    def _start(self, style: str, depth: int) -> int:
        return int(self._levels.get((style, depth), Element("")).get("start-value", 1))

    def _numeral(self, style: str, depth: int, counts: Counts) -> str:
        level = self._levels.get((style, depth), Element(""))
        first = level.get("num-format", "").partition(",")[0]  # it can be such as "一, 二, 三, ..."
        return numeral(counts.get(depth, 1), first, repeats_letters=level.get("num-letter-sync") == "true")
