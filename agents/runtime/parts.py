"""The parts of a reply.

A reply is an append-only list of parts. The loop yields them, readers follow them and the database
stores them, so a live reply and a reloaded one are built from the same thing. They are a stored
format: give a new field a default, and rename nothing without a migration.
"""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from agents.runtime.client_options import CLIENT
from agents.runtime.links import Link
from agents.runtime.prices import Prices
from agents.runtime.result_tables import ResultTable
from agents.runtime.sources import Source
from agents.runtime.windows import Window


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    kind: Literal["text"] = "text"


@dataclass(frozen=True, slots=True)
class Reasoning:
    text: str
    kind: Literal["reasoning"] = "reasoning"


NoticeCode = Literal[
    "history_shortened",  # more of the chat is left out than before, to fit the context
    "images_refused",  # the provider refused a request until some were left out
    "image_limit",  # subject: how many the server takes in a request
    "prompt_cut",  # the server left out part of the prompt, and the model answered all the same
    "image_lost",  # one that the model drew
    "files_out_of_reach",  # the model takes no tools, so it cannot search a long file or query a table
    "parameter_refused",  # subject: a calling program's sampling parameter, which was left out
    "fallback_used",  # subject: the LLM config that answered
    "service_unavailable",  # subject: the service
    "connect_required",  # subject: the service, which the user must authorise first
    "key_required",  # subject, here and in the next five: the service
    "key_refused",
    "key_doubtful",  # its command ended as it started, which is how one refuses a key
    "email_required",
    "identity_unconfirmed",
    "identity_unfit",  # a name would be taken for an option or a path
    "question_not_asked",  # subject: the tool whose form nobody was there to fill in
    "question_expired",  # subject: the tool whose form or link was left unanswered
    "link_refused",  # subject: the tool whose link was not safe to show
    "file_lost",  # subject: a file that a tool returned
    "image_left_out",  # this and the next are only in a shared chat and its copies
    "unfinished",
    "output_limit",
    "content_filter",
    "round_limit",
    "call_limit",
    "length_limit",
    "time_limit",
]
# These say why a reply ended, which is no longer so once it is continued.
ENDING_NOTICES = {"output_limit", "content_filter", "round_limit", "call_limit", "length_limit", "time_limit"}
KEY_NOTICES = {"key_required", "key_refused", "key_doubtful"}
# With one of these, a service cannot be used by this user, though it may serve others.
CALLER_NOTICES = {*KEY_NOTICES, "email_required", "identity_unconfirmed", "identity_unfit"}


@dataclass(frozen=True, slots=True)
class Notice:
    """Something the user should know about how the reply came to be. Models never see it."""

    code: NoticeCode
    subject: str = ""
    service_id: int | None = None
    kind: Literal["notice"] = "notice"

    @property
    def asks_for_a_key(self) -> bool:
        return self.code in KEY_NOTICES


