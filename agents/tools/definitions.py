"""A tool as its server describes it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agents.tools.schemas import provider_schema


@dataclass(frozen=True)
class Definition:
    stored: dict[str, Any]  # {description, input_schema, read_only}, as Tool keeps it
    digest: str

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Definition":
        return cls(stored, hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest())

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return provider_schema(self.stored["input_schema"])


Listing = dict[str, Definition]  # by the server's own names
