"""The conversation that a program sends, with what the agent itself did in it put back."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from agents.runtime.client_options import CLIENT
from agents.runtime.model import AnsweredCall, AssistantMessage, Exchange, Image, UserMessage
from agents.runtime.reply import Reply
from agents.runtime.sources import Source
from agents.runtime.tools import OfferedTool
from chatproject.core.refusals import Refusal
from conversations.turns.clients import handovers
from conversations.turns.clients.handovers import Carrier, HandedCall, Handovers, State

NOT_SENT = "The calling program did not send this call's result. It may have run."


@dataclass(frozen=True, kw_only=True)
class ClientCall:
    """A call that the program ran, under the id and name by which it knows it."""

    id: str
    name: str
    arguments: dict[str, Any]
    result: str
    images: tuple[Image, ...] = ()

    @cached_property
    def handed(self) -> HandedCall | None:
        """None for a call that another model made, or that was made up as an example."""
        return HandedCall.of(self.id)


@dataclass(frozen=True)
class ClientRound:
    text: str
    calls: tuple[ClientCall, ...] = ()


ClientExchange = Sequence[UserMessage | ClientRound]


class TurnGone(Refusal):
    code = "turn_expired"


class IdChanged(Refusal):
    code = "tool_call_id_changed"


@dataclass
class ClientHistory:
    """What a turn begins with."""

    carrier: Carrier
    stored_chars: dict[str, int]  # how much was read of each turn that it rests on, by key
    exchanges: list[Exchange] = field(default_factory=list)
    client_names: dict[str, str] = field(default_factory=dict)  # of the program's tools, by the ids of their calls
    passages: list[Source] = field(default_factory=list)
    long_results: dict[str, str] = field(default_factory=dict)
    images: dict[str, bytes] = field(default_factory=dict)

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


def restore(rows: Handovers, exchanges: Sequence[ClientExchange]) -> ClientHistory:
    """Refuses if the agent's own calls cannot be found, since a model that does not see them would make them again."""
    messages = [message for exchange in exchanges for message in exchange]
    calls = _calls_in(messages)
    turn_keys = {call.handed.turn_key for call in calls if call.handed}
    states = rows.load(turn_keys) if turn_keys else {}
    stored_chars = {key: sum(state.chars for state in turn) for key, turn in states.items()}
    history = ClientHistory(_carrier(rows, exchanges[-1], states), stored_chars)
    restorer = _Restorer(history, states, calls)
    # A turn that has been answered can do without them, like any in which no call was handed back.
    unanswered = _calls_in(takewhile(lambda message: not _is_answer(message), reversed(messages)))
    if any(call.handed and call.handed.needs_row and not restorer.has(call.handed) for call in unanswered):
        raise TurnGone(
            "The agent ran tools of its own before a tool call in this turn, and their results are not here: "
            f"they are kept for {handovers.lifetime().days} days after their last use, for the same user and agent. "
            "Nothing was run. Ask again without that turn."
        )
    history.exchanges = [tuple(restorer.messages(exchange)) for exchange in exchanges]
    return history


def _is_answer(message: UserMessage | ClientRound) -> bool:
    return isinstance(message, ClientRound) and not message.calls


def _calls_in(messages: Iterable[UserMessage | ClientRound]) -> list[ClientCall]:
    return [call for message in messages if isinstance(message, ClientRound) for call in message.calls]


def _carrier(rows: Handovers, exchange: ClientExchange, states: dict[str, list[State]]) -> Carrier:
    question = exchange[0].text if isinstance(exchange[0], UserMessage) else ""
    calls = _calls_in(exchange)
    turn_keys = [call.handed.turn_key for call in calls if call.handed]
    if turn_keys:
        has_own_calls = any(handovers.has_own_calls(state.reply) for state in states.get(turn_keys[-1], ()))
        return Carrier(turn_key=turn_keys[-1], question=question, brings_results=True, follows_own_calls=has_own_calls)
    # A likeness cannot tell two conversations apart, so it is no ground for showing one's results to the other.
    if calls and rows.awaits_any([handovers.fingerprint(question, call.name, call.arguments) for call in calls]):
        raise IdChanged(
            "A tool call of this conversation came back under another id. The agent needs the id that it gave "
            "to find the tools that it has already run. Nothing was run. Send each id as you got it."
        )
    return Carrier(question=question)


