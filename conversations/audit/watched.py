"""Which models' changes are recorded. A test fails for a model that is in neither list."""

from dataclasses import dataclass

from conversations.models.audit import Kind


@dataclass(frozen=True)
class Watch:
    kind: Kind
    ignored: tuple[str, ...] = ()  # fields that the server keeps up by itself
    hidden: tuple[str, ...] = ()  # the record says that these changed, and not from or to what


WATCHED: dict[str, Watch] = {
    "agents.Rule": Watch(Kind.CONFIGURATION, ignored=("service_name", "approvers_name", "connections")),
    "conversations.Allowance": Watch(Kind.GRANT),
    "conversations.Budget": Watch(Kind.CONFIGURATION),
}

# Chats, records of what happened, and what is derived from something else.
UNWATCHED = {
    "conversations.ApprovalRequest",
    "conversations.AuditRecord",
}
