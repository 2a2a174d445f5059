"""A call's arguments as people read them. Whoever approves a call must see all that it will be sent."""

import json
from typing import Any

import regex
from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from agents.runtime.key_order import in_key_order
from conversations.templatetags.chat import as_json, revealed

register = template.Library()

MAX_DEPTH = 4  # further in, a phone has no room to indent, so the rest is shown as JSON
LINE_CHARS = 80  # longer text gets the whole width
MAIN_CHARS = 80
PLAIN_NAME = regex.compile(r"[\w.$@-]+")
# The last words of the names that tell one call of a tool from the next, most telling first.
TELLING_WORDS = "command sql query q url uri pattern path file filename title subject name id to".split()  # noqa: SIM905
LAST_WORD = regex.compile(r"(?:[A-Z]?[a-z]{1,20}|[A-Z]{1,20})$")
# Common in honest text, so these get a quiet sign where other unseen characters get a warning.
QUIET_SIGNS = {"\t": "⇥", "\r": "CR"}


@register.filter
def as_fields(arguments: Any) -> SafeString:
    """Text stands in quotation marks and nothing else does, which tells "5" from 5 and "" from null."""
    if arguments == {}:
        return _remark(_("No arguments"))
    return _value(in_key_order(arguments), depth=0)


def _value(value: Any, depth: int) -> SafeString:
    if isinstance(value, str):
        return _text(value)
    if not isinstance(value, dict | list):
        return format_html("<code>{}</code>", json.dumps(value))
    if not value:
        return _remark(_("empty list") if isinstance(value, list) else _("no fields"))
    if depth == MAX_DEPTH:
        return format_html('<code dir="ltr">{}</code>', revealed(as_json(value)))
    if isinstance(value, list):
        return format_html("<ol>{}</ol>", format_html_join("", "<li>{}</li>", ([_value(v, depth + 1)] for v in value)))
    fields = ((_name(name), _value(item, depth + 1)) for name, item in value.items())
    return format_html("<dl>{}</dl>", format_html_join("", "<dt>{}</dt><dd>{}</dd>", fields))


def _name(name: str) -> SafeString:
    return revealed(name) if PLAIN_NAME.fullmatch(name) else _text(name)


def _text(text: str) -> SafeString:
    if not text:
        return format_html("<q></q> {}", _remark(_("empty text")))
    html = str(revealed(text))
    for character, sign in QUIET_SIGNS.items():
        html = html.replace(revealed(character), f'<i title="U+{ord(character):04X}">{sign}</i>')
    # A box keeps the lines of one value from passing for further fields.
    if "\n" in text or len(text) > LINE_CHARS:
        return format_html('<q dir="auto" class="lines">{}</q>', SafeString(html))
    return format_html('<q dir="auto">{}</q>', SafeString(html))


def _remark(text: str) -> SafeString:
    return format_html("<i>{}</i>", text)


@register.filter
def main_argument(arguments: dict[str, Any]) -> str:
    """A few words that tell this call from others of its tool."""
    given = {name: value for name, value in in_key_order(arguments).items() if value not in (None, "", [], {})}
    if not given:
        return ""
    name = min(given, key=lambda name: _rank(name, given[name]))
    value = given[name]
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str) or _last_word(name) not in TELLING_WORDS:
        text = f"{name}: {text}"
    return _one_line(text)


@register.filter
def in_brief(arguments: dict[str, Any]) -> str:
    """As many as fit on a line, the shortest first, since an amount is short and a letter is not."""
    fields = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in in_key_order(arguments).items()]
    return _one_line(" · ".join(sorted(fields, key=len)))


def _one_line(text: str) -> str:
    line = regex.sub(r"[ \t\r\n]+", " ", text).strip()
    return line if len(line) <= MAIN_CHARS else f"{line[: MAIN_CHARS - 1]}…"


def _last_word(name: str) -> str:
    return word[0].lower() if (word := LAST_WORD.search(name)) else ""


def _rank(name: str, value: Any) -> tuple[int, bool, bool]:
    word = _last_word(name)
    place = TELLING_WORDS.index(word) if word in TELLING_WORDS else len(TELLING_WORDS)
    return place, not isinstance(value, str), isinstance(value, dict | list | bool)
