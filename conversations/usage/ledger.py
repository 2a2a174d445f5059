"""Writing a reply's rounds, and the daily sums along with them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from agents.runtime.parts import RoundRecord
from chatproject.core import prepared
from chatproject.core.inserts import Insert
from conversations.models import DailyUsage, Round
from conversations.models.usage import day_of, in_billionths

_REWRITTEN = [field.name for field in Round._meta.fields if field.name not in ("id", "turn", "number")]
_rewritten_values = attrgetter(*_REWRITTEN)
_write_rounds = Insert(Round, unique_fields=["turn", "number"], update_fields=_REWRITTEN)


def as_row(part: RoundRecord, turn_id: int, user_id: int | None, agent_id: int | None) -> Round:
    assert part.started_at
    return Round(
        turn_id=turn_id,
        number=part.number,
        day=day_of(part.started_at),
        user_id=user_id or 0,
        agent_id=agent_id or 0,
        llm=part.llm,
        model=part.model,
        started_at=part.started_at,
        outcome=part.outcome,
        cause=part.cause,
        prompt_tokens=part.prompt_tokens,
        cached_tokens=part.cached_tokens,
        written_tokens=part.written_tokens,
        completion_tokens=part.completion_tokens,
        is_estimated=part.is_estimated,
        cost_billionths=None if part.cost is None else in_billionths(part.cost),
        first_token_ms=part.first_token_ms,
        duration_ms=part.duration_ms,
    )


def record(rounds: Sequence[Round]) -> None:
    """Call it with the rounds' turns locked. The sums change by the difference, so a repeat counts nothing twice."""
    if not rounds:
        return
    stored = _rounds_of.all({each.turn_id for each in rounds}, min(each.number for each in rounds))
    before = {(each.turn_id, each.number): each for each in stored}
    changes: dict[tuple, Counter[str]] = defaultdict(Counter)
    changed = []
    for each in rounds:
        if old := before.get((each.turn_id, each.number)):
            each.user_id, each.agent_id = old.user_id, old.agent_id  # either may have been deleted since
            if _rewritten_values(old) == _rewritten_values(each):
                continue
            changes[_key(old)].subtract(old.counts())
        changes[_key(each)].update(each.counts())
        changed.append(each)
    if changed:
        _write_rounds(changed)
        _add_to_sums(changes)


@prepared.Select
def _rounds_of(turn_ids: set[int], first_number: int) -> QuerySet[Round]:
    return Round.objects.filter(turn__in=turn_ids, number__gte=first_number)


def close(rounds: Sequence[Round]) -> None:
    """Record all the rounds of a turn that no longer runs."""
    for each in rounds:
        if each.outcome == Round.Outcome.RUNNING:
            each.outcome = Round.Outcome.INTERRUPTED
    record(rounds)


def _key(round_: Round) -> tuple[Any, ...]:
    return round_.day.isoformat(), round_.user_id, round_.agent_id, round_.llm


def _add_to_sums(changes: dict[tuple, Counter[str]]) -> None:
    """The ORM's upsert can replace a value but not add to it. One order of rows keeps processes from deadlock."""
    table, columns = DailyUsage._meta.db_table, (*DailyUsage.KEY, *DailyUsage.COUNTS)
    additions = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in DailyUsage.COUNTS)
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))}) "
            f"ON CONFLICT ({', '.join(DailyUsage.KEY)}) DO UPDATE SET {additions}",
            [(*key, *(changes[key][name] for name in DailyUsage.COUNTS)) for key in sorted(changes)],
        )
