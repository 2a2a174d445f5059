"""The JSON in an answer. A server that ignores the format leaves a model to its habits."""

import json
import re

from agents.runtime.sources import MARKER

# Also after a sentence that introduces it, but only if nothing follows that could qualify it.
_FENCED = re.compile(r"[^`{\[]*```(?:json)?[ \t]*\n(.*)```([^`]*)", re.DOTALL)


def bare_json(text: str) -> str:
    """As the model wrote it, without a code fence or citations around it. Empty if the text is anything else."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip() + fenced[2]
    try:
        _value, end = json.JSONDecoder(parse_constant=_refuse).raw_decode(text)
    except (ValueError, RecursionError):
        return ""
    return "" if MARKER.sub("", text[end:]).strip() else text[:end]


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")
