"""What a turn does where the loop asks its caller."""

import logging
from typing import Any

from django.db import DatabaseError

from agents.calls import Hooks
from agents.database import query, transact
from agents.parts import FileRef, QuestionAsked, ToolRequested
from agents.tools.types import ResultFile
from conversations.models import Attachment
from conversations.turns.job import Job
from conversations.turns.questions import wait_for_answer
from conversations.usage.budgets import check_budgets

logger = logging.getLogger(__name__)


class TurnHooks(Hooks):
    def __init__(self, job: Job) -> None:
        self.job = job

    async def before_round(self) -> None:
        # The turn's earlier rounds are in the sums: each was committed with the results of its calls.
        if self.job.budgets:
            await query(check_budgets, self.job.budgets, self.job.user_id, self.job.agent.llm)

    def before_tool(self, request: ToolRequested) -> bool | None:
        return None if self.job.approve is None else request.name in self.job.approve

    async def answer(self, question: QuestionAsked) -> dict[str, Any] | None:
        return await wait_for_answer(question) if self.job.approve is None else None

    async def keep_files(self, files: tuple[ResultFile, ...]) -> tuple[FileRef, ...]:
        if not self.job.session_id:
            return ()
        try:
            return tuple([await transact(self._keep, file) for file in files])
        except (OSError, DatabaseError):
            logger.exception("Turn %s could not keep a tool's file", self.job.turn_id)
            return ()

    def _keep(self, file: ResultFile) -> FileRef:
        kept = Attachment.objects.create_with_file(
            file.data,
            user_id=self.job.user_id,
            session_id=self.job.session_id,
            name=file.name[:255],
            media_type=file.media_type[:100],
        )
        return FileRef(str(kept.pk), kept.name, kept.media_type)