# A "retried" request failed and went to the same model again. An "interrupted" one lost its process.
RoundOutcome = Literal["running", "complete", "cut", "stopped", "retried", "failed", "interrupted"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """The tokens of one request, or of several. A figure that nobody reported is 0."""

    prompt_tokens: int = 0
    cached_tokens: int = 0  # those of the prompt that were read from the provider's cache
    written_tokens: int = 0  # those that were written to it
    completion_tokens: int = 0
    is_estimated: bool = False
    cost: Decimal | None = None  # only if every token has a price

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def as_json(self) -> dict[str, float]:
        counts: dict[str, float] = {
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": self.completion_tokens,
            "cached_tokens": self.cached_tokens,
        }
        if self.written_tokens:
            counts["cache_write_tokens"] = self.written_tokens
        if self.cost is not None:
            counts["cost"] = float(self.cost)
        if self.is_estimated:
            counts["estimated"] = True
        return counts


@dataclass(frozen=True, slots=True, kw_only=True)
class RoundRecord(Prices):
    """What is known of one request to the model, at its start or at its end. Its prices are those of that time."""

    number: int = 1
    llm: str = ""
    model: str = ""
    started_at: datetime | None = None
    outcome: RoundOutcome = "complete"
    cause: str = ""  # the kind of failure
    error: str = ""  # for staff; it can quote the chat
    wait_seconds: int = 0  # before the next request
    prompt_tokens: int = 0
    cached_tokens: int = 0
    written_tokens: int = 0
    completion_tokens: int = 0
    is_estimated: bool = False
    first_token_ms: int | None = None
    duration_ms: int | None = None
    window: Window | None = None  # unless the request held the whole chat
    # `echo` is what the provider wants back with this round; `origin` says which provider that is.
    origin: str = ""
    echo: dict[str, Any] = field(default_factory=dict)

    @property
    def was_taken(self) -> bool:
        return self.outcome in ("complete", "cut") or self.completion_tokens > 0

    @property
    def cost(self) -> Decimal | None:
        return self.cost_of(self.prompt_tokens, self.cached_tokens, self.written_tokens, self.completion_tokens)


@dataclass(frozen=True, slots=True, kw_only=True)
class RoundStarted(RoundRecord):
    """A request is on its way. This stands in for its RoundEnded until that comes, so a crash leaves a record."""

    outcome: RoundOutcome = "running"
    is_estimated: bool = True
    kind: Literal["round_started"] = "round_started"


@dataclass(frozen=True, slots=True, kw_only=True)
class RoundEnded(RoundRecord):
    """The request is over. The calls that it asked for follow."""

    kind: Literal["round_ended"] = "round_ended"


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolRequested:
    call_id: str  # ours, unique in a session
    offered_name: str  # what the model called
    name: str  # the server's own name for the tool
    service: str = ""
    service_id: int | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    read_only: bool = False
    problem: str = ""  # why the call cannot run
    made_up_addresses: tuple[str, ...] = ()  # with any, it needs approval even if its tool does not
    tool_identity: str = ""  # an approval holds only while the tool still has it
    is_withheld: bool = False  # it is from a shared chat, which left out its arguments and result
    echo: dict[str, Any] = field(default_factory=dict)
    kind: Literal["tool_requested"] = "tool_requested"

    @property
    def asks_for_its_address(self) -> bool:
        """A call that changes something would need approval without one too."""
        return self.read_only and bool(self.made_up_addresses)

    @property
    def is_for_client(self) -> bool:
        """Whether it is handed back to the calling program, which runs it."""
        return self.service_id == CLIENT and not self.problem


@dataclass(frozen=True, slots=True)
class Approvers:
    """A group of which one member must approve a call."""

    group_id: int | None  # None if the group has been deleted, so that nobody can
    name: str
    expires_at: datetime


@dataclass(frozen=True, slots=True)
class ApprovalRequested:
    """A call can get a second one, if a rule has come to apply since it was approved."""

    call_id: str
    approvers: tuple[Approvers, ...] = ()  # each must approve. With none, the chat's owner decides
    can_be_allowed: bool = False  # whether the owner may allow its tool for the whole chat
    kind: Literal["approval_requested"] = "approval_requested"


DecidedHow = Literal[
    "",  # by the turn's policy, or before this was recorded
    "owner",
    "allowance",  # the owner has allowed its tool for the whole chat
    "approver",
    "withdrawn",  # by the owner, while it waited for approvers
    "expired",
    "lapsed",  # it was approved, and then its round waited too long for the owner
    "nobody_to_ask",  # a rule applies, and this way in cannot wait
    "no_approvers",  # a rule applies, and its group has been deleted
]


@dataclass(frozen=True, slots=True)
class ApprovalDecided:
    call_id: str
    approved: bool
    how: DecidedHow = ""
    by: str = ""  # a username
    reason: str = ""
    approvers: tuple[Approvers, ...] = ()  # the groups that it speaks for
    kind: Literal["approval_decided"] = "approval_decided"


@dataclass(frozen=True, slots=True)
class ToolStarted:
    """Committed before the tool is called. A call that may have been sent is never sent again."""

    call_id: str
    kind: Literal["tool_started"] = "tool_started"


@dataclass(frozen=True, slots=True)
class ToolPostponed:
    """Its service is down, so the call cannot have run. The turn pauses, and a sweep tries again."""

    call_id: str
    was_started: bool
    kind: Literal["tool_postponed"] = "tool_postponed"


@dataclass(frozen=True, slots=True)
class ToolProgress:
    call_id: str
    progress: float
    total: float | None = None
    message: str = ""
    kind: Literal["tool_progress"] = "tool_progress"


@dataclass(frozen=True, slots=True)
class QuestionAsked:
    """A running tool asks the user to fill in a form or, with a `link`, to open a page (MCP's elicitation)."""

    call_id: str
    question_id: str
    message: str
    schema: dict[str, Any]
    link: Link | None = None
    scopes: tuple[str, ...] = ()  # with any, the call waits for the user to grant these at its service
    is_turned_away: bool = False  # the service has refused the call, which is sent again only after QuestionClosed
    kind: Literal["question_asked"] = "question_asked"


@dataclass(frozen=True, slots=True)
class QuestionClosed:
    call_id: str
    kind: Literal["question_closed"] = "question_closed"


@dataclass(frozen=True, slots=True)
class FileRef:
    id: str
    name: str
    media_type: str


@dataclass(frozen=True, slots=True)
class ImageDrawn:
    file: FileRef
    copy: FileRef | None = None  # converted, for a model that sees
    kind: Literal["image_drawn"] = "image_drawn"


# "skipped" and "denied" calls never reached the tool. An "unknown" one may or may not have taken effect.
ToolOutcome = Literal["ok", "error", "denied", "skipped", "unknown"]


@dataclass(frozen=True, slots=True)
class ToolEnded:
    call_id: str
    result: str
    outcome: ToolOutcome
    duration_ms: int | None = None
    files: tuple[FileRef, ...] = ()
    images: tuple[FileRef, ...] = ()  # converted copies of those files that the model sees
    whole_chars: int = 0  # the length of a long result, of which `result` then lacks the middle
    whole_file: str = ""  # the id of the one among `files` that holds it whole
    sources: tuple[Source, ...] = ()
    table: ResultTable | None = None  # what a query of the chat's tables gave
    kind: Literal["tool_ended"] = "tool_ended"

    @property
    def is_error(self) -> bool:
        return self.outcome != "ok"


@dataclass(frozen=True, slots=True)
class ToolRequeued:
    """A crash or a shutdown ended this call before it could take effect, and it is to run after all."""

    call_id: str
    kind: Literal["tool_requeued"] = "tool_requeued"


@dataclass(frozen=True, slots=True)
class SourcesAdded:
    """Sources that no call of this reply found: a provider's, or passages of earlier replies that it names."""

    sources: tuple[Source, ...]
    kind: Literal["sources_added"] = "sources_added"


@dataclass(frozen=True, slots=True)
class Continued:
    """The user asked an unfinished reply to go on. Its limits count from here."""

    kind: Literal["continued"] = "continued"


Part = (
    Text
    | Reasoning
    | ImageDrawn
    | Notice
    | RoundStarted
    | RoundEnded
    | ToolRequested
    | ApprovalRequested
    | ApprovalDecided
    | ToolStarted
    | ToolPostponed
    | ToolProgress
    | QuestionAsked
    | QuestionClosed
    | ToolEnded
    | ToolRequeued
    | SourcesAdded
    | Continued
)

_parts: TypeAdapter[list[Part]] = TypeAdapter(list[Annotated[Part, Field(discriminator="kind")]])


def dump_parts(parts: list[Part]) -> list[dict[str, Any]]:
    return _parts.dump_python(parts, mode="json")


def load_parts(stored: list[dict[str, Any]]) -> list[Part]:
    return _parts.validate_python(stored)
