"""What came before a program's turn. It sends the whole conversation, files included, with each request."""

from collections.abc import Sequence

from agents.runtime.model import History
from agents.runtime.tools import OfferedTool
from chatproject.core.database import query
from conversations.models import Attachment
from conversations.turns.clients.sent_files import forget_sent_files, with_sent_files
from conversations.turns.past import Past


class ClientPast(Past):
    async def files(self) -> list[list[Attachment]]:
        return list(self.job.sent_files.values())

    async def history(self) -> History:
        if self.job.sent_files:
            return await query(with_sent_files, self.job)
        return await super().history()

    def as_offered(self, history: History, tools: Sequence[OfferedTool]) -> History:
        assert self.job.client_history
        return History(self.job.client_history.as_offered(history.exchanges, tools))

    async def forget(self) -> None:
        if self.job.sent_files:
            await forget_sent_files(self.job)
