"""Telling staff of a model that fails every chat, which a fallback would otherwise hide from them."""

import logging
from contextlib import suppress

from django.db import DatabaseError

from agents.llm.errors import OUTAGES
from agents.models import LLMConfig
from agents.runtime.parts import RoundEnded
from agents.runtime.snapshots import LLMSnapshot
from chatproject.core.database import transact

logger = logging.getLogger(__name__)

_CAUSES = {cause.name.lower() for cause in OUTAGES}


class Outages:
    """Follows one turn's rounds. While its models work, it makes no query."""

    def __init__(self, llm: LLMSnapshot) -> None:
        self._failing = {each.name for each in llm.with_fallbacks if each.is_failing}

    async def note(self, end: RoundEnded) -> None:
        with suppress(DatabaseError):  # no reason to lose the reply. The next turn tries again
            await self._note(end)

    async def _note(self, end: RoundEnded) -> None:
        if end.outcome == "failed" and end.cause in _CAUSES:
            logger.error("The LLM config %s is failing: %s", end.llm, end.cause)
            self._failing.add(end.llm)
            await transact(LLMConfig.note_failure, end.llm, end.cause)
        elif end.outcome in ("complete", "cut") and end.llm in self._failing:
            logger.info("The LLM config %s answers again", end.llm)
            self._failing.remove(end.llm)
            await transact(LLMConfig.note_answer, end.llm)
