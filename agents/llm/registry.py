"""The wires, by the `api` of an LLM config. Each is a folder here whose class is a `Wire` (wire.py)."""

from typing import Any

from django.utils.functional import Promise

from agents.llm.anthropic.wire import AnthropicWire
from agents.llm.openai_chat.wire import ChatWire
from agents.llm.openai_responses.wire import ResponsesWire
from agents.llm.wire import SentView, Wire

WIRES: dict[str, Wire] = {
    "chat": ChatWire(),
    "responses": ResponsesWire(),
    "anthropic": AnthropicWire(),
}


def api_choices() -> dict[str, Promise]:
    return {api: wire.label for api, wire in WIRES.items()}


def describe(body: dict[str, Any]) -> SentView:
    """A stored body does not name its wire, and its config may have another by now. The first wire takes any."""
    return next(view for wire in reversed(WIRES.values()) if (view := wire.describe(body)))
