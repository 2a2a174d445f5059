"""Arguments and settings made fit to keep for years: without secrets, and storable.

Whoever makes a call chooses its arguments, and may want an amount or a payee out of the record. So nothing is cut,
since padding would push them past the cut, and a mask covers no more than can be the secret. MAX_REPLY_CHARS bounds
the size.
"""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any

from agents.tools.redaction import Redactor
from chatproject.core.masking import MASK
from chatproject.core.secret_names import plain_name
from chatproject.core.text import storable

MIN_KEY_CHARS = 12  # anything shorter could be an amount, or a local model's "none"
SHOWN_KEY_CHARS = 4

# Narrower than for a service's settings: in a call, `key`, `signature` and `page_token` are what it is about.
_SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase|code)|secret|credential|cookie|(api|access|private|secret|signing|license)_?key)s?"
    r"(_?\d+|_(value|confirm|confirmation|hash))?$"
    r"|(access|refresh)_?token$|(^|_)(pwd|pin|otp|totp|cvv|cvc|jwt|密码|密钥|口令)$"
)
# A mapping under one of these can also be a payment's authorization, a currency or a ticket.
_AMBIGUOUS_NAME = re.compile(
    r"(?<!page_)(?<!next_)(?<!sync_)(?<!continuation_)token$|(^|_)(pass|auth|authorization|bearer)$"
)
_IDENTIFIER = re.compile(r"[\w-]+")
_AMOUNT = re.compile(r"\W{0,2}\d[\d,.' ]{0,18}(\W|[A-Z]{3})?")
# In each, the first group stays and the rest is masked.
_SECRETS_IN_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"""(://[\w.~%+-]{0,100}:)(?!\d+\?)[^\s/"']{1,200}(?=@)""",
        # Capitals and digits alone are an account's number.
        r"(\bBearer +)(?=[\w.~+/=-]{0,200}\d)(?!(?-i:[A-Z\d]{1,34})\b(?![.-]\w))[\w.~+/=-]{8,}",
        r"(\bAuthorization[\"']?: *[\"']?(?:Basic|Token|Bearer) +)[\w.~+/=-]+",
        # A quotation mark may as well end a string, so what reads like the code between two strings is no value.
        r"((?:passw(?:or)?d|secret|(?:api|access|secret)[_-]?key|(?<!page_)(?<!page)token)(?:=|[\"'] ?[:=] ?))"
        r"""(?:(["'])(?![\s,;)])(?:\\.|(?!\2|\*/|=\w|[,;] ?\d)[^\\\n])+\2|["']?(?!\))[^\s&;,"'}]+)""",
        r"(\bpassword: +)\S+",
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)"
        r"(?:(?:\s|\\[rn])*+(?:[a-z\d+/=]{16,}+|(?:Proc-Type|DEK-Info): \S++))++"
        r"(?:(?:\s|\\[rn])*+[a-z\d+/=]*+(?:\s|\\[rn])*+(?=-----END))?",
        r"(\bac_)[\w-]{43}\b",  # our own API tokens
    )
]


def kept_arguments(arguments: dict[str, Any], secrets: Iterable[str] = (), own_keys: Iterable[str] = ()) -> Any:
    """Staff set the `secrets`. The user sets their `own_keys`, to anything they like."""
    return _Copier(secrets, own_keys, goes_by_names=True).copy(arguments)


def kept_changes(changes: dict[str, Any]) -> Any:
    """Which fields are secret is known, and they come masked."""
    return _Copier((), (), goes_by_names=False).copy(changes)


class _Copier:
    def __init__(self, secrets: Iterable[str], own_keys: Iterable[str], goes_by_names: bool) -> None:
        self._redactor, self._goes_by_names = Redactor(secrets), goes_by_names
        self._own_keys = [key for key in own_keys if len(key) >= MIN_KEY_CHARS and not _is_mail_address(key)]

    def copy(self, value: Any, is_secret: bool = False, name: Any = "") -> Any:
        if isinstance(value, dict):
            return self._mapping(value, is_secret, name)
        if isinstance(value, list | tuple):
            return [self.copy(item, is_secret, name) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if value != "" and (is_secret or self._hides(name, value)):
            return MASK
        if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return self._text(value.isoformat() if isinstance(value, datetime) else str(value))

    def _mapping(self, mapping: dict[Any, Any], is_secret: bool, own_name: Any) -> dict[str, Any]:
        is_secret = is_secret or self._fits(own_name, _SECRET_NAME)
        secret_fields = set()
        if self._fits(own_name, _AMBIGUOUS_NAME):
            secret_fields |= {"value", "key", "code"}
        # Headers and variables often come as {"name": "Authorization", "value": …}.
        if any(self._names_a_secret(mapping.get(field)) for field in ("name", "key", "Name", "Key")):
            secret_fields |= {"value", "Value"}
        kept: dict[str, Any] = {}
        for name, value in mapping.items():
            label = self._text(str(name))
            while label in kept:  # masking has made two names alike
                label += f" ({len(kept)})"
            kept[label] = self.copy(value, is_secret or (name in secret_fields and _is_wording(value)), name)
        return kept

    def _hides(self, name: Any, value: Any) -> bool:
        """A name such as "Eve Pin" is itself data, and the number under it is no secret."""
        return self._names_a_secret(name) and (bool(_IDENTIFIER.fullmatch(name)) or _is_wording(value))

    def _names_a_secret(self, name: Any) -> bool:
        return self._fits(name, _SECRET_NAME) or self._fits(name, _AMBIGUOUS_NAME)

    def _fits(self, name: Any, pattern: re.Pattern[str]) -> bool:
        return self._goes_by_names and isinstance(name, str) and _has_words(name[-100:], pattern)

    def _text(self, text: str) -> str:
        text = self._redactor.text(storable(text))
        for pattern in _SECRETS_IN_TEXT:
            text = pattern.sub(lambda match: match[1] + MASK, text)
        for key in self._own_keys:  # its end stays, in case that it is really a payee's account
            text = text.replace(key, MASK + key[-SHOWN_KEY_CHARS:])
        return text


@lru_cache(maxsize=1024)  # the rows of a long list have the same names
def _has_words(name: str, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(plain_name(name)))


def _is_wording(value: Any) -> bool:
    return isinstance(value, str) and not _AMOUNT.fullmatch(value)


def _is_mail_address(text: str) -> bool:
    return bool(re.fullmatch(r"[\w.+-]+@[\w-]+(\.[\w-]+)+", text))
