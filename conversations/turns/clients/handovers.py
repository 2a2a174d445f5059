"""What carries a turn across the requests of a program that runs tools of its own. See docs/api.md.

The program never sees the agent's own calls, so it cannot send them back. Each request stores them in a row, and the
id of each call that is handed back names the turn. One id thus finds all that the agent did in that turn, however the
program trims, repeats or branches its messages.
"""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet, Sum
from django.utils import timezone
from django.utils.crypto import get_random_string, salted_hmac

from agents.runtime.client_options import CLIENT
from agents.runtime.parts import Part, RoundStarted, ToolRequested, dump_parts, load_parts
from agents.runtime.reply import Reply, merged
from chatproject.core.refusals import TooLarge
from conversations.models import Handover

LIFETIME_DAYS = 7  # after the last request that used it
MAX_EXTRA_CHARS = 5_000_000  # of whole long results and images, in one row. MAX_REPLY_CHARS bounds the rest
MAX_LOADED_CHARS = 50_000_000  # of all the rows of one conversation
_RENEWED_AFTER = timedelta(hours=1)  # so that each request does not write every row again

# With `call_` before it, within the 40 characters that OpenAI takes, should the conversation move there.
_CALL_ID = re.compile(r"(own|llm)_([A-Za-z0-9]{20})([A-Za-z0-9]{9})")


def _new_key() -> str:
    return get_random_string(20)


@dataclass(frozen=True)
class HandedCall:
    """What the id of a call that was handed back says."""

    turn_key: str
    call_id: str  # in the stored reply
    needs_row: bool  # the agent had run tools. Otherwise the row, if there is one, holds only reasoning

    @classmethod
    def of(cls, public_id: str) -> "HandedCall | None":
        match = _CALL_ID.search(public_id)  # gateways add prefixes and suffixes
        return cls(match[2], match[3], needs_row=match[1] == "own") if match else None


@dataclass(frozen=True)
class State:
    """What a row holds."""

    reply: Reply
    long_results: dict[str, str]
    images: dict[str, bytes]
    chars: int


@dataclass(frozen=True, kw_only=True)
class Carrier:
    """Where one request's work is kept."""

    question: str  # the user's last message
    turn_key: str = field(default_factory=_new_key)
    brings_results: bool = False
    follows_own_calls: bool = False  # of earlier requests in this turn
    key: str = field(default_factory=_new_key)

    def public_id(self, reply: Reply, call: ToolRequested) -> str:
        kind = "own" if self._rests_on_own_calls(reply) else "llm"
        return f"call_{kind}_{self.turn_key}{call.call_id}"

    def row(
        self, reply: Reply, is_complete: bool, long_results: dict[str, str], images: dict[str, bytes]
    ) -> Handover | None:
        """What a later request will need, if anything. It replaces what this request has stored so far."""
        handed = handed_back(reply) if is_complete else []
        mark = ""
        if handed and self._rests_on_own_calls(reply):
            mark = fingerprint(self.question, handed[0].name, handed[0].arguments)
        elif not (handed and _has_reasoning(reply)):
            reply = own_rounds(reply)
            if not (self.brings_results and reply.calls):  # only results can be told to have come before
                return None
        state = _dumped(reply, long_results, images)
        chars = len(json.dumps(state))
        return Handover(key=self.key, turn_key=self.turn_key, fingerprint=mark, state=state, chars=chars)

    def _rests_on_own_calls(self, reply: Reply) -> bool:
        return self.follows_own_calls or has_own_calls(reply)


def fingerprint(question: str, name: str, arguments: dict[str, Any]) -> str:
    """Of a call that was handed back. It recognises one that returns under another id."""
    return salted_hmac(
        __name__, json.dumps([question, name, arguments], sort_keys=True), algorithm="sha256"
    ).hexdigest()


def handed_back(reply: Reply) -> list[ToolRequested]:
    return [call.request for call in reply.calls.values() if call.request.is_for_client]


def has_own_calls(reply: Reply) -> bool:
    return any(_is_own_call(call.request) for call in reply.calls.values())


