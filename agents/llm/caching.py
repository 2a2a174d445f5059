"""Asking for a provider's cache of prompts, where it is not used unasked."""

from typing import Any

from django.utils.crypto import salted_hmac

from agents.llm.presets import Quirks
from agents.llm.wire import Wire
from agents.runtime.model import Prompt, UserMessage


def cache_parameters(prompt: Prompt, model: str, wire: Wire, quirks: Quirks) -> dict[str, Any]:
    """Defaults. A config's own parameter of the same name replaces one, and `null` leaves it out."""
    messages = prompt.messages
    if not messages:
        return {}
    first = messages[0]
    # Writing to a cache costs extra, which is lost on a lone question that nothing will follow.
    may_go_on = len(messages) > 1 or prompt.tools or (isinstance(first, UserMessage) and first.id)
    parameters: dict[str, Any] = {}
    if may_go_on and (wire.takes_cache_control or model.startswith(quirks.cache_control_for)):
        parameters["cache_control"] = {"type": "ephemeral"}  # the provider marks the end, so no message changes
    if quirks.takes_cache_key:
        # Requests with one key go to one machine. It is made of what they begin with, so it says nothing of the user.
        opening = f"{prompt.system}\n{first.text[:1000] if may_go_on else ''}".encode(errors="replace")
        parameters["prompt_cache_key"] = salted_hmac(__name__, opening, algorithm="sha256").hexdigest()[:32]
    return parameters
