"""What carries a turn across the requests of a program that runs tools of its own. See docs/api.md.

The program never sees the agent's own calls, so it cannot send them back. They are stored, and the id of each call
that is handed back names the row. Nothing is used up by being read, so any request can be sent again.
"""

import base64
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import get_random_string

from agents.runtime.client_options import CLIENT
from agents.runtime.parts import Part, RoundStarted, ToolRequested, dump_parts, load_parts
from agents.runtime.reply import Reply, merged
from chatproject.core.refusals import TooLarge
from conversations.models import Handover

LIFETIME_DAYS = 7  # after the last request that used it
MAX_EXTRA_CHARS = 5_000_000  # of whole long results and images, in one row. MAX_REPLY_CHARS bounds the rest
MAX_LOADED_CHARS = 50_000_000  # of all the rows of one conversation
_RENEWED_AFTER = timedelta(hours=1)  # so that each request does not write every row again

# Within the 40 characters that OpenAI takes, should the conversation move there. `own` says that the agent ran tools.
_CALL_ID = re.compile(r"call_(own|llm)_([A-Za-z0-9]{20})([A-Za-z0-9]{9})")


@dataclass(frozen=True)
class HandedCall:
    """What the id of a call that was handed back says."""

    key: str
    call_id: str  # in the stored reply
    needs_row: bool  # otherwise the row, if there is one, holds only reasoning

    @classmethod
    def of(cls, public_id: str) -> "HandedCall | None":
        match = _CALL_ID.fullmatch(public_id)
        return cls(match[2], match[3], needs_row=match[1] == "own") if match else None


@dataclass(frozen=True)
class State:
    parts: list[Part]
    long_results: dict[str, str]
    images: dict[str, bytes]


@dataclass(frozen=True)
class Carrier:
    """Where one request's work is kept."""

    follows: str = ""  # as in Handover. Empty if the request begins a turn
    key: str = field(default_factory=lambda: get_random_string(20))
    earlier_try: list[Part] = field(default_factory=list)  # what the same request did when it was sent before

    def public_id(self, reply: Reply, call: ToolRequested) -> str:
        kind = "own" if self.earlier_try or _has_own_calls(reply) else "llm"
        return f"call_{kind}_{self.key}{call.call_id}"

    def parts_to_keep(self, reply: Reply, is_complete: bool) -> list[Part]:
        if is_complete and handed_back(reply):
            has_reasoning = any(
                each.reasoning or each.echo or any(call.echo for call in each.calls) for each in reply.as_messages()
            )
            if self.earlier_try or has_reasoning or _has_own_calls(reply):
                return [*self.earlier_try, *reply.parts]
        elif self.follows and _has_own_calls(reply):  # in case this request comes again
            return [*self.earlier_try, *own_rounds(reply.parts)]
        return []


def handed_back(reply: Reply) -> list[ToolRequested]:
    return [call.request for call in reply.calls.values() if call.request.is_for_client]


def own_rounds(parts: list[Part]) -> list[Part]:
    """Up to the last round in which the agent called a tool of its own."""
    last = max((at for at, part in enumerate(parts) if _is_own_call(part)), default=None)
    if last is None:
        return []
    return parts[: next((at for at in range(last, len(parts)) if isinstance(parts[at], RoundStarted)), None)]


def _is_own_call(part: Part) -> bool:
    return isinstance(part, ToolRequested) and part.service_id != CLIENT


def _has_own_calls(reply: Reply) -> bool:
    return any(_is_own_call(call.request) for call in reply.calls.values())


def keep(carrier: Carrier, user_id: int, agent_id: int, state: State) -> None:
    """Of the long results and images in `state`, those that its parts name and that have room."""
    room = MAX_EXTRA_CHARS
    long_results, images = {}, {}
    for call in Reply(state.parts).calls.values():
        if 0 < len(whole := state.long_results.get(call.id, "")) <= room:
            long_results[call.id] = whole
            room -= len(whole)
        for image in call.ending().images:
            if 0 < len(data := base64.b64encode(state.images.get(image.id, b"")).decode()) <= room:
                images[image.id] = data
                room -= len(data)
    stored = {"parts": dump_parts(merged(state.parts)), "long_results": long_results, "images": images}
    fields = {"user_id": user_id, "agent_id": agent_id, "follows": carrier.follows}
    Handover(key=carrier.key, state=stored, chars=len(json.dumps(stored)), **fields).save()


def load(user_id: int, agent_id: int, keys: Collection[str], follows: Collection[str]) -> dict[str, State]:
    """The rows with these keys, and the newest that follows each of these results, by key or digest."""
    named = _rows(user_id, agent_id).filter(Q(key__in=keys) | Q(follows__in=follows)).order_by("created_at")
    names: dict[str, str] = {}
    sizes: dict[str, int] = {}
    for key, digest, chars in named.values_list("key", "follows", "chars"):
        sizes[key] = chars
        if key in keys:
            names[key] = key
        if digest in follows:
            names[digest] = key
    wanted = set(names.values())
    if sum(sizes[key] for key in wanted) > MAX_LOADED_CHARS:
        raise TooLarge(
            f"The agent's own tool results in this conversation are longer than {MAX_LOADED_CHARS:,} characters. "
            "Leave out its oldest messages."
        )
    states = {key: _state(stored) for key, stored in named.filter(key__in=wanted).values_list("key", "state")}
    return {name: states[key] for name, key in names.items() if key in states}


def renew(user_id: int, agent_id: int, names: Collection[str]) -> None:
    now, used = timezone.now(), _rows(user_id, agent_id).filter(Q(key__in=names) | Q(follows__in=names))
    used.filter(used_at__lt=now - _RENEWED_AFTER).update(used_at=now)


def lifetime() -> timedelta:
    return timedelta(days=min(LIFETIME_DAYS, settings.RETENTION_DAYS or LIFETIME_DAYS))


def expired() -> QuerySet[Handover]:
    return Handover.objects.filter(used_at__lt=timezone.now() - lifetime())


def _rows(user_id: int, agent_id: int) -> QuerySet[Handover]:
    return Handover.objects.filter(user=user_id, agent=agent_id, used_at__gte=timezone.now() - lifetime())


def _state(stored: dict[str, Any]) -> State:
    images = {image_id: base64.b64decode(data) for image_id, data in stored["images"].items()}
    return State(load_parts(stored["parts"]), stored["long_results"], images)
