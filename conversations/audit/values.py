"""Arguments and settings made fit to keep for years: without secrets, of a limited size, and storable."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

from agents.tools.redaction import Redactor
from chatproject.core.masking import MASK
from chatproject.core.text import storable

MAX_ARGUMENT_CHARS = 20_000  # as JSON. A long letter fits, and a day of file uploads does not fill the disk
MAX_CHANGE_CHARS = 200_000  # a long system prompt, before and after
MAX_DEPTH = 20
CUT = "… [cut:"  # begins each sign that something was left out. It is stored, so it is not translated
_CONTAINERS = (dict, list, tuple)
_MARGIN_CHARS = 500  # searched past a cut, for a secret that lies across it

# Narrower than for a service's settings: in a call, `key`, `signature` and `page_token` are what it is about.
_SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase|code)|secret|credential|cookie|(api|access|private|secret|signing|license)_?key)s?"
    r"(_?\d+|_(value|confirm|confirmation|hash))?$"
    r"|(?<!page_)(?<!next_)(?<!sync_)(?<!continuation_)token$"
    r"|(^|_)(pass|pwd|pin|otp|totp|cvv|cvc|jwt|auth|authorization|bearer|密码|密钥|口令)$"
)
# In each, the first group stays and the rest is masked.
_SECRETS_IN_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)",
        r"(\bBearer +)(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{8,}",
        r"(\bAuthorization[\"']?: *[\"']?(?:Basic|Token) +)[\w.~+/=-]+",
        r"((?:passw(?:or)?d|secret|(?:api|access|secret)[_-]?key|(?<!page_)(?<!page)token)(?:=|[\"'] ?[:=] ?))"
        r"""(?:"(?:[^"\\]|\\.)*"?|'[^']*'?|[^\s&;,"'}]+)""",
        r"(\bpassword: +)\S+",
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:(?!-----END)[\s\S])*",
        r"(\bac_)[\w-]{43}\b",  # our own API tokens
    )
]


def kept_arguments(arguments: dict[str, Any], secrets: Iterable[str] = ()) -> Any:
    return _kept(arguments, MAX_ARGUMENT_CHARS, Redactor(secrets), goes_by_names=True)


def kept_changes(changes: dict[str, Any]) -> Any:
    """Which fields are secret is known, and they come masked."""
    return _kept(changes, MAX_CHANGE_CHARS, Redactor(), goes_by_names=False)


def _kept(value: Any, most_chars: int, redactor: Redactor, goes_by_names: bool) -> Any:
    """The longest texts and lists are cut first, so that an amount is never lost to the letter before it."""
    for share in (1, 2, 8, 32, 128):
        copier = _Copier(most_chars, most_chars // share, redactor, goes_by_names)
        kept = copier.copy(value)
        if copier.room >= 0:
            break
    return kept


@dataclass
class _Copier:
    """It stops when it is out of room, which also bounds the time that it holds up the database."""

    room: int  # characters of JSON
    text_chars: int
    redactor: Redactor
    goes_by_names: bool

    def copy(self, value: Any, is_secret: bool = False, depth: int = 0) -> Any:
        if not isinstance(value, _CONTAINERS):
            return self._counted(self._single(value, is_secret))
        self.room -= len("{}, ")
        if depth == MAX_DEPTH:
            return self._counted(f"{CUT} nested too deeply]")
        if isinstance(value, dict):
            return self._mapping(value, is_secret, depth + 1)
        items = [self.copy(item, is_secret, depth + 1) for item in self._while_room(value)]
        if len(items) < len(value):
            items.append(self._counted(_sign(len(value) - len(items), "items")))
        return items

    def _while_room(self, items: Iterable[Any]) -> Iterable[Any]:
        return takewhile(lambda _item: self.room > 0, islice(items, self.text_chars // 4))

    def _counted(self, value: Any) -> Any:
        self.room -= len(json.dumps(value, ensure_ascii=False)) + len(", ")
        return value

    def _single(self, value: Any, is_secret: bool) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if is_secret and value != "":
            return MASK
        if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return self._text(value.isoformat() if isinstance(value, datetime) else str(value))

    def _mapping(self, value: dict[Any, Any], is_secret: bool, depth: int) -> dict[str, Any]:
        # Headers and variables often come as {"name": "Authorization", "value": …}.
        names_a_secret = any(self._is_secret(value.get(key)) for key in ("name", "key", "Name", "Key"))
        single_values_first = sorted(value, key=lambda name: isinstance(value[name], _CONTAINERS))
        kept = {}
        for name in self._while_room(single_values_first):
            hides = is_secret or self._is_secret(name) or (names_a_secret and name in ("value", "Value"))
            label = self._text(str(name))
            while label in kept:  # masking or cutting has made two names alike
                label += "'"
            kept[self._counted(label)] = self.copy(value[name], hides, depth)
        if len(kept) < len(value):
            kept["…"] = self._counted(_sign(len(value) - len(kept), "fields"))
        return kept

    def _is_secret(self, name: Any) -> bool:
        if not (self.goes_by_names and isinstance(name, str)):
            return False
        words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name[-100:]).strip("_").lower()
        return bool(_SECRET_NAME.search(words))

    def _text(self, text: str) -> str:
        masked = self.redactor.text(storable(text[: self.text_chars + _MARGIN_CHARS]))
        for pattern in _SECRETS_IN_TEXT:
            masked = pattern.sub(lambda match: match[1] + MASK, masked)
        left_out = len(masked[self.text_chars :]) + max(0, len(text) - self.text_chars - _MARGIN_CHARS)
        return masked[: self.text_chars] + _sign(left_out, "characters") if left_out else masked


def _sign(count: int, what: str) -> str:
    return f"{CUT} {count:,} more {what}]"
