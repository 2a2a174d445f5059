"""What the admin's front page says about usage."""

from datetime import timedelta
from typing import Any

from django.http import QueryDict
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from conversations.models import Turn
from conversations.turns.recovery import interrupt_abandoned
from conversations.usage.charts import Measure, chart, measures, span_label
from conversations.usage.report import Figures, Report, names, total
from conversations.usage.selection import Selection

TOP_ROWS = 10


def dashboard(query: QueryDict) -> dict[str, Any]:
    selection = Selection(query)
    problems = selection.problems
    if problems:
        selection = Selection({})
        selection.full_clean()
    interrupt_abandoned(Turn.objects.all())  # nobody else ever looks at a stateless turn
    report, shown = Report(selection), measures()
    spans = report.over_time()
    whole = total(span.figures for span in spans)
    return {
        "problems": problems,
        "selection": selection,
        "periods": _periods(selection),
        "filters": [
            (selection[key].label, names(key, [value])[value], _query(selection, **{key: None}))
            for key, value in selection.filters.items()
        ],
        "is_empty": not whole,
        "measures": shown,
        "charts": [chart(measure, spans, whole) for measure in shown],
        "spans": [(span_label(span), [measure.text(span.figures) for measure in shown]) for span in reversed(spans)],
        "breakdowns": [
            {"title": title, **_breakdown(selection, report, key, whole, shown)}
            for key, title in (("agent_id", _("By agent")), ("llm", _("By model")), ("user_id", _("By user")))
        ],
    }


def _query(selection: Selection, **changes: Any) -> str:
    values = selection.cleaned_data | changes
    return "?" + urlencode({name: value for name, value in values.items() if value not in (None, "")})


def _periods(selection: Selection) -> list[tuple[str, str, bool]]:
    today = timezone.localdate()
    firsts = {
        _("Today"): today,
        _("7 days"): today - timedelta(6),
        _("30 days"): today - timedelta(29),
        _("90 days"): today - timedelta(89),
        _("Year"): today - timedelta(363),
    }
    return [
        (label, _query(selection, first=first, last=today), selection.period == (first, today))
        for label, first in firsts.items()
    ]


def _breakdown(selection: Selection, report: Report, key: str, whole: Figures, shown: list[Measure]) -> dict[str, Any]:
    """The heaviest by tokens, and the rest in one row."""
    top, others = report.heaviest(key, TOP_ROWS)
    labels = names(key, top)
    rows = [(labels[value], _query(selection, **{key: value}), sums) for value, sums in top.items()]
    peaks = [max(map(measure.value, top.values()), default=0) or 1 for measure in shown]

    def cells(sums: Figures) -> list[tuple[str, str, str]]:
        return [
            (measure.key, measure.text(sums), f"{100 * measure.value(sums) / peak:.1f}")
            for measure, peak in zip(shown, peaks, strict=True)
        ]

    return {
        "rows": [(label, link, cells(sums)) for label, link, sums in rows],
        "others": others,
        "others_cells": cells(whole - total(top.values())),
    }
