"""The parameters that staff add to each request."""

import json
from typing import Any

from django.utils.translation import gettext as _

from agents.llm.presets import Quirks
from agents.llm.values import plain_json

# We write these, or could not read the reply that they lead to.
_RESERVED = frozenset(
    {"model", "messages", "input", "instructions", "tools", "functions", "stream", "n"}
    | {"background", "conversation", "previous_response_id"}
)
_ONLY_WITH_TOOLS = frozenset({"tool_choice", "parallel_tool_calls"})
_OUTPUT_LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens")


def checked_parameters(parameters: Any) -> dict[str, Any]:
    if parameters in (None, ""):
        return {}
    if not isinstance(parameters, dict):
        raise ValueError(_('Parameters must be an object, such as {"temperature": 0.2}.'))
    if reserved := _RESERVED.intersection(parameters):
        names = ", ".join(sorted(reserved))
        raise ValueError(_("The chat sets these itself, so they cannot be parameters: %(names)s.") % {"names": names})
    try:
        return plain_json(json.loads(json.dumps(parameters)))
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(_("Parameters must be plain JSON: %(error)s.") % {"error": error}) from None


def request_parameters(parameters: dict[str, Any], quirks: Quirks, has_tools: bool) -> dict[str, Any]:
    left_out = _RESERVED if has_tools else _RESERVED | _ONLY_WITH_TOOLS
    return {quirks.renames.get(name, name): value for name, value in parameters.items() if name not in left_out}


def output_limit(parameters: dict[str, Any]) -> int | None:
    limits = (parameters.get(name) for name in _OUTPUT_LIMITS)
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)


def prompt_budget(context_tokens: int, parameters: dict[str, Any]) -> int:
    """The part of the context that is left once the reply has room."""
    reply_tokens = output_limit(parameters) or min(context_tokens // 4, 8192)
    return context_tokens - min(max(reply_tokens, context_tokens // 10), context_tokens // 2)
