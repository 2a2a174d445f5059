"""One attempt at a turn, and how it ends."""

import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.utils.translation import gettext as _

from agents.runtime.approvals import ASK_OWNER, ApprovalPolicy
from agents.runtime.builtins import StandIn
from agents.runtime.calls import Tools
from agents.runtime.model import Exchange
from agents.runtime.reply import Reply
from agents.runtime.snapshots import AgentSnapshot, ServiceSnapshot
from agents.runtime.tools import ResultFile
from agents.tools.caller import Caller
from agents.tools.toolbox import open_toolbox
from conversations.models import Attachment, Budget, Status, Turn
from conversations.turns.clients.history import ClientHistory

ToolOpener = Callable[[Sequence[ServiceSnapshot], Caller], Awaitable[Tools]]


@dataclass(frozen=True, kw_only=True)
class Job:
    """One attempt at a turn: committed as running, and ready for a task."""

    turn_id: int
    owner: uuid.UUID
    started_at: datetime  # tells this attempt from a later one once it has given up its token
    caller: Caller
    agent: AgentSnapshot
    source: str
    session_id: int | None = None
    message_id: int | None = None
    has_files: bool = False  # whether its chat has any, on whichever branch
    budgets: tuple[Budget, ...] = ()  # those that covered the turn when this attempt began
    reply: Reply = field(default_factory=Reply)  # what earlier attempts saved
    history: tuple[Exchange, ...] | None = None  # None: the session's current branch
    policy: ApprovalPolicy = ASK_OWNER
    can_ask: bool = True  # whether anybody is there to approve a call or answer a tool
    open_tools: ToolOpener = open_toolbox
    stand_in: StandIn | None = None
    files: list[ResultFile] = field(default_factory=list)  # what tools return, if there is no chat to keep it
    long_results: dict[str, str] = field(default_factory=dict)  # likewise, by the ids of their calls
    images: dict[str, bytes] = field(default_factory=dict)  # and the model's copies of their images, by their own
    # For a program that sends the whole conversation. Its files are listed by the position of their exchange.
    client_history: ClientHistory | None = None
    sent_files: dict[int, list[Attachment]] = field(default_factory=dict)

    @property
    def user_id(self) -> int:
        return self.caller.user.pk


@dataclass(frozen=True)
class Ending:
    status: str
    error: str = ""
    detail: str = ""  # for staff

    @classmethod
    def of(cls, turn: Turn) -> "Ending":
        return cls(turn.status, turn.error, turn.error_detail)

    @property
    def is_error(self) -> bool:
        return self.status in (Status.FAILED, Status.INTERRUPTED)

    @property
    def failure(self) -> str:
        """Why a caller that cannot continue a reply has no whole answer. Blank if it has one."""
        if self.status == Status.INTERRUPTED:
            return _("The server stopped before this reply was finished.")
        return _("The reply was stopped.") if self.status == Status.STOPPED else self.error
