"""The names under which a model sees tools."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from typing import get_args

from agents.runtime.builtins import BuiltinName

MAX_CHARS = 64
_ACCEPTABLE = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{MAX_CHARS - 1}}}")


def offered_names(tools: Collection[tuple[str, str]], taken: Collection[str] = ()) -> dict[tuple[str, str], str]:
    """A distinct, acceptable name for each (service, tool), whatever their order. Each gets the plainest it can."""
    names: dict[tuple[str, str], str] = {}
    for spell in (_plain, _cleaned, _prefixed, _hashed):
        wanted = {tool: spell(*tool) for tool in tools if tool not in names}
        claims = Counter([*wanted.values(), *names.values(), *taken, *get_args(BuiltinName)])
        names |= {tool: name for tool, name in wanted.items() if claims[name] == 1 and _ACCEPTABLE.fullmatch(name)}
    return names


def _plain(service: str, name: str) -> str:
    return name


def _cleaned(service: str, name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")


def _prefixed(service: str, name: str) -> str:
    return f"{_cleaned(service, service)}__{_cleaned(service, name)}"


def _hashed(service: str, name: str) -> str:
    digest = hashlib.sha256(repr((service, name)).encode()).hexdigest()[:10]
    stem = _cleaned(service, name)
    stem = stem if _ACCEPTABLE.match(stem) else f"tool_{stem}"
    return f"{stem[: MAX_CHARS - len(digest) - 1]}_{digest}"
