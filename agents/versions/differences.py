"""What changed between two states of an agent, field by field, for people to read."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from agents.models import Agent
from agents.versions.state import Access, Audience, Behaviour, Ref, ServiceChoice

# Comparing takes time in the square of the length. A longer stretch is shown as replaced whole.
MAX_COMPARED = 1000
CONTEXT_LINES = 2
_WORD = re.compile(r"[A-Za-z0-9À-ɏЀ-ӿ]+|.")  # Chinese has no spaces, so it goes by characters


@dataclass(frozen=True)
class Line:
    sign: str  # "+", "-", " ", or "…" for unchanged lines that are left out
    pieces: list[tuple[str, bool]]  # each text, and whether it is the changed part of its line


@dataclass(frozen=True)
class Difference:
    label: str
    lines: list[Line]


def differences(old: Behaviour | Access | None, new: Behaviour | Access) -> list[Difference]:
    found = []
    for field in fields(new):
        before, after = getattr(old, field.name, ""), getattr(new, field.name)
        if before != after and (lines := list(_compare(as_lines(before), as_lines(after)))):
            found.append(Difference(label_of(field.name), lines))
    return found


def label_of(name: str) -> str:
    field: Any = None if name == "audience" else Agent._meta.get_field(name)
    return str(capfirst(field.verbose_name if field else _("who can use it")))


def as_lines(value: Any) -> list[str]:
    match value:
        case bool():
            return [_("Yes") if value else _("No")]
        case Ref():
            return [value.name]
        case ServiceChoice():
            tools = ", ".join(value.tools) or _("all tools")
            return [f"{value.service.name}: {tools}"]
        case Audience():
            return [_("Everyone")] if value.everyone else as_lines(value.groups) or [_("Only superusers")]
        case tuple():
            return [line for each in value for line in as_lines(each)]
    return str(value).split("\n") if value != "" else []


def _compare(old: list[str], new: list[str]) -> Iterator[Line]:
    for is_same, before, after in _stretches(old, new):
        if is_same and len(before) > 2 * CONTEXT_LINES + 1:
            yield from _whole(" ", before[:CONTEXT_LINES])
            yield Line("…", [])
            yield from _whole(" ", before[-CONTEXT_LINES:])
        elif is_same:
            yield from _whole(" ", before)
        elif len(before) == len(after) == 1:
            words = list(_stretches(_WORD.findall(before[0]), _WORD.findall(after[0])))
            yield Line("-", [("".join(gone), not same) for same, gone, _added in words if gone])
            yield Line("+", [("".join(added), not same) for same, _gone, added in words if added])
        else:
            yield from (*_whole("-", before), *_whole("+", after))


def _whole(sign: str, lines: list[str]) -> list[Line]:
    return [Line(sign, [(line, False)]) for line in lines]


def _stretches(old: list[str], new: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    if head:
        yield True, old[:head], new[:head]
    if max(len(before), len(after)) > MAX_COMPARED:
        yield False, before, after
    else:
        for tag, start, end, new_start, new_end in difflib.SequenceMatcher(a=before, b=after).get_opcodes():
            yield tag == "equal", before[start:end], after[new_start:new_end]
    if tail:
        yield True, old[-tail:], new[-tail:]


def _shared_length(old: list[str], new: list[str]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))
