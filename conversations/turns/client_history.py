"""The conversation that a program sends, with what the agent itself did in it put back."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agents.runtime.client_options import CLIENT
from agents.runtime.model import AnsweredCall, AssistantMessage, Exchange, Image, UserMessage
from agents.runtime.parts import Part
from agents.runtime.reply import Reply
from agents.runtime.sources import Source
from agents.runtime.tools import OfferedTool
from chatproject.core.refusals import Refusal
from conversations.turns import handovers
from conversations.turns.handovers import HandedCall, State


@dataclass(frozen=True, kw_only=True)
class ClientCall:
    """A call that the program ran, under the id and name by which it knows it."""

    id: str
    name: str
    arguments: dict[str, Any]
    result: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class ClientRound:
    text: str
    calls: tuple[ClientCall, ...] = ()

    @property
    def handed(self) -> list[HandedCall]:
        """Those of its calls that came from here. Others were made by another model, or made up as examples."""
        return [handed for call in self.calls if (handed := HandedCall.of(call.id))]

    @property
    def digest(self) -> str:
        """The same each time that the program returns these results."""
        if not self.handed:
            return ""
        return hashlib.sha256(json.dumps(sorted([call.id, call.result] for call in self.calls)).encode()).hexdigest()


ClientExchange = Sequence[UserMessage | ClientRound]


class TurnGone(Refusal):
    code = "turn_expired"


@dataclass
class ClientHistory:
    """What a turn begins with."""

    exchanges: list[Exchange] = field(default_factory=list)
    follows: str = ""  # the digest of the results that end it
    rows: list[str] = field(default_factory=list)  # the names of the handovers that it rests on
    client_names: dict[str, str] = field(default_factory=dict)  # of the program's tools, by the ids of their calls
    passages: list[Source] = field(default_factory=list)
    long_results: dict[str, str] = field(default_factory=dict)
    images: dict[str, bytes] = field(default_factory=dict)

    def take_in(self, state: State, parts: list[Part]) -> Reply:
        """The reply that these of a state's parts make. What its results refer to comes within reach."""
        reply = Reply(parts)
        self.passages += [source for source in reply.sources.all if source.place]
        self.long_results.update(state.long_results)
        self.images.update(state.images)
        return reply

    def as_offered(self, exchanges: tuple[Exchange, ...], tools: Sequence[OfferedTool]) -> tuple[Exchange, ...]:
        """With the calls of the program's tools under the names that the model knows them by."""
        offered = {tool.name: tool.offered_name for tool in tools if tool.service_id == CLIENT}
        names = {call_id: offered[name] for call_id, name in self.client_names.items() if name in offered}

        def renamed(message: UserMessage | AssistantMessage) -> UserMessage | AssistantMessage:
            if isinstance(message, UserMessage) or not message.calls:
                return message
            calls = (replace(call, name=names.get(call.call_id, call.name)) for call in message.calls)
            return replace(message, calls=tuple(calls))

        return tuple(tuple(map(renamed, exchange)) for exchange in exchanges)


def restore(user_id: int, agent_id: int, exchanges: Sequence[ClientExchange]) -> ClientHistory:
    """Refuses if the agent's own calls are gone, since a model that cannot see them would make them again."""
    rounds = [message for exchange in exchanges for message in exchange if isinstance(message, ClientRound)]
    handed = [each for round_ in rounds for each in round_.handed]
    digests = {_digest_before(exchange, at) for exchange in exchanges for at in range(len(exchange))} - {""}
    states = handovers.load(user_id, agent_id, {each.key for each in handed}, digests) if handed else {}
    if any(each.needs_row and each.key not in states for each in handed):
        raise TurnGone(
            "The agent ran tools of its own before a tool call in this conversation, and their results are not here: "
            f"they are kept for {handovers.lifetime().days} days after their last use, for the same user and agent. "
            "Nothing was run. Start a new conversation, or leave that turn out."
        )
    last = exchanges[-1][-1]
    history = ClientHistory(follows=last.digest if isinstance(last, ClientRound) else "", rows=list(states))
    restorer = _Restorer(history, states, rounds)
    history.exchanges = [tuple(restorer.messages(exchange)) for exchange in exchanges]
    return history


def _digest_before(exchange: ClientExchange, at: int) -> str:
    """For an answer that follows results. Having no calls, it has no id that could name what came in between."""
    before, message = exchange[at - 1], exchange[at]
    if at and isinstance(before, ClientRound) and isinstance(message, ClientRound) and not message.calls:
        return before.digest
    return ""


class _Restorer:
    def __init__(self, history: ClientHistory, states: dict[str, State], rounds: list[ClientRound]) -> None:
        self._history, self._states = history, states
        # Some programs send parallel calls as one message each.
        self._answers = {
            handed.call_id: call for each in rounds for call in each.calls if (handed := HandedCall.of(call.id))
        }
        self._restored: set[str] = set()  # the ids of calls

    def messages(self, exchange: ClientExchange) -> Iterator[UserMessage | AssistantMessage]:
        for at, message in enumerate(exchange):
            if isinstance(message, UserMessage):
                yield message
            elif state := self._states.get(_digest_before(exchange, at)):
                reply = self._history.take_in(state, handovers.own_rounds(state.parts))
                yield from reply.as_messages()
                yield AssistantMessage(text=message.text.removeprefix(reply.text.strip()).lstrip())
            else:
                yield from self._rounds(message)

    def _rounds(self, sent: ClientRound) -> Iterator[AssistantMessage]:
        for handed in sent.handed:
            if handed.call_id not in self._restored and (state := self._states.get(handed.key)):
                reply = self._history.take_in(state, state.parts)
                self._restored.update(reply.calls, [handed.call_id])
                for message in reply.as_messages():
                    yield replace(message, calls=tuple(map(self._with_answer, message.calls)))
        others = [call for call in sent.calls if not self._was_restored(call)]
        if len(others) == len(sent.calls):
            yield AssistantMessage(text=sent.text, calls=tuple(map(self._as_sent, others)))
        elif others:
            yield AssistantMessage(calls=tuple(map(self._as_sent, others)))

    def _was_restored(self, call: ClientCall) -> bool:
        handed = HandedCall.of(call.id)
        return handed is not None and handed.call_id in self._restored

    def _with_answer(self, stored: AnsweredCall) -> AnsweredCall:
        """With the program's arguments too, since a person may have corrected them before the tool ran."""
        call = self._answers.get(stored.call_id)
        if not call:
            return stored
        self._history.client_names[stored.call_id] = call.name
        arguments = stored.arguments if call.arguments == stored.arguments else call.arguments
        return replace(stored, arguments=arguments, result=call.result, images=call.images, is_error=False)

    def _as_sent(self, call: ClientCall) -> AnsweredCall:
        names = self._history.client_names
        call_id = hashlib.sha256(f"{len(names)} {call.id!a}".encode()).hexdigest()[:9]  # in the form of our own
        names[call_id] = call.name
        return AnsweredCall(
            call_id=call_id, name=call.name, arguments=call.arguments, result=call.result, images=call.images
        )
