"""A tool as its server describes it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agents.runtime.key_order import in_key_order
from agents.runtime.memos import HasMemo
from agents.tools.schemas import provider_schema


@dataclass(frozen=True)
class Definition(HasMemo):
    stored: dict[str, Any]  # {description, input_schema, read_only, closed_world}, as Tool keeps it
    digest: str
    first_format_digest: str = ""  # as version 0.1.0 stored it, which did not cover `closed_world`
    obstacle: str = ""  # a Tool.Obstacle, if the tool cannot be called

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Definition":
        unmarked = {key: value for key, value in stored.items() if key != "closed_world"}
        return cls(stored, _digest(stored), _digest(unmarked))

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return _in_fixed_order(provider_schema(in_key_order(self.stored["input_schema"])))


def _in_fixed_order(schema: Any) -> Any:
    """The same from the server as from PostgreSQL. `required` is a list, so it still has its author's order."""
    if isinstance(schema, list):
        return [_in_fixed_order(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    ordered = {key: _in_fixed_order(schema[key]) for key in schema.keys() & {"items", "anyOf", "additionalProperties"}}
    if "properties" in schema:
        names = dict.fromkeys([*schema.get("required", ()), *sorted(schema["properties"])])
        ordered["properties"] = {name: _in_fixed_order(schema["properties"][name]) for name in names}
    return schema | ordered


def _digest(stored: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


Listing = dict[str, Definition]  # by the server's own names
