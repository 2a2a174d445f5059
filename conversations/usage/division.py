"""How a request divides among the system prompt, tools, history and results."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from agents.llm.wire import SentView
from agents.runtime.addresses import texts_in
from agents.runtime.tokens import IMAGE_TOKENS, estimate_tokens

_STORED_IMAGE = re.compile(r"(data:[\w/+.-]+;base64,)?\[\d+ characters\]")
# Keys, and values that a model does not read as text.
_NOT_READ = {"", "type", "role", "signature", "thought_signature", "encrypted_content", "data"}


@dataclass(frozen=True)
class Share:
    label: str
    tokens: int
    percent: int


def division_of(view: SentView, prompt_tokens: int) -> list[Share]:
    """Providers count only the whole. So each part is estimated, and the parts are scaled to that count."""
    system = _tokens(each for each in view.messages if each.get("role") in ("system", "instructions"))
    results = _tokens(view.results)
    estimates = {
        _("System prompt"): system,
        _("Tools"): sum(estimate_tokens(json.dumps(tool, ensure_ascii=False)) for _name, tool in view.tools),
        _("History"): _tokens(view.messages) - system - results,
        _("Tool results"): results,
    }
    whole = sum(estimates.values()) or 1
    scale = (prompt_tokens or whole) / whole
    return [Share(label, round(size * scale), round(100 * size / whole)) for label, size in estimates.items()]


def _tokens(items: Iterable[dict[str, Any]]) -> int:
    tokens = 0
    for item in items:
        for name, text in texts_in(item):
            if _STORED_IMAGE.fullmatch(text):
                tokens += IMAGE_TOKENS
            elif name not in _NOT_READ:
                tokens += estimate_tokens(text)
    return tokens
