"""What read_result can reach: the results and messages of a turn's own chat, or of the turn alone if it has none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from json import dumps

from django.db.models import TextField
from django.db.models.functions import Cast

from agents.runtime.builtins import LOOKUPS
from agents.runtime.excerpts import EARLIER, handle
from agents.runtime.model import AnsweredCall, AssistantMessage, Exchange, UserMessage, calls_in
from agents.runtime.parts import load_parts
from agents.runtime.reply import Reply
from agents.runtime.windows import Window, number_of
from agents.tools.builtin.reader import Readable
from chatproject.core.refusals import Unavailable
from chatproject.core.storage import read_file, turn_files
from conversations.models import Attachment, Message
from conversations.turns.history import exchanges_newest_first
from conversations.turns.job import Job

# A search of the chat takes in whole long results, newest first, up to this. Others are named by their handles.
MAX_SEARCHED_CHARS = 20_000_000
_SHORT_CHARS = 1000  # a longer result would bury the messages around it

Section = tuple[str, str]  # a heading and a text


class Archive:
    def __init__(self, job: Job, history: tuple[Exchange, ...]) -> None:
        self._job, self._history = job, history

    async def find(self, result_id: str) -> Readable | None:
        # Taken here, since the reply grows while the other thread works.
        exchanges = (*self._history[:-1], self._history[-1] + self._job.reply.as_messages())
        if result_id == EARLIER:
            return await turn_files.query(self._earlier, exchanges)
        if not (result_id.isascii() and result_id.isalnum()):
            return None
        return await turn_files.query(self._result, exchanges, result_id)

    def context_tokens(self) -> int | None:
        """That of the model which is reading. A fallback or a local server may hold less than the config says."""
        window = self._job.reply.window or Window()
        sizes = [window.context_tokens or self._job.agent.llm.context_tokens, window.budget_tokens]
        return min(filter(None, sizes), default=None)

    def _result(self, exchanges: tuple[Exchange, ...], call_id: str) -> Readable | None:
        for source in (exchanges, self._replies_naming(call_id)):
            for call in (call for exchange in source for call in calls_in(exchange)):
                if call.call_id == call_id:
                    return Readable(self._whole(call))
        return None

    def _replies_naming(self, call_id: str) -> Iterator[Exchange]:
        if self._job.session_id:
            messages = Message.objects.filter(session=self._job.session_id).current()
            naming = messages.alias(written=Cast("parts", TextField())).filter(written__contains=f'"{call_id}"')
            for parts in naming.values_list("parts", flat=True)[:1]:  # any later one only quotes it
                yield Reply(load_parts(parts)).as_messages()

    def _whole(self, call: AnsweredCall) -> str:
        if not call.whole_chars:
            return call.result
        if call.call_id in self._job.long_results:
            return self._job.long_results[call.call_id]
        if call.whole_file and self._job.session_id:
            for kept in Attachment.objects.filter(session=self._job.session_id, pk=call.whole_file).only("file"):
                try:
                    return read_file(kept.file.name).decode()
                except FileNotFoundError:
                    break
                except Unavailable:
                    return f"[The middle of this result cannot be read now, as the storage is down.]\n{call.result}"
        return f"[The middle of this result could not be kept. Only its start and end are here.]\n{call.result}"

    def _earlier(self, exchanges: tuple[Exchange, ...]) -> Readable:
        """The whole chat but the question in hand, since a model cannot tell where a fact was lost from its view.

        Long results follow all messages. This turn comes last, so that its calls move no offset.
        """
        *past, this_turn = exchanges
        if self._job.session_id:
            unread = exchanges_newest_first(self._job.session_id, number_of(exchanges, 0), self._job.agent.llm)
            past = [*reversed([each.exchange for each in unread]), *past]
        unsearched, chars = [], 0
        for call in reversed([call for exchange in (*past, this_turn) for call in calls_in(exchange)]):
            chars += call.whole_chars
            if call.whole_chars and chars > MAX_SEARCHED_CHARS:
                unsearched.append(call.call_id)
        messages = [message for exchange in past for message in exchange]
        readable = _joined([*self._sections(messages, unsearched), *self._sections(this_turn[1:], unsearched)])
        return replace(readable, is_chat=True, unsearched=tuple(unsearched))

    def _sections(self, messages: Sequence[UserMessage | AssistantMessage], unsearched: list[str]) -> Iterator[Section]:
        long_results: list[Section] = []
        for message in messages:
            if isinstance(message, UserMessage):
                if message.data_text:
                    yield "data from another system, which the user did not write", message.data_text
                yield "the user's message", message.given_text
                continue
            if message.text:
                yield "your reply", message.text
            for call in message.calls:
                if call.name in LOOKUPS:  # they only repeat what is here already, or can be found again
                    continue
                heading = f"your call of {call.name} ({handle(call.call_id)})"
                result = call.result if call.call_id in unsearched else self._whole(call)
                if len(result) > _SHORT_CHARS:
                    long_results.append((f"the result of {heading}", result))
                    result = f"[Its {call.size:,} characters follow further on.]"
                yield heading, f"{dumps(call.arguments, ensure_ascii=False)}\n{result}"
        yield from long_results


def _joined(sections: list[Section]) -> Readable:
    texts, headings, offset = [], [], 0
    for heading, text in sections:
        headings.append((offset, heading))
        texts.append(f"--- {heading} ---\n{text}\n")
        offset += len(texts[-1])
    return Readable("".join(texts), tuple(headings))
