from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from conversations.models import Budget, DailyUsage, Turn
from conversations.usage import ledger
from conversations.usage.budgets import balance_of
from tests.usage.support import spend

NOW = datetime(2030, 3, 20, 12, 30, tzinfo=UTC)


@pytest.fixture
def clock(monkeypatch, settings):
    settings.TIME_ZONE = "UTC"

    def set_to(moment):
        monkeypatch.setattr(timezone, "now", lambda: moment)

    set_to(NOW)
    return set_to


def used(**fields):
    return balance_of(Budget(**fields), 1).tokens


def finish(turn, completion_tokens):
    """As the turn's own process would, which may be another."""
    round_ = turn.rounds.get()
    round_.pk, round_.completion_tokens = None, completion_tokens
    ledger.record([round_])


def test_past_days_are_read_once_and_today_each_time(clock, owner, agent):
    for days_ago in (20, 19, 1):
        spend(owner, agent, 100, days_ago)
    spend(owner, None, 7, days_ago=3)
    assert (used(), used(agent=agent), used(period="day")) == (207, 200, 0)
    DailyUsage.objects.all().delete()
    spend(owner, agent, 1)
    assert (used(), used(agent=agent), used(period="day")) == (208, 201, 1)


@pytest.mark.parametrize("status", ["running", "interrupted"])
def test_a_round_that_ends_days_late_counts_at_once(clock, owner, agent, status):
    turn, then = spend(owner, agent, 100, days_ago=3), NOW - timedelta(3)
    Turn.objects.update(status=status, owner=uuid4(), started_at=then, heartbeat_at=then)
    assert used() == 100
    finish(turn, 50)
    assert used() == 150


def test_a_write_from_a_machine_whose_clock_is_still_before_midnight_counts(clock, owner, agent):
    clock(NOW.replace(hour=0))
    assert used() == 0
    spend(owner, agent, 100, days_ago=1)
    assert used() == 100
    clock(NOW.replace(month=4, day=1, hour=0))
    assert used() == 0


def test_a_readers_time_zone_moves_no_round_to_another_day(clock, owner, agent):
    with timezone.override("Pacific/Kiritimati"):
        spend(owner, agent)
    assert DailyUsage.objects.get().day == NOW.date()
