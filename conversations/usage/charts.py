"""Bar charts, as numbers for a template to put into SVG."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from conversations.models.usage import money
from conversations.usage import numbers
from conversations.usage.report import Figures, Span


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    value: Callable[[Figures], float]
    show: Callable[[float], str]
    note: Callable[[Figures], str]
    marked: str = ""  # the figure that is drawn in a second colour, as part of the value
    legend: tuple[str, ...] = ()

    def text(self, figures: Figures) -> str:
        if self.key == "feedback":
            return _("%(up)s up, %(down)s down") % {name: numbers.whole(figures[name]) for name in ("up", "down")}
        if self.key == "first-token" and not figures["timed_rounds"]:
            return "–"
        if self.key == "cached" and not figures["prompt_tokens"]:
            return "–"
        if self.key == "cost" and figures["unpriced_tokens"]:
            return f"{self.show(self.value(figures))}+" if self.value(figures) else "–"
        return self.show(self.value(figures))


def measures() -> list[Measure]:
    return [
        Measure("replies", _("Replies"), lambda f: f["turns"], numbers.short, _rounds_note),
        Measure(
            "tokens",
            _("Tokens"),
            lambda f: f["tokens"],
            numbers.short,
            lambda f: _("%(share)s estimated") % {"share": numbers.percent(f["estimated_tokens"], f["tokens"])},
            marked="estimated_tokens",
            legend=(_("Reported"), _("Estimated")),
        ),
        Measure(
            "cached",
            _("Cached"),
            lambda f: 100 * f["cached_tokens"] / (f["prompt_tokens"] or 1),
            lambda share: numbers.percent(share, 100),
            _cache_note,
        ),
        Measure("cost", _("Cost"), lambda f: f["cost_billionths"], _cost, _cost_note),
        Measure(
            "errors",
            _("Errors"),
            lambda f: f["errors"],
            numbers.short,
            lambda f: _("%(share)s of rounds") % {"share": numbers.percent(f["errors"], f["rounds"])},
        ),
        Measure(
            "first-token",
            _("First token"),
            lambda f: f["first_token_ms"] / (f["timed_rounds"] or 1),
            numbers.duration,
            lambda f: _("the mean wait in a round"),
        ),
        Measure(
            "feedback",
            _("Feedback"),
            lambda f: f["up"] + f["down"],
            numbers.short,
            lambda f: _("%(share)s good") % {"share": numbers.percent(f["up"], f["up"] + f["down"])},
            marked="down",
            legend=(_("Up"), _("Down")),
        ),
    ]


def _cost(billionths: float) -> str:
    return numbers.amount(money(round(billionths)))


def _rounds_note(figures: Figures) -> str:
    return _("rounds: %(count)s") % {"count": numbers.whole(figures["rounds"])}


def _cache_note(figures: Figures) -> str:
    counts = {name: numbers.short(figures[f"{name}_tokens"]) for name in ("cached", "written")}
    return _("of prompt tokens: %(cached)s read, %(written)s written") % counts


def _cost_note(figures: Figures) -> str:
    if figures["unpriced_tokens"]:
        return _("%(count)s tokens had no price") % {"count": numbers.short(figures["unpriced_tokens"])}
    return _("at the prices of the time")


def span_label(span: Span) -> str:
    return " – ".join(date_format(day, "MONTH_DAY_FORMAT") for day in sorted({span.first, span.last}))


def chart(measure: Measure, spans: list[Span], whole: Figures) -> dict[str, object]:
    """Heights are percentages of the top of the scale, as text, which no locale can change."""
    top = _round_up(max(measure.value(span.figures) for span in spans))
    bars = [
        {
            "label": f"{span_label(span)}: {measure.text(span.figures)}",
            "height": f"{100 * measure.value(span.figures) / top:.2f}",
            "marked": f"{100 * span.figures[measure.marked] / top:.2f}" if span.figures[measure.marked] else "",
        }
        for span in spans
    ]
    return {
        "measure": measure,
        "headline": measure.text(whole),
        "note": measure.note(whole) if measure.value(whole) or measure.key == "cost" else "",
        "scale": [measure.show(top), measure.show(top / 2)] if measure.value(whole) else [],
        "bars": bars,
    }


def _round_up(value: float) -> float:
    """A round number whose half is a whole one."""
    unit = 10 ** math.floor(math.log10(max(value, 1)))
    return next(step * unit for step in (2, 3, 4, 6, 8, 10) if step * unit >= value and step * unit % 2 == 0)
