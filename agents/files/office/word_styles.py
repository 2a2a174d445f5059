"""What a Word file leaves to its styles and lists: which paragraphs are headings, and the number of each clause."""

import re
from collections import defaultdict
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from agents.files.numerals import numeral
from agents.files.office.archive import is_on, is_true, value
from agents.files.office.symbols import bullet_label

LEVELS = 9

_NUMERALS = {
    "none": "",
    "decimalZero": "01",
    "ordinal": "1st",
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "russianLower": "а",
    "russianUpper": "А",
    "arabicAlpha": "أ",
    "hebrew2": "א",
    "thaiLetters": "ก",
    "chicago": "*",
    "decimalEnclosedCircle": "①",
    "decimalEnclosedCircleChinese": "①",
    "chineseCounting": "一",
    "chineseCountingThousand": "一",
    "japaneseCounting": "一",
    "taiwaneseCounting": "一",
    "taiwaneseCountingThousand": "一",
    "chineseLegalSimplified": "壹",
    "ideographLegalTraditional": "壹",
    "ideographTraditional": "甲",
    "ideographZodiac": "子",
    "aiueo": "ア",
    "aiueoFullWidth": "ア",
    "iroha": "イ",
    "irohaFullWidth": "イ",
    "ganada": "가",
    "chosung": "ㄱ",
}

Settings = dict[str, str]


def word_numeral(number: int, number_format: str) -> str:
    return numeral(number, _NUMERALS.get(number_format, number_format))


def settings_of(properties: Element | None) -> Settings:
    """The values in a `pPr` or an `rPr`, by name. A switch without a value is on."""
    settings: Settings = {}
    for each in () if properties is None else properties:
        if each.tag == "numPr":
            settings |= settings_of(each)
        elif each.tag != "rFonts":
            settings[each.tag] = each.get("val", "1")
        elif font := each.get("ascii") or each.get("asciiTheme"):
            settings["font"] = font
    return settings


class Styles:
    def __init__(self, styles: Element) -> None:
        self._styles = {style.get("styleId", ""): style for style in styles.iterfind("style")}
        self._resolved: dict[str, Settings] = {}
        defaults = (name for name, style in self._styles.items() if is_true(style.get("default")))
        self._default = next((name for name in defaults if self._styles[name].get("type") == "paragraph"), "")

    def of_paragraph(self, paragraph: Element) -> Settings:
        own = settings_of(paragraph.find("pPr"))
        return self.named(own.get("pStyle", self._default)) | own

    def of_run(self, run: Element, around: Settings) -> Settings:
        if own := settings_of(run.find("rPr")):
            return around | self.named(own.get("rStyle", "")) | own
        return around

    def named(self, style_id: str) -> Settings:
        if style_id not in self._resolved:
            self._resolved[style_id] = {}  # for a style that is based on itself
            if (style := self._styles.get(style_id)) is not None:
                own = settings_of(style.find("pPr")) | settings_of(style.find("rPr"))
                self._resolved[style_id] = self.named(value(style, "basedOn")) | _built_in(style) | own
        return self._resolved[style_id]


def _built_in(style: Element) -> Settings:
    """Word's own styles are stored under their English names in every language."""
    name = value(style, "name").lower()
    if name == "title":
        return {"outlineLvl": "0"}
    if heading := re.fullmatch("heading ([1-9])", name):
        return {"outlineLvl": str(int(heading[1]) - 1)}
    return {}


@dataclass(frozen=True)
class _Level:
    start: int = 1
    number_format: str = "none"
    pattern: str = ""  # such as "%1.%2"
    style_id: str = ""
    restarts_after: int = LEVELS  # a paragraph above this depth starts the level again
    is_legal: bool = False  # the levels above are shown in digits
    font: str = ""


def _level(level: Element) -> _Level:
    custom_format = value(level, ".//numFmt", "format").partition(",")[0]  # such as "001, 002, 003, ..."
    return _Level(
        int(value(level, "start", default="0")),
        custom_format or value(level, ".//numFmt", default="decimal"),
        value(level, "lvlText"),
        value(level, "pStyle"),
        int(value(level, "lvlRestart") or LEVELS),
        is_on(level, "isLgl"),
        value(level, "rPr/rFonts", "ascii"),
    )


@dataclass
class _List:
    levels: dict[int, _Level]
    counts: dict[int, int]  # by depth, and shared by the lists that have the same definition
    restarts: dict[int, int]  # each holds for the list's first paragraph at that depth


class Numbering:
    """Counts paragraphs as Word does when it shows them, since the file has no numbers in its text."""

    def __init__(self, numbering: Element, styles: Styles) -> None:
        definitions = {each.get("abstractNumId", ""): each for each in numbering.iterfind("abstractNum")}
        instances = {each.get("numId", ""): each for each in numbering.iterfind("num")}
        counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._lists: dict[str, _List] = {}
        for list_id, instance in instances.items():
            definition = definitions.get(value(instance, "abstractNumId"), Element(""))
            if list_style := value(definition, "numStyleLink"):
                styled = instances.get(styles.named(list_style).get("numId", ""), instance)
                definition = definitions.get(value(styled, "abstractNumId"), definition)
            levels = [*definition.iterfind("lvl"), *instance.iterfind("lvlOverride/lvl")]
            restarts = instance.iterfind("lvlOverride[startOverride]")
            self._lists[list_id] = _List(
                {int(level.get("ilvl", 0)): _level(level) for level in levels},
                counts[definition],
                {int(each.get("ilvl", 0)): int(value(each, "startOverride") or 0) for each in restarts},
            )

    def count(self, paragraph: Settings) -> tuple[str, int]:
        """The next paragraph's bullet or number, if it has one, and its depth."""
        found = self._lists.get(paragraph.get("numId", ""))
        if found is None:
            return "", 0
        levels, counts = found.levels, found.counts
        styled = (depth for depth, level in levels.items() if level.style_id == paragraph.get("pStyle"))
        depth = int(paragraph["ilvl"]) if "ilvl" in paragraph else next(styled, 0)
        if depth not in levels:
            return "", 0
        for other, level in levels.items():
            if other < depth:
                counts.setdefault(other, level.start)
            elif other > depth < level.restarts_after:
                counts.pop(other, None)
        counts[depth] = found.restarts.pop(depth, counts.get(depth, levels[depth].start - 1) + 1)
        return _label(levels, counts, depth), depth


def _label(levels: dict[int, _Level], counts: dict[int, int], depth: int) -> str:
    own = levels[depth]
    if own.number_format == "bullet":
        return bullet_label(own.pattern, own.font)

    def number(placeholder: re.Match[str]) -> str:
        at = int(placeholder[1]) - 1
        level = levels.get(at, _Level())
        if level.number_format == "bullet":
            return ""
        in_digits = own.is_legal and level.number_format != "decimalZero"
        return word_numeral(counts.get(at, level.start), "decimal" if in_digits else level.number_format)

    return re.sub("%([1-9])", number, own.pattern).strip()
