"""An agent's latest results side by side: the published version, the draft, and other LLM configs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Max
from django.utils.translation import gettext as _

from agents.models import Agent, AgentVersion, LLMConfig
from agents.models.behaviour import Behaviour
from chatproject.accounts.models import User
from conversations.evals.gate import verdicts
from conversations.evals.models import Outcome, StoredScript
from conversations.evals.scripts.figures import Figures
from conversations.evals.scripts.results import Attempt, TurnResult
from conversations.evals.validity import Subject

MAX_OTHER_LLMS = 2  # more columns leave no room for a reply


@dataclass(frozen=True)
class Cell:
    outcome: Outcome | None = None
    changed_since: Sequence[str] = ()
    is_running: bool = False
    is_private: bool = True

    @cached_property
    def figures(self) -> Figures | None:
        if self.changed_since or self.is_running or not (self.outcome and self.outcome.attempts):
            return None
        return Figures.of(self.outcome.attempts)

    @property
    def sample(self) -> TurnResult | None:
        """The first turn that failed, or else a last one. Private words stay on the page that logs their reading."""
        if self.is_private or not (self.outcome and self.figures):
            return None
        attempts: list[Attempt] = self.outcome.attempts
        failed = (turn for attempt in attempts for turn in attempt.turns if turn.failures)
        return next(failed, attempts[0].turns[-1])


@dataclass(frozen=True)
class Column:
    title: str
    subject: Subject
    cells: list[Cell]  # one for each script


class Comparison:
    def __init__(
        self,
        viewer: User,
        agent: Agent,
        draft: AgentVersion | None,
        scripts: list[StoredScript],
        running: Sequence[Outcome] = (),
    ) -> None:
        self._scripts = scripts
        self.columns = [
            Column(title, subject, list(_cells(viewer, scripts, subject, running)))
            for title, subject in _subjects(agent, draft)
        ]

    @property
    def rows(self) -> list[tuple[StoredScript, list[Cell]]]:
        return [(script, [each.cells[row] for each in self.columns]) for row, script in enumerate(self._scripts)]

    @cached_property
    def compared_rows(self) -> list[int]:
        """Sums over different scripts could not be compared, so they take only those that each column has."""
        filled = [column for column in self.columns if any(cell.figures for cell in column.cells)]
        rows = range(len(self._scripts))
        return [row for row in rows if filled and all(column.cells[row].figures for column in filled)]

    @property
    def totals(self) -> Iterator[Figures | None]:
        for column in self.columns:
            figures = [each for row in self.compared_rows if (each := column.cells[row].figures)]
            yield Figures.together(figures) if figures else None


def _subjects(agent: Agent, draft: AgentVersion | None) -> list[tuple[str, Subject]]:
    published = Behaviour.published(agent)
    subjects = [(_("Published"), Subject(published))]
    if draft:
        subjects.append((_("Draft"), Subject(draft.behaviour)))
    title = _("Draft, on another LLM config") if draft else _("Published, on another LLM config")
    return subjects + [(title, each) for each in _on_other_llms(agent, draft.behaviour if draft else published)]


def _on_other_llms(agent: Agent, version: Behaviour) -> list[Subject]:
    """Those on which this version was run last."""
    outcomes = Outcome.objects.filter(run__agent=agent, other_llm__isnull=False)
    tried = list(outcomes.values_list("other_llm", "behaviour_digest").annotate(last=Max("pk")).order_by("-last"))
    llms = LLMConfig.objects.in_bulk({llm_id for llm_id, _digest, _last in tried})
    subjects = [(Subject(version, llms[llm_id]), digest) for llm_id, digest, _last in tried if llm_id in llms]
    return [subject for subject, digest in subjects if subject.digest == digest][:MAX_OTHER_LLMS]


def _cells(viewer: User, scripts: list[StoredScript], subject: Subject, running: Sequence[Outcome]) -> Iterator[Cell]:
    decided, wanted = verdicts(scripts, subject), subject.digest
    waiting = {each.script_id: each for each in running if each.behaviour_digest == wanted and not each.is_complete}
    # One query for the replies, which verdicts leave out.
    whole = Outcome.objects.select_related("run__user").in_bulk([each.outcome.pk for each in decided.values()])
    for script in scripts:
        verdict = decided.get(script.pk)
        if script.pk in waiting:
            yield Cell(waiting[script.pk], is_running=True)
        elif verdict and (outcome := whole.get(verdict.outcome.pk)):
            yield Cell(outcome, verdict.changed_since, is_private=_is_private_to(viewer, script, outcome))
        else:
            yield Cell()


def _is_private_to(viewer: User, script: StoredScript, outcome: Outcome) -> bool:
    """What real tools answered to the viewer is their own, unless the script quotes somebody else."""
    is_own = outcome.run.user_id == viewer.pk and script.quoted_user_id in (None, viewer.pk)
    return script.is_private or (outcome.is_private and not is_own)
