"""Characters that could hide, reorder or pose as what a person is asked to approve."""

from html import escape
from itertools import groupby

import regex
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

# These shape their neighbours, and so are seen: the parts of an emoji, and the half space of Persian.
_SHAPING = r"""
    (?<=\p{Extended_Pictographic}) \ufe0f
  | (?<=\p{Extended_Pictographic} [\ufe0f\p{Emoji_Modifier}]?) \u200d (?=\p{Extended_Pictographic})
  | (?<=\p{Joining_Type=D}) \u200c (?=[\p{Joining_Type=D}\p{Joining_Type=R}])
"""
# Controls, direction marks, odd spaces and all else that draws nothing. U+2800 is the blank Braille cell.
# A pile of accents can cover the lines around it, and no language puts more than four on a letter.
_UNSEEN = rf"""
    (?![ \n]) [\p{{C}}\p{{Z}}\p{{Default_Ignorable_Code_Point}}\u2800] (?<!(?={_SHAPING}).)
  | \p{{M}} (?<=\p{{M}}{{5}})
"""
UNSEEN = regex.compile(_UNSEEN, regex.VERBOSE)

# Letters that pass for Latin ones. Most of Greek does not, and is common in units such as kΩ.
_TWIN = (
    r"[\p{Cyrillic}\p{Armenian}\p{Cherokee}\p{Lisu}\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff"
    r"\u0391\u0392\u0395-\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7\u03b9\u03bd\u03bf\u03c1\u03c5]"
)
_MISLEADING = regex.compile(
    rf"""
    (?P<empty_lines> \n (?: [ \t\r]*+ \n ){{8,}} )
  | (?P<spaces> (?<![ ]) [ ]{{200,}} )
  | (?P<quiet> [\t\r] )
  | (?P<unseen> (?: {_UNSEEN} )+ )
  | (?P<twins> (?<=[A-Za-z]) {_TWIN}++ | (?<!{_TWIN}) {_TWIN}++ (?=[A-Za-z]) )
    """,
    regex.VERBOSE,
)
# Most text has nothing that could mislead, and this tells so many times faster.
_PLAIN = regex.compile(r"[ -~]{0,199}")
# Common in honest text, so these get a quiet sign where other unseen characters get a warning.
QUIET_SIGNS = {"\t": "⇥", "\r": "CR"}

_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}\p{Bidi_Class=AN}]")
_LEFT_TO_RIGHT_RUN = regex.compile(r"([\p{Latin}0-9](?:[ -~\p{Latin}]*[\p{Latin}0-9])?)")


def revealed(text: str) -> SafeString:
    """HTML in which no character can hide, reorder or pose as another."""
    if _PLAIN.fullmatch(text):
        return SafeString(escape(text))
    is_mixed = bool(_RIGHT_TO_LEFT.search(text))
    html, end = [], 0
    for match in _MISLEADING.finditer(text):
        html += [_in_order(text[end : match.start()], is_mixed), _sign(match)]
        end = match.end()
    return SafeString("".join([*html, _in_order(text[end:], is_mixed)]))


def _in_order(text: str, is_mixed: bool) -> str:
    """After one Hebrew letter, a browser would show the account number 34 56 78 as 78 56 34."""
    if not is_mixed:
        return escape(text)
    pieces = map(escape, _LEFT_TO_RIGHT_RUN.split(text))
    # Not <bdi>, which dir="auto" would skip when it looks for the text's first letter.
    return "".join(f'<span class="ltr">{piece}</span>' if place % 2 else piece for place, piece in enumerate(pieces))


def _sign(match: regex.Match[str]) -> str:
    found = match[0]
    if match["quiet"]:
        return f'<i title="{_numbers(found)}">{QUIET_SIGNS[found]}</i>'
    if match["empty_lines"]:
        return "\n<mark>{}</mark>\n".format(_("%d empty lines") % (found.count("\n") - 1))
    if match["spaces"]:
        return "<mark>{}</mark>".format(_("%d spaces") % len(found))
    if match["twins"]:
        return f"<mark>{found} {_numbers(found)}</mark>"
    return f"<mark>{_numbers(found)}</mark>"


def _numbers(characters: str) -> str:
    runs = ((f"U+{ord(character):04X}", len(list(same))) for character, same in groupby(characters))
    return " ".join(number if count == 1 else f"{number} ×{count}" for number, count in runs)
