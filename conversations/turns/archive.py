"""What read_result can reach: the results and messages of a turn's own chat, or of the turn alone if it has none."""

from collections.abc import Iterator
from contextlib import suppress
from json import dumps

from django.db.models import TextField
from django.db.models.functions import Cast

from agents.runtime.excerpts import EARLIER, handle
from agents.runtime.model import AnsweredCall, AssistantMessage, Exchange, UserMessage
from agents.runtime.parts import load_parts
from agents.runtime.reply import Reply
from agents.runtime.windows import NO_CUT, Cut, index_of
from agents.tools.builtin.reader import Readable
from chatproject.core.database import query
from conversations.models import Attachment, Message
from conversations.turns.history import exchanges_newest_first
from conversations.turns.job import Job

# A search of earlier messages takes in whole long results, newest first, up to this. Others are named by their handles.
MAX_SEARCHED_CHARS = 20_000_000
NOTHING_EARLIER = "Nothing has been left out: you can see the whole chat."


class Archive:
    def __init__(self, job: Job, history: tuple[Exchange, ...]) -> None:
        self._job, self._history = job, history

    async def find(self, result_id: str) -> Readable | None:
        # Taken here, since the reply grows while the other thread works.
        exchanges = (*self._history[:-1], self._history[-1] + self._job.reply.as_messages())
        if result_id == EARLIER:
            window = self._job.reply.window
            return await query(self._earlier, exchanges, window.cut if window else NO_CUT)
        if not (result_id.isascii() and result_id.isalnum()):
            return None
        return await query(self._result, exchanges, result_id)

    def _result(self, exchanges: tuple[Exchange, ...], call_id: str) -> Readable | None:
        for source in (exchanges, self._replies_naming(call_id)):
            for call in (call for exchange in source for call in _calls(exchange)):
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
                with suppress(FileNotFoundError), kept.file.open() as file:
                    return file.read().decode()
        return f"[The middle of this result could not be kept. Only its start and end are here.]\n{call.result}"

    def _earlier(self, exchanges: tuple[Exchange, ...], cut: Cut) -> Readable:
        """All that the cut leaves out or shortens, oldest first, so that an offset stays true as the chat goes on."""
        if cut == NO_CUT:
            return Readable(NOTHING_EARLIER)
        first = index_of(exchanges, cut.start[0])
        newest_first = [exchanges[first][: cut.start[1] + 1]] if cut.is_inside_exchange else []
        if self._job.session_id:
            stored = exchanges_newest_first(self._job.session_id, cut.start[0], self._job.agent.llm)
            newest_first += (each.exchange for each in stored)
        else:
            newest_first += reversed(exchanges[:first])
        sections: list[tuple[str, str]] = []
        chars = 0
        for exchange in newest_first:
            for message in reversed(exchange):
                of_message = list(self._sections(message, takes_whole=chars < MAX_SEARCHED_CHARS))
                chars += sum(len(text) for _heading, text in of_message)
                sections += reversed(of_message)
        return _joined(sections[::-1])

    def _sections(self, message: UserMessage | AssistantMessage, takes_whole: bool) -> Iterator[tuple[str, str]]:
        if isinstance(message, UserMessage):
            yield "the user's message", message.text
            return
        if message.text:
            yield "your reply", message.text
        for call in message.calls:
            if call.name != "read_result":  # it only repeats what is here already
                result = self._whole(call) if takes_whole else call.result
                arguments = dumps(call.arguments, ensure_ascii=False)
                yield f"your call of {call.name} ({handle(call.call_id)})", f"{arguments}\n{result}"


def _calls(exchange: Exchange) -> Iterator[AnsweredCall]:
    return (call for message in exchange if isinstance(message, AssistantMessage) for call in message.calls)


def _joined(sections: list[tuple[str, str]]) -> Readable:
    texts, headings, offset = [], [], 0
    for heading, text in sections:
        headings.append((offset, heading))
        texts.append(f"--- {heading} ---\n{text}\n")
        offset += len(texts[-1])
    return Readable("".join(texts), tuple(headings))
