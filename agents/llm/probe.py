"""A quick test of an LLM config, for staff."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from difflib import get_close_matches

from django.utils.translation import gettext as _

from agents.llm.client import Client, listed_models
from agents.llm.config import Endpoint
from agents.llm.errors import Cause, Failure, RoundFailed, staff_hint
from agents.llm.local_servers import may_be_self_hosted, real_context
from agents.llm.retries import Retries, failure_of
from agents.llm.rounds import as_round_failure, endpoint_of
from agents.runtime.model import (
    AnsweredCall,
    AssistantMessage,
    Completed,
    Failed,
    ModelEvent,
    Prompt,
    Sending,
    ToolSpec,
    UserMessage,
)
from agents.runtime.parts import Reasoning, Text
from agents.runtime.snapshots import LLMSnapshot

STEP_SECONDS = 60
_ROOMY_CONTEXT_TOKENS = 8192
_QUESTION = UserMessage("What is 17 plus 25? Use the add tool.")
_ADD = ToolSpec(
    "add",
    "Add two numbers.",
    {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}, "required": ["a", "b"]},
)


@dataclass(frozen=True)
class Step:
    title: str
    ok: bool
    detail: str
    answered: bool = False  # so the model is not down
    context_tokens: int | None = None  # the server's real context, which the config should now state


async def probe(llm: LLMSnapshot) -> list[Step]:
    """Never raises, retries or falls back. It closes its own connections, so any event loop will do."""
    try:
        endpoint = await endpoint_of(llm)
    except Exception as error:
        return [Step(_("Find the server"), False, as_round_failure(llm, error).detail)]
    async with aclosing(Client()) as client:
        checks = _Checks(llm, endpoint, client)
        models = await checks.run(_("List models"), checks.list_models)
        reply = await checks.run(_("Stream a reply"), checks.stream_reply)
        if not reply.ok:
            return [models, reply]
        if not models.ok:
            models = Step(models.title, True, _("This server gives no list, and chatting needs none."))
        steps = [models, replace(reply, answered=True), await checks.run(_("Call a tool"), checks.call_tool)]
    if may_be_self_hosted(llm) and (context_tokens := await real_context(llm, endpoint)):
        steps.append(_context_step(llm.context_tokens, context_tokens))
    return steps


def _context_step(stated: int | None, real: int) -> Step:
    """A smaller size than the server's may be meant, to keep requests cheap or quick."""
    is_kept = stated is not None and stated <= real
    detail = _("The server gives this model %(tokens)d tokens.") % {"tokens": real}
    if not is_kept:
        detail += " " + _("That is now its context size.")
    elif stated != real:
        detail += " " + _("Its context size stays at %(tokens)d. Raise that to use them all.") % {"tokens": stated}
    if real < _ROOMY_CONTEXT_TOKENS:
        detail += " " + _("That is little for tools and documents. Raise it on the server if you can, and test again.")
    return Step(_("Find the context size"), True, detail, context_tokens=None if is_kept else real)


@dataclass
class _Checks:
    llm: LLMSnapshot
    endpoint: Endpoint
    client: Client

    async def run(self, title: str, check: Callable[[], Awaitable[tuple[bool, str]]]) -> Step:
        try:
            async with asyncio.timeout(STEP_SECONDS):
                return Step(title, *await check())
        except TimeoutError:
            failed = RoundFailed(self.llm.name, Cause.SILENT, f"No result in {STEP_SECONDS} seconds.")
        except Failure as failure:
            failed = failure_of(self.llm, self.endpoint, failure)
        except Exception as error:
            failed = as_round_failure(self.llm, error)
        return Step(title, False, f"{staff_hint(failed.cause)} {failed.detail}".strip())

    async def list_models(self) -> tuple[bool, str]:
        names = await listed_models(self.endpoint, self.llm.provider, self.llm.timeout_seconds)
        if self.llm.model in names or f"{self.llm.model}:latest" in names:  # Ollama adds that tag
            return True, _("Models listed: %(count)d, this one among them.") % {"count": len(names)}
        # Aliases and Azure's deployments are not listed, so only the next step can tell.
        nearest = self.endpoint.redact(", ".join(get_close_matches(self.llm.model, names, n=5, cutoff=0)))
        detail = _("Models listed: %(count)d, but none by this name. The nearest: %(names)s")
        return True, detail % {"count": len(names), "names": nearest or "-"}

    async def stream_reply(self) -> tuple[bool, str]:
        retries = self._retries(Prompt(system="Be brief.", exchanges=((UserMessage("Say hello."),),)))
        preset, began = retries.request.quirks, time.monotonic()
        async with aclosing(retries.stream(self.client)) as events:
            first = await _first_output(events)
        if isinstance(first, Completed):
            return False, _("The reply was cut off before its first token. Check the limits in the parameters.")
        detail = _("The first token came after %(ms)d ms.") % {"ms": (time.monotonic() - began) * 1000}
        if refused := retries.request.quirks.refuses - preset.refuses:
            detail += " " + _("Refused, and so left out: %(names)s.") % {"names": ", ".join(sorted(refused))}
        return True, detail

    async def call_tool(self) -> tuple[bool, str]:
        """Sends the result back too, since that is where signatures and reasoning get refused."""
        prompt = Prompt(exchanges=((_QUESTION,),), tools=(_ADD,))
        async with aclosing(self._retries(prompt).stream(self.client)) as stream:
            events = [event async for event in stream]
        end = next(event for event in events if isinstance(event, Completed))
        if not end.calls or any(call.problem or call.name != _ADD.name for call in end.calls):
            return False, _("The model made no usable tool call. It can chat, but may not suit an agent with tools.")
        round_ = AssistantMessage(
            text="".join(event.text for event in events if isinstance(event, Text)),
            reasoning="".join(event.text for event in events if isinstance(event, Reasoning)),
            calls=tuple(
                AnsweredCall(call_id="", name=call.name, arguments=call.arguments, result="42", echo=call.echo)
                for call in end.calls
            ),
            origin=end.origin,
            echo=end.echo,
        )
        answered = replace(prompt, exchanges=((_QUESTION, round_),))
        async with aclosing(self._retries(answered).stream(self.client)) as stream:
            await _first_output(stream)
        return True, _("The model called the tool and accepted its result.")

    def _retries(self, prompt: Prompt) -> Retries:
        return Retries(self.llm, self.endpoint, prompt, is_probe=True)


async def _first_output(events: AsyncIterator[ModelEvent]) -> ModelEvent:
    while isinstance(event := await anext(events), Sending | Failed):
        pass
    return event
