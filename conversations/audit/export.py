"""A record as a line of JSON."""

import json
import re
from datetime import datetime

from conversations.models import AuditRecord

# Every line has these, so that a program need not ask. The other keys are there where they have a value.
ALWAYS = frozenset({"id", "at", "kind", "user", "agent", "service", "tool", "decided_by", "outcome"})
_NOT_ASCII = re.compile(r"[^ -~]+")


def as_line(entry: AuditRecord) -> str:
    """Whatever could steer a terminal, or break or reorder the line, is escaped. Words stay readable."""
    values = {field.name: getattr(entry, field.name) for field in AuditRecord._meta.fields}
    kept = {name: value for name, value in values.items() if name in ALWAYS or value not in (None, "")}
    return _NOT_ASCII.sub(_escaped, json.dumps(kept, ensure_ascii=False, default=datetime.isoformat))


def _escaped(match: re.Match[str]) -> str:
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in match[0])
