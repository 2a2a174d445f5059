"""What came before a turn: the conversation and its files."""

from collections.abc import Sequence

from agents.runtime.model import History
from agents.runtime.tools import OfferedTool
from chatproject.core.database import query
from conversations.models import Attachment
from conversations.turns.history import load_history
from conversations.turns.job import Job
from conversations.turns.long_files import files_by_message


class Past:
    """A chat's current branch, or the exchanges that came with the job."""

    def __init__(self, job: Job) -> None:
        self.job = job

    async def files(self) -> list[list[Attachment]]:
        """Those of each message that has any."""
        return await query(files_by_message, self.job) if self.job.has_files else []

    async def history(self) -> History:
        """Ask once the files have been measured."""
        return History(self.job.history) if self.job.history else await query(load_history, self.job)

    def as_offered(self, history: History, tools: Sequence[OfferedTool]) -> History:
        """The history as it is sent beside these tools."""
        return history

    async def forget(self) -> None:
        """Delete what was stored only for the length of the turn."""
