"""TeX as MathML."""

import re
import unicodedata
from functools import lru_cache
from html import escape, unescape
from xml.etree.ElementTree import Element

from latex2mathml.commands import FUNCTIONS
from latex2mathml.converter import convert_to_element

MAX_CHARACTERS = 5_000
MAX_DEPTH = 100
# A few macros that call each other can expand to gigabytes.
EXPANDING = re.compile(r"\\(?:def|newcommand|newenvironment|DeclareMathOperator)(?![a-z])")
# The converter knows alignment only under its unnumbered, top-level name.
ALIGNED = re.compile(r"(\\(?:begin|end))\{(?:aligned|align)\}")
CHARACTER_REFERENCE = re.compile(r"&#x[0-9A-Fa-f]{1,6};")

TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "mpadded", "mphantom", "menclose"),
    *("mfrac", "msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"),
    *("mtable", "mtr", "mtd", "mmultiscripts", "mprescripts"),
}
# No class, style or href, which TeX can set, and no colours, which would suit only one theme.
ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "linethickness", "notation", "columnalign", "width"),
    *("accent", "accentunder", "fence", "form", "largeop", "movablelimits", "stretchy"),
    *("lspace", "rspace", "minsize", "maxsize"),
}


@lru_cache(maxsize=256)  # an open paragraph is drawn many times
def to_mathml(tex: str, display: bool) -> str | None:
    """None if the formula cannot be shown faithfully."""
    if EXPANDING.search(tex):
        return None
    try:
        root = convert_to_element(ALIGNED.sub(r"\1{align*}", tex), display="block" if display else "inline")
        return serialise(root, 0)
    except Exception:  # malformed TeX raises anything from StopIteration to RecursionError
        return None


def serialise(element: Element, depth: int) -> str:
    """The converter's own serialiser unescapes text, which would turn `\\text{<b>}` into markup."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if element.tag == "mi" and f"\\{element.text}" in FUNCTIONS:  # as an identifier, `\sin x` would read "sinx"
        return f'<mo lspace="0.1em" rspace="0.15em">{element.text}</mo>'
    tag = element.tag if element.tag in TAGS else "mrow"
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in element.items() if name in ATTRIBUTES)
    text = CHARACTER_REFERENCE.sub(lambda reference: unescape(reference[0]), element.text or "")
    if tag == "mi" and text in ("±", "∓"):  # the converter takes them for letters, which get no space
        tag = "mo"
    if (variant := element.get("mathvariant", "normal")) != "normal":
        text = "".join(styled(character, variant) for character in text)
    children = "".join(serialise(child, depth + 1) for child in element)
    return f"<{tag}{attributes}>{escape(text)}{children}</{tag}>"


def styled(character: str, variant: str) -> str:
    """Chromium ignores `mathvariant`, so bold and the like must be Unicode's own letters."""
    letter = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(character, ""))
    style = variant.replace("bold-", "bold ").replace("-italic", " italic")
    for name in (f"MATHEMATICAL {style} {letter}", f"{style} {letter}"):
        try:
            return unicodedata.lookup(name)
        except KeyError:
            continue
    return character
