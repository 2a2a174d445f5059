"""Rounds as CSV, streamed a page at a time."""

from collections.abc import AsyncIterator
from datetime import date

from django.db.models import QuerySet
from django.utils import timezone

from chatproject.core.database import query
from chatproject.core.spreadsheets import CSV_START, as_text, csv_lines
from conversations.models import DailyUsage, Round
from conversations.models.usage import money
from conversations.usage.report import names
from conversations.usage.selection import Selection

PAGE = 1000
# Programs read these too, so they are not translated.
COLUMNS = (
    *("time", "turn", "round", "user", "agent", "source", "llm", "model", "outcome", "cause"),
    *("prompt_tokens", "completion_tokens", "estimated", "cost", "first_token_ms", "duration_ms"),
    *("cached_tokens", "cache_write_tokens"),
)
_FIELDS = (
    *("pk", "started_at", "turn_id", "number", "user_id", "agent_id", "turn__source", "llm", "model", "outcome"),
    *("cause", "prompt_tokens", "completion_tokens", "is_estimated", "cost_billionths", "first_token_ms"),
    *("duration_ms", "cached_tokens", "written_tokens"),
)


async def csv_chunks(selection: Selection) -> AsyncIterator[bytes]:
    yield CSV_START + csv_lines([COLUMNS])
    days = DailyUsage.objects.filter(day__range=selection.period, **selection.filters).values_list("day", flat=True)
    used: list[date] = await query(lambda: list(days.distinct().order_by("day")))
    for day in used:
        rounds = Round.objects.filter(day=day, **selection.filters).order_by("pk")
        after: int | None = 0
        while after is not None:
            chunk, after = await query(_page, rounds.filter(pk__gt=after))
            yield chunk


def _page(rounds: QuerySet[Round]) -> tuple[bytes, int | None]:
    """Some rows, and the id after which more may follow."""
    page = list(rounds.values_list(*_FIELDS, named=True)[:PAGE])
    users, agents = (names(key, (getattr(row, key) for row in page)) for key in ("user_id", "agent_id"))
    zone = timezone.get_default_timezone()
    rows = (
        (
            row.started_at.astimezone(zone).strftime("%Y-%m-%d %H:%M:%S"),
            row.turn_id,
            row.number,
            as_text(users[row.user_id]),
            as_text(agents[row.agent_id]) if row.agent_id else "",
            row.turn__source,
            as_text(row.llm),
            as_text(row.model),
            row.outcome,
            row.cause,
            row.prompt_tokens,
            row.completion_tokens,
            int(row.is_estimated),
            "" if row.cost_billionths is None else f"{money(row.cost_billionths):f}",
            row.first_token_ms,
            row.duration_ms,
            row.cached_tokens,
            row.written_tokens,
        )
        for row in page
    )
    return csv_lines(rows), page[-1].pk if len(page) == PAGE else None
