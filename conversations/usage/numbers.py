"""Figures as people read them."""

from decimal import Decimal

from django.utils.formats import number_format
from django.utils.translation import gettext as _


def whole(number: float | Decimal) -> str:
    return number_format(round(number), force_grouping=True)


def short(number: float) -> str:
    for least, size, suffix in ((10**9, 10**9, "B"), (10**6, 10**6, "M"), (10**4, 10**3, "k")):
        if number >= least:
            return number_format(f"{round(number / size, 1):g}") + suffix
    return whole(number)


def amount(cost: Decimal) -> str:
    """Two decimals, or as many as it takes to show two digits of a small cost."""
    places = max(2, 1 - cost.adjusted()) if cost else 2
    return number_format(round(cost, places), places, force_grouping=True)


def exact(cost: Decimal) -> str:
    """All its decimals, and at least two."""
    places = max(2, -int(cost.normalize().as_tuple().exponent))
    return number_format(cost, places, force_grouping=True)


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return _("%(number)s ms") % {"number": whole(milliseconds)}
    return _("%(number)s s") % {"number": number_format(round(milliseconds / 1000, 1), 1)}


def percent(part: float, of: int) -> str:
    return f"{number_format(round(100 * part / of, 1), 1)}%" if of else "–"
