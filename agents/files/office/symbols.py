"""Text in the fonts Symbol and Wingdings, which is stored as other letters: 5 µg as "5 mg"."""

import re

from agents.files.unread import Unread


def _from(first: int, characters: str) -> dict[int, str]:
    return dict(enumerate(characters, first))


_FONTS = {
    "symbol": (
        _from(0x20, " !∀#∃%&∋()∗+,-./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼")
        | _from(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑")
        | _from(0xF1, "⟩∫")
    ),
    "wingdings": (
        {0x20: " ", 0x28: "☎", 0x2A: "✉", 0x9F: "•", 0xAB: "★", 0xD8: "➢"}
        | _from(0x4A, "☺😐☹")
        | _from(0x6C, "●❍■□□❑❒⬧⧫◆❖⬥☒")
        | _from(0x81, "①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿")
        | _from(0xA1, "○○○◉◎○▪☐")
        | _from(0xDF, "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳")
        | _from(0xFB, "✗✓☒☑")
    ),
    "wingdings 2": {0x20: " ", 0x2A: "☐", 0xA3: "☐"} | _from(0x4F, "✗✓☒☑☒☒"),
    "wingdings 3": {0x20: " "},
    "webdings": {0x20: " ", 0x61: "✓", 0x72: "✗"},
}
_PRIVATE_USE = re.compile("[\ue000-\uf8ff]")  # these mean nothing without their font
PRIVATE_CODES = range(0xF020, 0xF100)  # where Office puts the same 8-bit codes


def bullet_label(character: str, font: str) -> str:
    """A tick, a cross or a box says something of its item. Other bullets do not."""
    shown = in_font(character, font, Unread())
    return f"- {shown}" if shown in set("☐☑☒✓✔✗✘") else "-"


def in_font(text: str, font: str, unread: Unread) -> str:
    """What the text shows in this font."""
    characters = _FONTS.get(font.lower())
    if characters is None:
        return text if text.isascii() else _PRIVATE_USE.sub(lambda _: unread.character(), text)
    shown = []
    for code in map(ord, text):
        if code in PRIVATE_CODES or 0x20 <= code <= 0xFF:
            shown.append(characters.get(code & 0xFF) or unread.character())
        else:
            shown.append(chr(code))
    return "".join(shown)
