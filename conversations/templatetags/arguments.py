"""A call's arguments as people read them. Whoever approves a call must see all that it will be sent."""

import json
from typing import Any

import regex
from django import template
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from agents.runtime.key_order import in_key_order
from chatproject.core.text import shortened
from conversations.chats.unseen import revealed
from conversations.templatetags.chat import as_json

register = template.Library()

MAX_DEPTH = 4  # further in, a phone has no room to indent, so the rest is shown as JSON
LINE_CHARS = 80  # longer text gets the whole width
MAIN_CHARS = 80
PLAIN_NAME = regex.compile(r"[\w.$@-]+", regex.ASCII)  # any other is quoted, so that it cannot pass for one of these
# The last words of the names that tell one call of a tool from the next, most telling first.
TELLING_WORDS = "command sql query q url uri pattern path file filename title subject name id to".split()  # noqa: SIM905
LAST_WORD = regex.compile(r"(?:[A-Z]?[a-z]{1,20}|[A-Z]{1,20})$")
BLANKS = regex.compile(r"[ \t\r\n]+")

_to_json = json.JSONEncoder(ensure_ascii=False).encode


@register.filter
def as_fields(arguments: Any) -> SafeString:
    """Text stands in quotation marks and nothing else does, which tells "5" from 5 and "" from null."""
    html = _remark(_("No arguments")) if arguments == {} else _value(in_key_order(arguments), depth=0)
    return SafeString(f'<div class="arguments">{html}</div>')


def _value(value: Any, depth: int) -> str:
    """HTML, in which all text has passed through `revealed`."""
    if isinstance(value, str):
        return _text(value)
    if not isinstance(value, dict | list):
        return f"<code>{_to_json(value)}</code>"
    if not value:
        return _remark(_("empty list") if isinstance(value, list) else _("no fields"))
    if depth == MAX_DEPTH:
        return f'<code dir="ltr">{revealed(as_json(value))}</code>'
    if isinstance(value, list):
        items = "".join(f"<li>{_value(item, depth + 1)}</li>" for item in value)
        return f"<ol>{items}</ol>"
    # The short ones first, or an amount could stand below a thousand lines.
    names = sorted(value, key=lambda name: _needs_room(value[name]))
    fields = "".join(f"<dt>{_name(name)}</dt><dd>{_value(value[name], depth + 1)}</dd>" for name in names)
    return f"<dl>{fields}</dl>"


def _needs_room(value: Any) -> bool:
    text = str(value)
    return "\n" in text or len(text) > LINE_CHARS


def _name(name: str) -> str:
    return name if PLAIN_NAME.fullmatch(name) else _text(name)


def _text(text: str) -> str:
    if not text:
        return "<q></q> " + _remark(_("empty text"))
    # A box keeps the lines of one value from passing for further fields.
    if _needs_room(text):
        return f'<q dir="auto" class="lines">{revealed(text)}</q>'
    return f'<q dir="auto">{revealed(text)}</q>'


def _remark(text: str) -> str:
    return f"<i>{revealed(text)}</i>"


@register.filter
def main_argument(arguments: dict[str, Any]) -> str:
    """A line that tells this call from others of its tool. Those may share the main argument, so short ones follow."""
    given = {name: value for name, value in in_key_order(arguments).items() if value not in (None, "", [], {})}
    name = min(given, key=_rank, default="")
    if _last_word(name) not in TELLING_WORDS:
        return in_brief(given)
    value = given.pop(name)
    main = value if isinstance(value, str) and PLAIN_NAME.fullmatch(name) else _field(name, value)
    others = _shortest_first(given)
    short = [field for field in others if len(field) <= MAIN_CHARS]
    return _one_line(" · ".join([main, *short]) + (" …" if short != others else ""))


@register.filter
def in_brief(arguments: dict[str, Any]) -> str:
    """As many as fit on a line, the shortest first, since an amount is short and a letter is not."""
    return _one_line(" · ".join(_shortest_first(in_key_order(arguments))))


def _shortest_first(arguments: dict[str, Any]) -> list[str]:
    return sorted((_field(name, value) for name, value in arguments.items()), key=len)


def _field(name: str, value: Any) -> str:
    label = name if PLAIN_NAME.fullmatch(name) else _to_json(name)
    return f"{label}: {_to_json(value)}"


def _one_line(text: str) -> str:
    return shortened(BLANKS.sub(" ", text).strip(" "), MAIN_CHARS)


def _last_word(name: str) -> str:
    return word[0].lower() if (word := LAST_WORD.search(name)) else ""


def _rank(name: str) -> int:
    word = _last_word(name)
    return TELLING_WORDS.index(word) if word in TELLING_WORDS else len(TELLING_WORDS)
