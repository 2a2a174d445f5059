"""What a list of parts amounts to: text, tool calls and their state, and rounds to send back to a model."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import groupby, takewhile
from typing import Literal

from agents.runtime.builtins import BUILT_IN, LOOKUPS
from agents.runtime.key_order import in_key_order
from agents.runtime.model import AnsweredCall, AssistantMessage, Image
from agents.runtime.parts import (
    ApprovalDecided,
    ApprovalRequested,
    Approvers,
    Continued,
    FileRef,
    ImageDrawn,
    Part,
    QuestionAsked,
    QuestionClosed,
    Reasoning,
    RoundEnded,
    RoundRecord,
    RoundStarted,
    SourcesAdded,
    Text,
    ToolEnded,
    ToolOutcome,
    ToolPostponed,
    ToolProgress,
    ToolRequested,
    ToolRequeued,
    ToolStarted,
    Usage,
)
from agents.runtime.sources import Sources
from agents.runtime.tokens import token_share
from agents.runtime.windows import Window

CALL_SEPARATOR = "\n\n"  # between two texts that a tool call separates

DENIED = "The user did not approve this call, so it was not run."
NOBODY_TO_ASK = "This call needs a person's approval, and nobody could be asked here, so it was not run."
DENIED_UNDER_RULE = {
    "approver": "This call needs the approval of {groups}, and {by} denied it, so it was not run.",
    "withdrawn": "This call needs the approval of {groups}, and the user withdrew the request, so it was not run.",
    "expired": "This call needs the approval of {groups}, and nobody decided in time, so it was not run.",
    "lapsed": "The approval of {groups} lapsed while this call waited for the user, so it was not run.",
    "nobody_to_ask": "This call needs the approval of {groups}, and nobody could be asked here, so it was not run.",
    "no_approvers": "This call needs the approval of {groups}, a group that no longer exists, so it was not run.",
}
BECAUSE_OF_ADDRESS = (
    "It needs approval because it holds an address that did not come from the user, the system prompt or another tool."
)
DREW = "(I drew an image, and the user has it.)"
NOT_RUN = "The reply ended before this call was run."
OUTCOME_UNKNOWN = (
    "The reply ended while this call was running, so its outcome is unknown: it may or may not have taken effect. "
    "Do not repeat it without checking first or asking the user."
)

# The request is reworded or shortened and sent again with no wait, which is not worth a word.
_MENDED_AT_ONCE = ("refused", "too_long")

_CLOSING_A_REQUEST = ("approver", "withdrawn", "expired")

CallState = Literal["queued", "awaiting_approval", "running"] | ToolOutcome


@dataclass
class Call:
    request: ToolRequested
    asked: bool = False
    can_be_allowed: bool = False
    approved: bool | None = None  # True only once everybody who must has approved
    waits_for: tuple[Approvers, ...] = ()  # the groups that have yet to decide
    decisions: tuple[ApprovalDecided, ...] = ()
    started: bool = False
    postponements: int = 0
    progress: ToolProgress | None = None
    question: QuestionAsked | None = None
    demanded_scopes: tuple[str, ...] = ()  # kept after the question has closed, since they can be granted later
    end: ToolEnded | None = None

    @property
    def id(self) -> str:
        return self.request.call_id

    @property
    def is_lookup(self) -> bool:
        return self.request.service_id == BUILT_IN and self.request.name in LOOKUPS

    @property
    def state(self) -> CallState:
        if self.end:
            return self.end.outcome
        if self.started:
            return "running"
        return "awaiting_approval" if self.asked and self.approved is None else "queued"

    @property
    def is_postponed(self) -> bool:
        return self.postponements > 0 and self.state == "queued"

    @property
    def may_have_changed_something(self) -> bool:
        return self.started and not self.request.read_only and self.state != "skipped"

    @property
    def rests_on_allowance(self) -> bool:
        """Whether it is approved only because its tool is allowed for the chat."""
        return bool(self.approved) and self.decisions[-1].how == "allowance"

    @property
    def approving_groups(self) -> set[int | None]:
        return {group.group_id for each in self.decisions if each.approved for group in each.approvers}

    @property
    def has_decision_to_act_on(self) -> bool:
        """Whether approvers were asked and it was decided, perhaps with its owner away, and nothing has come of it."""
        is_decided = any(each.how in _CLOSING_A_REQUEST for each in self.decisions)
        return self.is_postponed or (self.state == "queued" and is_decided)

    def note_decision(self, decision: ApprovalDecided) -> None:
        self.decisions += (decision,)
        if decision.approved:
            spoken_for = {group.group_id for group in decision.approvers}
            self.waits_for = tuple(group for group in self.waits_for if group.group_id not in spoken_for)
        else:
            self.waits_for = ()
        if not self.waits_for:
            self.approved = decision.approved

    def ending(self) -> ToolEnded:
        """How the call ended, or how it does if nothing more happens."""
        if self.end:
            return self.end
        is_turned_away = self.question and self.question.is_turned_away
        if self.started and not is_turned_away:
            return ToolEnded(self.id, OUTCOME_UNKNOWN, "unknown")
        if self.approved is False:
            return ToolEnded(self.id, self._denial(self.decisions[-1]), "denied")
        if self.waits_for:
            withdrawal = ApprovalDecided(self.id, False, "withdrawn", approvers=self.waits_for)
            return ToolEnded(self.id, self._denial(withdrawal), "denied")
        if self.state == "awaiting_approval":
            return ToolEnded(self.id, DENIED, "denied")
        return not_run(self)

    def _denial(self, decision: ApprovalDecided) -> str:
        if decision.how in DENIED_UNDER_RULE:
            groups = " and ".join(f"“{group.name}”" for group in decision.approvers)
            text = DENIED_UNDER_RULE[decision.how].format(groups=groups, by=decision.by)
        elif self.asked:
            text = DENIED
        elif self.request.asks_for_its_address:
            text = f"{NOBODY_TO_ASK} {BECAUSE_OF_ADDRESS}"
        else:
            text = NOBODY_TO_ASK
        if decision.reason:
            return f"{text} Their reason: {decision.reason}"
        return text


def not_run(call: Call) -> ToolEnded:
    return ToolEnded(call.id, NOT_RUN, "skipped")


class Reply:
    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self.parts: list[Part] = []
        self.calls: dict[str, Call] = {}
        self.sources = Sources()
        self.separator = ""  # what goes before the next text
        self._has_text = False
        self._rounds: dict[int, RoundRecord] = {}
        self._written: dict[int, float] = {0: 0}  # estimated tokens of text and reasoning, by round
        # Limits apply to these three, which start again when the user continues a reply.
        self.chars = 0
        self.tool_rounds = 0
        self.working_rounds: set[int] = set()  # those of them that did more than look something up
        self._messages: tuple[AssistantMessage, ...] = ()
        self.extend(parts)

    def extend(self, parts: Iterable[Part]) -> None:
        for part in parts:
            self.add(part)

    def add(self, part: Part) -> Part:
        match part:
            case Text():
                self.chars += len(part.text)
                self._has_text, self.separator = True, ""
                self._written[len(self._rounds)] += token_share(part.text)
            case Reasoning():
                self.chars += len(part.text)
                self._written[len(self._rounds)] += token_share(part.text)
            case RoundStarted() | RoundEnded():
                self._written.setdefault(part.number, 0)
                self._rounds[part.number] = part
            case ToolRequested():
                self.calls[part.call_id] = Call(part)
                self.separator = CALL_SEPARATOR if self._has_text else ""
                self.chars += len(str(part.arguments))
                self.tool_rounds += isinstance(self.parts[-1], RoundEnded)
                if part.offered_name not in LOOKUPS:
                    self.working_rounds.add(self.tool_rounds)
            case ApprovalRequested():
                call = self.calls[part.call_id]
                call.asked, call.approved, call.waits_for = True, None, part.approvers
                call.can_be_allowed = part.can_be_allowed
            case ApprovalDecided():
                self.calls[part.call_id].note_decision(part)
            case ToolStarted():
                self.calls[part.call_id].started = True
            case ToolPostponed():
                call = self.calls[part.call_id]
                call.started, call.postponements = False, call.postponements + 1
            case ToolProgress():
                self.calls[part.call_id].progress = part
            case QuestionAsked():
                call = self.calls[part.call_id]
                call.question, call.demanded_scopes = part, part.scopes
            case QuestionClosed():
                self.calls[part.call_id].question = None
            case ToolEnded():
                call = self.calls[part.call_id]
                call.end, call.question = part, None
                self.chars += len(part.result)
                self.sources.add(part.sources)
            case ToolRequeued():
                call = self.calls[part.call_id]
                call.started, call.end = False, None
            case SourcesAdded():
                self.sources.add(part.sources)
            case Continued():
                self.chars = self.tool_rounds = 0
                self.working_rounds.clear()
        self.parts.append(part)
        return part

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def rounds(self) -> list[RoundRecord]:
        """Each request as it ended. One that has not is estimated from what it wrote."""
        rounds = list(self._rounds.values())  # a copy, since checkpoints read this from another thread
        return [
            replace(
                each,
                completion_tokens=math.ceil(self._written[each.number]),
                outcome="running" if each is rounds[-1] else "interrupted",
            )
            if isinstance(each, RoundStarted)
            else each
            for each in rounds
        ]

    @property
    def usage(self) -> Usage:
        rounds = self.rounds
        costs = [each.cost for each in rounds if each.prompt_tokens or each.completion_tokens]
        return Usage(
            prompt_tokens=sum(each.prompt_tokens for each in rounds),
            cached_tokens=sum(each.cached_tokens for each in rounds),
            written_tokens=sum(each.written_tokens for each in rounds),
            cost=sum(filter(None, costs), Decimal(0)) if costs and None not in costs else None,
            completion_tokens=sum(each.completion_tokens for each in rounds),
            is_estimated=any(each.is_estimated for each in rounds),
        )

    @property
    def windows(self) -> list[Window]:
        """The last of each model, newest first. That of a refused request says nothing about what fits."""
        taken = [each.window for each in self.rounds if each.window and each.was_taken]
        return list({(each.model, each.context_tokens): each for each in taken}.values())[::-1]

    @property
    def window(self) -> Window | None:
        """That of the last request which a model took."""
        return next((each.window for each in reversed(self.rounds) if each.was_taken), None)

    @property
    def open_calls(self) -> list[Call]:
        return [call for call in self.calls.values() if not call.end]

    @property
    def waiting_calls(self) -> list[Call]:
        return [call for call in self.calls.values() if call.state == "awaiting_approval"]

    @property
    def postponed_calls(self) -> list[Call]:
        return [call for call in self.calls.values() if call.is_postponed]

    @property
    def has_decision_to_act_on(self) -> bool:
        return any(call.has_decision_to_act_on for call in self.calls.values())

    @property
    def unrun_calls(self) -> list[Call]:
        """Those that the reply's latest ending kept from running. The model has not been told of that."""
        latest = takewhile(lambda part: not isinstance(part, RoundStarted | Continued), reversed(self.parts))
        ended = {part.call_id for part in latest if isinstance(part, ToolEnded)}
        return [call for call in self.calls.values() if call.id in ended and call.end == not_run(call)]

    @property
    def approved_addresses(self) -> set[str]:
        return {each for call in self.calls.values() if call.approved for each in call.request.made_up_addresses}

    @property
    def is_retrying(self) -> bool:
        """Whether a request failed and the next, to the same model or its fallback, has brought nothing yet."""
        match self.parts[-2:]:
            case [*_, RoundEnded(outcome="retried", cause=cause)]:
                return cause not in _MENDED_AT_ONCE
            case [RoundEnded(outcome="retried" | "failed", cause=cause), RoundStarted()]:
                return cause not in _MENDED_AT_ONCE
        return False

    @property
    def drawn(self) -> list[FileRef]:
        return [part.file for part in self.parts if isinstance(part, ImageDrawn)]

    def close_calls(self) -> None:
        """Give a result to each call that has none. Doing it twice changes nothing."""
        self.extend(call.ending() for call in self.open_calls)

    def requeue_unrun_calls(self) -> None:
        """All of them, since an approved one may count on those before it."""
        self.extend(ToolRequeued(call.id) for call in self.unrun_calls)

    def as_messages(self) -> tuple[AssistantMessage, ...]:
        """Only tool calls end a message, so a text that was continued reads as if it had never been cut."""
        messages: list[AssistantMessage] = []
        for parts in self._split_rounds():
            is_continued = messages and not messages[-1].calls
            messages.append(self._as_message(parts, messages.pop() if is_continued else AssistantMessage()))
        for at, earlier in enumerate(self._messages[: len(messages)]):
            if earlier == messages[at]:
                messages[at] = earlier  # for the sake of its memo
        self._messages = tuple(messages)
        return self._messages

    def _split_rounds(self) -> Iterator[list[Part]]:
        current: list[Part] = []
        ended = False
        for part in self.parts:
            if isinstance(part, RoundEnded) and part.outcome not in ("complete", "cut"):
                continue  # it has neither calls nor an echo
            if ended and isinstance(part, Text | Reasoning | ImageDrawn | RoundEnded):
                yield current
                current, ended = [], False
            if isinstance(part, Text | Reasoning | ImageDrawn | RoundEnded | ToolRequested):
                current.append(part)
            if current and isinstance(part, RoundEnded | Continued):
                ended = True
        if current:
            yield current

    def _as_message(self, parts: list[Part], so_far: AssistantMessage) -> AssistantMessage:
        text = "".join(part.text for part in parts if isinstance(part, Text))
        end = next((part for part in parts if isinstance(part, RoundEnded)), RoundEnded())
        drawn = [part for part in parts if isinstance(part, ImageDrawn)]
        if drawn and not text.strip():  # without words, the round would seem never to have been
            text = DREW
        copies = (Image(each.copy.media_type, name=each.file.name, id=each.copy.id) for each in drawn if each.copy)
        return AssistantMessage(
            text=so_far.text + text if so_far.text else text.removeprefix(CALL_SEPARATOR),
            drawn=(*so_far.drawn, *copies),
            reasoning="".join(part.text for part in parts if isinstance(part, Reasoning)),
            calls=tuple(self._answered(part) for part in parts if isinstance(part, ToolRequested)),
            origin=end.origin,
            echo=in_key_order(end.echo),
        )

    def _answered(self, request: ToolRequested) -> AnsweredCall:
        end = self.calls[request.call_id].ending()
        return AnsweredCall(
            call_id=request.call_id,
            name=request.offered_name,
            arguments=in_key_order(request.arguments),
            result=end.result,
            is_error=end.is_error,
            images=tuple(Image(each.media_type, name=each.name, id=each.id) for each in end.images),
            echo=in_key_order(request.echo),
            whole_chars=end.whole_chars,
            whole_file=end.whole_file,
        )


def merged(parts: list[Part]) -> list[Part]:
    """The same parts with each run of text, or of reasoning, joined into one."""
    if len(parts) < 2:
        return parts
    result: list[Part] = []
    for kind, run in groupby(parts, type):
        if kind is Text or kind is Reasoning:
            result.append(kind("".join(part.text for part in run)))  # type: ignore[union-attr]
        else:
            result.extend(run)
    return result
