"""The words by which a report marks a row that is not one of its items."""

import re
from collections.abc import Iterable

from agents.files.tables.cells import Cell, Row

MAX_CHARS = 60

_WORDS = (
    "(?:grand |sub-? ?|sous-|overall )?totals?|total g[ée]n[ée]ral|total geral|(?:total )?result|sum|totale|totaal"
    "|totalt|summa|suma|soma|somme|(?:gesamt|zwischen|end)?summe|gesamt(?:ergebnis|betrag)?|insgesamt|ergebnis|übertrag"
    "|i alt|yhteensä|razem|ogółem|celkem|összesen|toplam|итого|всего|разом|σύνολο"
    '|jumlah|tổng cộng|รวม|المجموع|الإجمالي|סה"כ'
)
_UNSPACED = r"[合总總小共累]\s*[计計]|総計|汇总|总和|합계|총계|소계"
_BALANCES = (
    "(?:opening|closing|beginning|ending|previous) balance|(?:balance )?(?:carried|brought) (?:forward|down)"
    "|balance [bc]/[df]|(?:anfangs|end|schluss|eröffnungs)saldo|saldovortrag|(?:alter |neuer )?kontostand"
    "|(?:ancien|nouveau) solde|solde (?:initial|final)|à reporter|saldo (?:anterior|inicial|iniziale|finale?)"
    "|期[初末]余额|[承过][前次]页|[前次][期月頁]繰越"
)
_AVERAGES = "average|mean|median|durchschnitt|mittelwert|moyenne|promedio|平均值?"

TOTAL = re.compile(rf"\W*(?:{_WORDS}|{_UNSPACED})\W*(?:\(.*\)\W*)?|\*+", re.IGNORECASE)  # SAP writes only stars
BALANCE = re.compile(rf"(?:{_BALANCES})(?: (?:as of|as at|at|on|vom|am|per|zum|au))?[\W\d]*", re.IGNORECASE)
AVERAGE = re.compile(rf"(?:{_AVERAGES})[:：]?", re.IGNORECASE)
STATISTIC = re.compile(rf"(?:{_AVERAGES}|min|minimum|max|maximum|count)[:：]?", re.IGNORECASE)
COUNT = re.compile(r"(?:(?:number|no\.) of|anzahl(?: der)?) \w+[:：]?|(?:row|record) count[:：]?", re.IGNORECASE)
# Such as "Total North" and "May total".
_PART = re.compile(rf"^\W*(?:{_WORDS})\b|\b(?:{_WORDS})\W*$|{_UNSPACED}|^\*+(?: |$)|^{BALANCE.pattern}$", re.IGNORECASE)
_WORDLIKE = re.compile(r"[^\W\d]\s*[^\W\d]|\*")


def labels_among(cells: Iterable[Cell]) -> set[str]:
    """The cells that may name a total or a balance. Most are figures, which the first search passes over quickly."""
    texts = filter(_WORDLIKE.search, (cell for cell in cells if isinstance(cell, str)))
    return {text for text in texts if len(text) <= MAX_CHARS and _PART.search(text)}


def is_summary(row: Row) -> bool:
    return bool(labels_among(row))
