"""Which models' changes are recorded. A test fails for a model that is in neither list."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.config.secrets import mask_config
from agents.models import OAuthRecord
from chatproject.core.masking import mask_parameters, mask_url
from conversations.models.audit import Kind


@dataclass(frozen=True)
class Watch:
    """Encrypted fields, and those that the admin hides, are hidden here without being named."""

    kind: Kind
    ignored: tuple[str, ...] = ()  # fields that the server keeps up by itself
    hidden: tuple[str, ...] = ()  # the record says that these changed, and not from or to what
    masks: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)  # show the harmless parts of a field
    counts: Callable[[Any], bool] = lambda row: True  # a row that does not count is as good as absent
    named_by: str = ""  # the field that names a row which has no name of its own
    settings: tuple[str, ...] = ()  # with any, a row's coming or going is news only if one of these is set


def _is_connection(row: OAuthRecord) -> bool:
    return row.key == OAuthRecord.TOKENS and row.connected_at is not None


WATCHED: dict[str, Watch] = {
    "accounts.APIToken": Watch(Kind.TOKEN, ignored=("digest", "created_at", "last_used_at")),
    "accounts.OutsideID": Watch(Kind.GRANT, named_by="group"),
    # Anybody can ask for a link for anybody, so only those from staff count.
    "accounts.PasswordLink": Watch(
        Kind.TOKEN,
        ignored=("digest", "credentials", "mail", "is_from_staff"),
        counts=lambda link: link.is_from_staff,
        named_by="user",
    ),
    "accounts.User": Watch(
        Kind.GRANT,
        ignored=("last_login", "date_joined", "language", "logins_ended_at", "instructions"),
        hidden=("first_name", "last_name", "email"),  # these go when the account does
    ),
    "agents.Agent": Watch(Kind.CONFIGURATION),
    "agents.APIHosts": Watch(Kind.CONFIGURATION, ignored=("addresses", "routes"), named_by="service"),
    "agents.Embedder": Watch(
        Kind.CONFIGURATION,
        ignored=(
            *("is_checked", "space", "landmark", "unrelated_similarity", "related_similarity"),
            *("busy_until", "problem"),
        ),
        masks={"base_url": mask_url},
    ),
    "agents.KnowledgeBase": Watch(Kind.CONFIGURATION),
    "agents.LLMConfig": Watch(
        Kind.CONFIGURATION,
        ignored=("failure", "failing_since"),
        masks={"base_url": mask_url, "parameters": mask_parameters},
    ),
    "agents.MCPService": Watch(
        Kind.CONFIGURATION,
        ignored=(
            *("oauth_issuer", "oauth_unnamed_issuer", "oauth_report", "pinned_at", "checked_at", "last_error"),
            *("refused_at", "last_refusal", "is_stalled", "folder_key"),
        ),
        masks={"config": mask_config},
    ),
    "agents.OAuthRecord": Watch(
        Kind.GRANT, ignored=("key", "value", "expires_at", "wanted_scopes"), counts=_is_connection, named_by="service"
    ),
    "agents.Rule": Watch(Kind.CONFIGURATION, ignored=("service_name", "approvers_name", "connections", "servers")),
    "agents.PersonalKey": Watch(Kind.GRANT, ignored=("recipient", "saved_at", "refused_at"), named_by="service"),
    "agents.Tool": Watch(
        Kind.CONFIGURATION,
        ignored=("pending_definition", "accepted_digests", "pending_digest", "is_listed", "obstacle"),
        settings=("policy", "in_view", "ask_each_time"),
    ),
    "auth.Group": Watch(Kind.GRANT),
    "conversations.Allowance": Watch(Kind.GRANT, ignored=("tool_identity", "created_at")),
    "conversations.Budget": Watch(Kind.CONFIGURATION),
    "conversations.Share": Watch(Kind.GRANT, ignored=("key", "title", "digest", "file_ids", "created_at")),
    "conversations.Trigger": Watch(
        Kind.CONFIGURATION, ignored=("next_at", "failures", "failed_at"), hidden=("secret", "own_prompt")
    ),
    "publishing.ScriptAttachment": Watch(Kind.CONFIGURATION, ignored=("data",), hidden=("name",)),
    "publishing.StoredScript": Watch(
        Kind.CONFIGURATION,
        ignored=("updated_at", "quoted_user", "quoted_session"),
        hidden=("name",),  # one that is made of a chat is named after its first message
    ),
    "socialaccount.SocialAccount": Watch(
        Kind.GRANT, ignored=("last_login", "date_joined", "extra_data"), named_by="user"
    ),
}

UNWATCHED = {
    # Recorded in their own way, by events.py.
    "agents.AgentVersion",
    "agents.Document",
    # Chats.
    "conversations.Answer",
    "conversations.ApprovalRequest",
    "conversations.AttachedTable",
    "conversations.Attachment",
    "conversations.Checkpoint",
    "conversations.Feedback",
    "conversations.Handover",
    "conversations.Message",
    "conversations.Session",
    "conversations.SharedExchange",
    # Records of what happened.
    "admin.LogEntry",
    "conversations.AuditRecord",
    "conversations.DailyUsage",
    "conversations.Round",
    "conversations.SentPiece",
    "conversations.SentRequest",
    "conversations.ToolRun",
    "conversations.TriggerRun",
    "conversations.Turn",
    "publishing.Outcome",
    "publishing.Run",
    "publishing.ScriptChange",
    # What the server keeps for itself.
    "accounts.Applicant",
    "accounts.HeldName",
    "accounts.OutgoingMail",
    "agents.DocumentIndex",
    "agents.KeyCheck",
    "agents.Passage",
    "agents.Postings",
    "agents.VectorBatch",
    "auth.Permission",
    "chatproject.DiscardedFile",
    "chatproject.FirstRun",
    "chatproject.Machine",
    "chatproject.Receipt",
    "chatproject.Visit",
    "contenttypes.ContentType",
    "sessions.Session",
    # Tables of django-allauth that are not used.
    "account.EmailAddress",
    "account.EmailConfirmation",
    "socialaccount.SocialApp",
    "socialaccount.SocialToken",
}
