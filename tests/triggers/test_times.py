from datetime import datetime, time
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError

from chatproject.core.cron import times_after, validate_expression, validate_zone
from conversations.triggers.rhythms import Rhythm, in_words

BERLIN = "Europe/Berlin"


def faces(expression, after, count=3):
    """Each is asked for anew, as after a run."""
    moment, found = datetime.fromisoformat(after), []
    for _ in range(count):
        moment = next(times_after(expression, BERLIN, moment))
        found.append(moment.astimezone(ZoneInfo(BERLIN)).strftime("%m-%d %H:%M %Z"))
    return found


@pytest.mark.parametrize(
    ("expression", "after", "expected"),
    [
        ("0 8 * * 1-5", "2027-03-25T12:00Z", ["03-26 08:00 CET", "03-29 08:00 CEST", "03-30 08:00 CEST"]),
        ("30 2 * * *", "2027-03-26T12:00Z", ["03-27 02:30 CET", "03-28 03:00 CEST", "03-29 02:30 CEST"]),
        ("30 2 * * *", "2027-10-29T12:00Z", ["10-30 02:30 CEST", "10-31 02:30 CEST", "11-01 02:30 CET"]),
        ("30 2 * * *", "2027-10-31T02:10+01:00", ["11-01 02:30 CET", "11-02 02:30 CET", "11-03 02:30 CET"]),
        ("15 * * * *", "2027-03-28T01:00+01:00", ["03-28 01:15 CET", "03-28 03:15 CEST", "03-28 04:15 CEST"]),
        ("15 * * * *", "2027-10-31T02:00+02:00", ["10-31 02:15 CEST", "10-31 02:15 CET", "10-31 03:15 CET"]),
        ("0 8 31 * *", "2027-01-01T00:00Z", ["01-31 08:00 CET", "03-31 08:00 CEST", "05-31 08:00 CEST"]),
        ("0 8 L * *", "2027-01-01T00:00Z", ["01-31 08:00 CET", "02-28 08:00 CET", "03-31 08:00 CEST"]),
    ],
)
def test_times_are_right_across_daylight_saving_and_short_months(expression, after, expected):
    assert faces(expression, after) == expected


def test_two_times_that_the_clocks_skip_come_as_one():
    times = times_after("0,30 2 * * *", BERLIN, datetime.fromisoformat("2027-03-28T00:00Z"))
    assert [f"{each:%d %H:%M}" for each in islice(times, 2)] == ["28 01:00", "29 00:00"]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("0 8 30 2 *", "No date"),
        ("0 8 32 * *", "third field"),
        ("0 0 */20 * 1L", "No date"),
        ("60 8 * * *", "first field"),
        ("0 8 * 0 *", "fourth field"),
        ("0 24 * * *", "second field"),
        ("0 8 * * FRI-MON", "fifth field"),
        ("* * * * * *", "five fields"),
        ("@daily", "five fields"),
    ],
)
def test_a_schedule_that_cannot_come_is_refused_with_its_cause(expression, cause):
    with pytest.raises(ValidationError, match=cause):
        validate_expression(expression)


@pytest.mark.parametrize("name", ["berlin", "Europe/Berlim", "europe/berlin"])
def test_a_mistaken_zone_gets_a_suggestion(name):
    with pytest.raises(ValidationError, match="Did you mean “Europe/Berlin”"):
        validate_zone(name)


@pytest.mark.parametrize(
    ("rhythm", "words"),
    [
        (Rhythm(), "Every weekday at 08:00"),
        (Rhythm("daily", time(23, 5)), "Every day at 23:05"),
        (Rhythm("weekly", weekdays=(3, 7)), "Every Wednesday, Sunday at 08:00"),
        (Rhythm("monthly", day="L"), "On the last day of every month at 08:00"),
        (Rhythm("hourly", minute=15), "Every hour, at minute 15"),
    ],
)
def test_a_rhythm_comes_back_from_its_expression(rhythm, words):
    assert Rhythm.of(rhythm.expression) == rhythm and in_words(rhythm.expression) == words


@pytest.mark.parametrize("expression", ["0 8 1 * 1", "0 * * * 1-5", "0 8 * 1 *", "*/5 * * * *"])
def test_words_never_leave_out_a_part_of_an_expression(expression):
    assert in_words(expression) == expression
