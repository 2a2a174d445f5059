"""What a model is told of the tools that it is not sent: which services there are, and what each is for."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from agents.runtime.tools import OfferedTool

INTRODUCTION = (
    "You have more tools than you are shown. To use one, get its definition with find_tools, "
    "then call it with use_tool. They belong to these services:"
)
_CHARS_PER_TOKEN = 4
_FEWEST_NAMES = 2


def directory_of(hidden: Sequence[OfferedTool], purposes: Mapping[str, str], room_tokens: int) -> str:
    """Names say most for their cost, and give the words to search by. Services share the room for them evenly."""
    names: dict[str, list[str]] = defaultdict(list)
    for tool in hidden:
        names[tool.service].append(tool.offered_name)
    room_chars, shown = room_tokens * _CHARS_PER_TOKEN, {}
    for done, service in enumerate(sorted(names, key=lambda service: len(names[service]))):
        shown[service] = _sample(sorted(names[service]), room_chars // (len(names) - done))
        room_chars -= len(", ".join(shown[service]))
    lines = [INTRODUCTION]
    for service, own in names.items():
        purpose = f" ({purposes[service]})" if purposes.get(service) else ""
        more = f" and {len(own) - len(shown[service])} more" if len(own) > len(shown[service]) else ""
        lines.append(f"- {service}{purpose}: {', '.join(shown[service])}{more}")
    return "\n".join(lines)


def _sample(names: list[str], room_chars: int) -> list[str]:
    """Spread over the list, whose first names would all be alike."""
    count = math.floor(len(names) * room_chars / len(", ".join(names)))
    count = min(max(count, _FEWEST_NAMES), len(names))
    return [names[place * len(names) // count] for place in range(count)]
