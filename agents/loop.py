"""The one tool loop: ask the model, run the calls that it asks for, and ask again."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Literal

from django.conf import settings

from agents.calls import CallRunner, Hooks, Tools, requested
from agents.llm.rounds import stream_round
from agents.llm.types import Completed, Exchange, Prompt, ToolSpec, UserMessage
from agents.parts import Notice, NoticeCode, Part, Reasoning, RoundEnded, Text
from agents.reply import ROUND_SEPARATOR, Reply
from agents.snapshots import AgentSnapshot

CONTINUE = UserMessage("Your reply was cut off. Carry on from where it stopped, without repeating any of it.")


@dataclass(frozen=True)
class Finished:
    """The loop's last event. It closes the reply and is not sent to readers."""

    status: Literal["complete", "truncated", "awaiting_approval"]


async def generate_with_tools(
    agent: AgentSnapshot, history: tuple[Exchange, ...], reply: Reply, tools: Tools, hooks: Hooks
) -> AsyncGenerator[Part | Finished, None]:
    """Extend `reply`, which may be new or half done, and yield each part as it is added.

    `history` ends with the exchange that is being answered. A tool is called only after its
    ToolStarted has been consumed, so a consumer that commits that part first has a record of every
    call. Raises LLMError; however it ends, `reply` keeps all that happened.
    """
    for notice in tools.notices:
        if notice not in reply.parts:
            yield reply.add(notice)
    while True:
        async with aclosing(CallRunner(reply, tools, hooks).settle()) as parts:
            async for part in parts:
                yield part
        if reply.waiting_calls:
            yield Finished("awaiting_approval")
            return
        await hooks.before_round()
        round_ = _Round(agent, reply, tools)
        async with aclosing(round_.run(_prompt(agent, history, reply, tools))) as parts:
            async for part in parts:
                yield part
        if round_.cut_by:
            yield reply.add(Notice(round_.cut_by))
        if not reply.open_calls:
            yield Finished("truncated" if round_.cut_by else "complete")
            return


def _prompt(agent: AgentSnapshot, history: tuple[Exchange, ...], reply: Reply, tools: Tools) -> Prompt:
    so_far = tuple(message for message in reply.as_messages() if message.text or message.calls)
    nudge = (CONTINUE,) if so_far and not so_far[-1].calls else ()
    return Prompt(
        system=agent.system_prompt,
        exchanges=(*history[:-1], history[-1] + so_far + nudge),
        tools=tuple(ToolSpec(tool.offered_name, tool.description, tool.parameters) for tool in tools.tools),
    )


class _Round:
    """One request to the model."""

    def __init__(self, agent: AgentSnapshot, reply: Reply, tools: Tools) -> None:
        self.agent, self.reply, self.tools = agent, reply, tools
        self.cut_by: NoticeCode | None = None
        self._began = time.monotonic()
        self._first_token_ms: int | None = None
        self._separator = ROUND_SEPARATOR if reply.has_text else ""

    async def run(self, prompt: Prompt) -> AsyncGenerator[Part, None]:
        if self._is_too_long():
            return
        async with aclosing(stream_round(self.agent.llm, prompt)) as events:
            async for event in events:
                match event:
                    case Text() | Reasoning():
                        yield self.reply.add(self._placed(event))
                        if self._is_too_long():
                            return
                    case Notice() if event not in self.reply.parts:
                        yield self.reply.add(event)
                    case Completed():
                        for part in self._closing_parts(event):
                            yield self.reply.add(part)

    def _placed(self, piece: Text | Reasoning) -> Text | Reasoning:
        if self._first_token_ms is None:
            self._first_token_ms = self._elapsed_ms()
        if self._separator and isinstance(piece, Text):
            piece, self._separator = Text(self._separator + piece.text), ""
        return piece

    def _is_too_long(self) -> bool:
        if self.reply.chars > settings.MAX_REPLY_CHARS:
            self.cut_by = "length_limit"
        return self.cut_by is not None

    def _closing_parts(self, completed: Completed) -> list[Part]:
        self.cut_by = completed.cut_by or self._limit_reached(len(completed.calls))
        ended = RoundEnded(
            llm=completed.llm,
            model=completed.model,
            prompt_tokens=completed.prompt_tokens,
            completion_tokens=completed.completion_tokens,
            first_token_ms=self._first_token_ms or self._elapsed_ms(),
            duration_ms=self._elapsed_ms(),
            origin=completed.origin,
            # An echo that speaks of calls which we drop would be refused later.
            echo={} if self.cut_by else completed.echo,
        )
        return [ended] if self.cut_by else [ended, *(requested(call, self.tools) for call in completed.calls)]

    def _limit_reached(self, calls: int) -> NoticeCode | None:
        if calls > settings.MAX_CALLS_PER_ROUND:
            return "call_limit"
        return "round_limit" if calls and self.reply.tool_rounds >= self.agent.max_rounds else None

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._began) * 1000)