class _Restorer:
    """Gives out each stored row once, in order. Those that the program has no call of give the agent's rounds only."""

    def __init__(self, history: ClientHistory, states: dict[str, list[State]], calls: list[ClientCall]) -> None:
        self._history = history
        self._unshown = {key: deque(turn) for key, turn in states.items()}
        self._stored = {(key, call) for key, turn in states.items() for state in turn for call in state.reply.calls}
        self._shown_calls: set[str] = set()
        self._answers = {call.handed.call_id: call for call in calls if call.handed}
        self._calls_left = Counter(call.handed.turn_key for call in calls if call.handed)

    def has(self, handed: HandedCall) -> bool:
        return (handed.turn_key, handed.call_id) in self._stored

    def messages(self, exchange: ClientExchange) -> Iterator[UserMessage | AssistantMessage]:
        said = ""  # by the row that was shown last. The answer that the program got begins with it
        for message in exchange:
            if isinstance(message, UserMessage):
                yield message
            elif not message.calls:
                yield AssistantMessage(text=message.text.removeprefix(said).lstrip())
            else:
                yield from self._round(message)
                for reply in self._rest_of_turns(message):
                    said = reply.text.strip()
                    yield from self._messages_of(reply)

    def _round(self, sent: ClientRound) -> Iterator[AssistantMessage]:
        text, others = sent.text, []
        for call in sent.calls:
            if call.handed and self.has(call.handed):
                text = ""  # the row has it
                while call.handed.call_id not in self._shown_calls:
                    yield from self._messages_of(self._next_reply(call.handed.turn_key))
            else:
                others.append(self._as_sent(call))
        if others:
            yield AssistantMessage(text=text, calls=tuple(others))

    def _rest_of_turns(self, sent: ClientRound) -> Iterator[Reply]:
        """What the agent did after the last results that the program has of a turn."""
        for turn_key in (call.handed.turn_key for call in sent.calls if call.handed):
            self._calls_left[turn_key] -= 1
            while not self._calls_left[turn_key] and self._unshown.get(turn_key):
                yield self._next_reply(turn_key)

    def _next_reply(self, turn_key: str) -> Reply:
        """What its results refer to comes within reach."""
        state, history = self._unshown[turn_key].popleft(), self._history
        reply = state.reply
        if self._answers.keys().isdisjoint(reply.calls):
            reply = handovers.own_rounds(reply)
        self._shown_calls.update(reply.calls)
        history.passages += [source for source in reply.sources.all if source.place]
        history.long_results.update(state.long_results)
        history.images.update(state.images)
        return reply

    def _messages_of(self, reply: Reply) -> Iterator[AssistantMessage]:
        handed = {call.call_id for call in handovers.handed_back(reply)}
        for message in reply.as_messages():
            calls = (self._with_answer(call) if call.call_id in handed else call for call in message.calls)
            yield replace(message, calls=tuple(calls))

    def _with_answer(self, stored: AnsweredCall) -> AnsweredCall:
        """With the program's arguments too, since a person may have corrected them before the tool ran."""
        call = self._answers.get(stored.call_id)
        if not call:
            return replace(stored, result=NOT_SENT)
        self._history.client_names[stored.call_id] = call.name
        arguments = stored.arguments if call.arguments == stored.arguments else call.arguments  # in the model's order
        return replace(stored, arguments=arguments, result=call.result, images=call.images, is_error=False)

    def _as_sent(self, call: ClientCall) -> AnsweredCall:
        names = self._history.client_names
        call_id = hashlib.sha256(f"{len(names)} {call.id!a}".encode()).hexdigest()[:9]  # in the form of our own
        names[call_id] = call.name
        return AnsweredCall(
            call_id=call_id, name=call.name, arguments=call.arguments, result=call.result, images=call.images
        )
