"""What came of running scripts. The JSON report and the admin's stored runs both have this shape."""

import json
from typing import Any, Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel, computed_field

from agents.runtime.builtins import BUILT_IN
from agents.runtime.reply import Call, Reply


class Failure(BaseModel):
    expected: str
    actual: str


class CallResult(BaseModel):
    tool: str
    arguments: dict[str, Any]
    outcome: str
    files: list[str] = []  # their names; the files go with the script's chat
    held_for: list[str] = []  # the groups that a rule would have asked
    is_built_in: bool = False

    @classmethod
    def of(cls, call: Call) -> "CallResult":
        files = [file.name for file in call.ending().files]
        request = call.request
        return cls(
            tool=request.name,
            arguments=request.arguments,
            outcome=call.state,
            files=files,
            held_for=held_for(call),
            is_built_in=request.service_id == BUILT_IN,
        )

    def __str__(self) -> str:
        outcome = _("held for %s") % ", ".join(self.held_for) if self.held_for else self.outcome
        return written_call(self.tool, self.arguments) + ("" if outcome == "ok" else f" ({outcome})")


class SourceResult(BaseModel):
    title: str
    url: str
    is_cited: bool


class Grade(BaseModel):
    rubric: str
    judge: str
    verdict: Literal["pass", "fail", "none"]
    reason: str  # the judge's, or why there is no verdict
    tokens: int = 0
    cost: float | None = None

    @property
    def failure(self) -> Failure | None:
        if self.verdict == "pass":
            return None
        words = _("The judge “%s” failed it.") if self.verdict == "fail" else _("The judge “%s” gave no clear verdict.")
        expected = _("a reply that meets this rubric: %s") % self.rubric
        return Failure(expected=expected, actual=f"{words % self.judge} {self.reason}")


class TurnResult(BaseModel):
    say: str
    attached: list[str] = []
    reply: str = ""
    calls: list[CallResult] = []
    sources: list[SourceResult] = []
    # These three are the agent's. The judge's are in `grades`.
    seconds: float = 0
    tokens: int = 0
    cost: float | None = None  # None without prices
    setup_seconds: float = 0  # those of `seconds` before the model was asked, as for starting its services
    grades: list[Grade] = []
    failures: list[Failure] = []

    @property
    def answer_seconds(self) -> float:
        """For comparing. Whichever version runs first starts the services, and would always seem the slower."""
        return max(self.seconds - self.setup_seconds, 0)

    @property
    def found_titles(self) -> list[str]:
        return list(dict.fromkeys(source.title for source in self.sources))

    @property
    def cited_titles(self) -> list[str]:
        return list(dict.fromkeys(source.title for source in self.sources if source.is_cited))

    @property
    def passed_grades(self) -> list[Grade]:
        """The others are among the failures."""
        return [grade for grade in self.grades if grade.verdict == "pass"]


class Attempt(BaseModel):
    """One conversation."""

    turns: list[TurnResult]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not any(turn.failures for turn in self.turns)


class ScriptResult(BaseModel):
    name: str
    source: str  # its file, or the agent that keeps it
    other_llm: str | None = None  # the LLM config that answered in place of the agent's own
    attempts: list[Attempt]

    @property
    def title(self) -> str:
        return f"{self.name}, on {self.other_llm}" if self.other_llm else self.name

    @property
    def passes(self) -> int:
        return sum(attempt.passed for attempt in self.attempts)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return self.passes == len(self.attempts)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_rate(self) -> float:
        return self.passes / len(self.attempts)


def held_for(call: Call) -> list[str]:
    """A rule whose group is gone holds a call for nobody: it refuses it."""
    return [group.name for each in call.decisions if each.how == "nobody_to_ask" for group in each.approvers]


def cost_of(reply: Reply) -> float | None:
    cost = reply.usage.cost
    return None if cost is None else float(cost)


def written_call(tool: str, arguments: dict[str, Any] | None) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}" if arguments else tool
