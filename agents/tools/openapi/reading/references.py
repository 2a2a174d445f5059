"""Following `$ref` within one document."""

from functools import cache, partial
from typing import Any

from agents.tools.loose_json import as_object
from agents.tools.openapi.reading.problems import Unusable
from agents.tools.schemas import resolve_reference

MAX_STEPS = 20  # ends a circle of references


class References:
    def __init__(self, document: dict[str, Any]) -> None:
        self.target = cache(partial(resolve_reference, document))  # None for one that is not in the document

    def followed(self, node: Any) -> dict[str, Any]:
        """The parameter, body or path that `node` is or refers to. Raises Unusable."""
        found = dict(as_object(node))
        reference = ""
        for _step in range(MAX_STEPS):
            if not isinstance(found.get("$ref"), str):
                return found
            reference = found.pop("$ref")
            target = self.target(reference)
            if not isinstance(target, dict):
                break
            found = target | found
        raise Unusable("reference", reference)
