"""A result's page: every reply of a script, beside those of the other columns of its row."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from agents.admin.agent.pages import agent_page
from agents.models import Agent
from conversations.admin.readings import add_reading
from conversations.evals.admin.comparison import Cell, Comparison
from conversations.evals.models import Outcome, StoredScript
from conversations.evals.scripts.results import Attempt, TurnResult
from conversations.models import READ_CONVERSATIONS, Reading


@dataclass(frozen=True)
class Side:
    title: str
    llm: str
    cell: Cell
    attempts: list[Attempt] | None  # None if this person may not read them


@dataclass(frozen=True)
class Row:
    conversation: int
    number: int
    turns: tuple[TurnResult | None, ...]  # one for each side

    @property
    def asked(self) -> TurnResult:
        return next(filter(None, self.turns))


def result(request: Any, agent: Agent, outcome_id: int) -> HttpResponse:
    outcomes = Outcome.objects.select_related("run__user", "script", "other_llm")
    outcome = get_object_or_404(outcomes, pk=outcome_id, run__agent=agent)
    script = outcome.script
    columns = Comparison(request.user, agent, agent.open_draft(), [script]).columns
    shown = [(each.title, each.subject.behaviour.llm.name, each.cells[0]) for each in columns if each.cells[0].outcome]
    if not any(cell.outcome == outcome for _title, _llm, cell in shown):
        shown = [(_("An earlier result"), outcome.other_llm.name if outcome.other_llm else "", Cell(outcome))]
    sides = [Side(title, llm, cell, _read(request, script, cell.outcome)) for title, llm, cell in shown if cell.outcome]
    context = {"outcome": outcome, "sides": sides, "rows": list(_rows(sides))}
    return agent_page(request, "admin/publishing/result.html", agent, script.name, context)


def _read(request: HttpRequest, script: StoredScript, outcome: Outcome) -> list[Attempt] | None:
    """A private result quotes its script, or what real tools answered to the person who ran it."""
    if not (outcome.is_private or script.is_private):
        return outcome.attempts
    if not (outcome.run.user_id == request.user.pk or request.user.has_perm(READ_CONVERSATIONS)):
        return None
    details = {"script": script.pk}
    if script.is_private or script.quoted_user:
        add_reading(request, Reading.RESULT, script.quoted_user, session_id=script.quoted_session_id, details=details)
    else:
        add_reading(request, Reading.RESULT, outcome.run.user, details=details)
    return outcome.attempts


def _rows(sides: list[Side]) -> Iterator[Row]:
    for conversation, attempts in enumerate(zip_longest(*(side.attempts or () for side in sides)), 1):
        for number, turns in enumerate(zip_longest(*(each.turns if each else () for each in attempts)), 1):
            yield Row(conversation, number, turns)
