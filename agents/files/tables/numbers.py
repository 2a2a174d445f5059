"""Numbers as people write them: 1,234.50 and 1.234,50 €, (12), 12,- and 12%."""

import re
from typing import Literal, NamedTuple

Mark = Literal[".", ","]  # before the decimals
MARKS: tuple[Mark, Mark] = (".", ",")

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|ZAR|HKD|SGD|KRW|TWD"
CURRENCY = rf"[A-Z]{{0,2}}\$|[€£¥￥₹₩₽₺₪₫฿₴₦₱元円원]|{_CODES}|kr\.?|zł|Kč|Ft|S?Fr\.|Rs\.?|Rp|lei|руб\.?|р\.|грн\.?"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–▲△])?\s?(?P<before>{CURRENCY})?\s*(?P<inner>[-−–(])?"
    r"(?P<body>[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?)(?P<exponent>[eE][-+][0-2]?[0-9]{1,2}|(?<=[.,][0-9])[eE][0-9]{1,2})?"
    rf"(?:[.,][-–]{{1,2}})?\s?(?P<shut>[-+−)])?\s?(?P<after>%|{CURRENCY})?\s?(?P<end>[-)])?"
)
# Groups of three digits, or India's groups of two before the last.
_BODIES = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other}'’ \xa0\u202f\u2009])"
        rf"(?:(?:[0-9]{{3}}(?P=gap))*|(?:[0-9]{{2}},)+)[0-9]{{3}})(?:[{mark}](?P<decimals>[0-9]+))?"
    )
    for mark, other in (MARKS, MARKS[::-1])
}
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋％（）＄", "0123456789.,-+%()$")
# Nearly all numbers are like this, and take a short cut.
_PLAIN = {mark: re.compile(rf"-?[0-9]+(?:[{mark}][0-9]+)?") for mark in MARKS}


class Number(NamedTuple):
    digits: str  # as SQL writes it
    unit: str = ""  # a currency, or "%"


def read_number(text: str, mark: Mark) -> Number | None:
    if _PLAIN[mark].fullmatch(text):
        return Number(text.replace(",", "."))
    written = _WRITTEN.fullmatch(text if text.isascii() else text.translate(_FULL_WIDTH))
    body = written and _BODIES[mark].fullmatch(written["body"])
    if not written or not body or (written["before"] and written["after"]):
        return None
    signs = "".join(written[name] or "" for name in ("open", "sign", "inner", "shut", "end"))
    if signs not in {"", "+", "-", "−", "–", "▲", "△", "()"}:
        return None
    digits = "" if signs in {"", "+"} else "-"
    digits += body["whole"].replace(body["gap"] or " ", "") or "0"
    if body["decimals"]:
        digits += f".{body['decimals']}"
    unit = written["before"] or written["after"] or ""
    return Number(digits + (written["exponent"] or "").lower(), unit)


def is_number(text: str) -> bool:
    return any(read_number(text, mark) for mark in MARKS)