def own_rounds(reply: Reply) -> Reply:
    """Up to the last round in which the agent called a tool of its own."""
    parts = reply.parts
    own = [at for at, part in enumerate(parts) if _is_own_call(part)]
    if not own:
        return Reply()
    later_rounds = (at for at in range(own[-1], len(parts)) if isinstance(parts[at], RoundStarted))
    return Reply(parts[: next(later_rounds, None)])


def _is_own_call(part: Part) -> bool:
    return isinstance(part, ToolRequested) and part.service_id != CLIENT


def _has_reasoning(reply: Reply) -> bool:
    return any(each.reasoning or each.echo or any(call.echo for call in each.calls) for each in reply.as_messages())


def _dumped(reply: Reply, long_results: dict[str, str], images: dict[str, bytes]) -> dict[str, Any]:
    """With those of the long results and images that the reply names, as far as they have room."""
    room = MAX_EXTRA_CHARS
    kept_results, kept_images = {}, {}
    for call in reply.calls.values():
        whole = long_results.get(call.id, "")
        if 0 < len(whole) <= room:
            kept_results[call.id] = whole
            room -= len(whole)
        for image in call.ending().images:
            data = base64.b64encode(images.get(image.id, b"")).decode()
            if 0 < len(data) <= room:
                kept_images[image.id] = data
                room -= len(data)
    return {"parts": dump_parts(merged(reply.parts)), "long_results": kept_results, "images": kept_images}


class Handovers:
    """The rows of one user and agent."""

    def __init__(self, user_id: int, agent_id: int) -> None:
        self._user_id, self._agent_id = user_id, agent_id

    @property
    def _rows(self) -> QuerySet[Handover]:
        """Built when it is needed, since most requests have no calls of their own."""
        return Handover.objects.filter(user=self._user_id, agent=self._agent_id)

    def load(self, turn_keys: Collection[str]) -> dict[str, list[State]]:
        """By turn, oldest first."""
        if self.chars(turn_keys) > MAX_LOADED_CHARS:
            raise TooLarge(
                f"The agent's own tool results in this conversation are longer than {MAX_LOADED_CHARS:,} characters. "
                "Leave out its oldest turns."
            )
        states = defaultdict(list)
        for row in self._of(turn_keys).order_by("created_at"):
            images = {image_id: base64.b64decode(data) for image_id, data in row.state["images"].items()}
            reply = Reply(load_parts(row.state["parts"]))
            states[row.turn_key].append(State(reply, row.state["long_results"], images, row.chars))
        return states

    def chars(self, turn_keys: Collection[str]) -> int:
        return self._of(turn_keys).aggregate(chars=Sum("chars", default=0))["chars"]

    def awaits_any(self, fingerprints: Iterable[str]) -> bool:
        """Whether one of these calls was handed back, and has not returned under its id."""
        return self._rows.filter(fingerprint__in=fingerprints, used_at__gte=_cutoff()).exists()

    def note_used(self, turn_keys: Collection[str]) -> None:
        now, used = timezone.now(), self._of(turn_keys)
        used.exclude(fingerprint="", used_at__gte=now - _RENEWED_AFTER).update(fingerprint="", used_at=now)

    def _of(self, turn_keys: Collection[str]) -> QuerySet[Handover]:
        live = self._rows.filter(turn_key__in=turn_keys, used_at__gte=_cutoff())
        return self._rows.filter(turn_key__in=live.values("turn_key"))


def lifetime() -> timedelta:
    return timedelta(days=min(LIFETIME_DAYS, settings.RETENTION_DAYS or LIFETIME_DAYS))


def expired() -> QuerySet[Handover]:
    """A turn's rows go together, since a part of them would pass for the whole."""
    live = Handover.objects.filter(used_at__gte=_cutoff())
    return Handover.objects.filter(used_at__lt=_cutoff()).exclude(turn_key__in=live.values("turn_key"))


def _cutoff() -> datetime:
    return timezone.now() - lifetime()
