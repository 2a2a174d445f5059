"""The transaction that starts a program's turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from agents.runtime.snapshots import AgentSnapshot
from chatproject.accounts.models import User
from chatproject.core.refusals import Conflict
from conversations.models import Source, Turn
from conversations.turns.clients.handovers import Handovers
from conversations.turns.clients.history import ClientHistory
from conversations.turns.clients.sent_files import ReadFile, store_sent_file
from conversations.turns.job import Job
from conversations.turns.start import prepare_stateless


@dataclass(frozen=True, kw_only=True)
class ClientRequest:
    user: User
    agent_id: int
    agent: AgentSnapshot
    history: ClientHistory
    files: Mapping[int, Sequence[ReadFile]]  # by the position of their exchange


def prepare_client_turn(request: ClientRequest) -> Job:
    user, history = request.user, request.history
    turn_key = history.carrier.turn_key if history.carrier.brings_results else ""
    job = prepare_stateless(user, request.agent, (), Source.OPENAI, request.agent_id, turn_key)
    rows = Handovers(user.pk, request.agent_id)
    if turn_key:
        # The user's row is locked now. It was not while the history was read, so another request may have added to it.
        others = Turn.objects.alive().filter(user=user, request_key=turn_key).exclude(pk=job.turn_id)
        if others.exists() or rows.chars([turn_key]) != history.stored_chars.get(turn_key, 0):
            raise Conflict("The agent is still working on this turn, for an earlier request. Try again.")
    if history.stored_chars:
        rows.note_used(list(history.stored_chars))
    return replace(
        job,
        history=tuple(history.exchanges),
        client_history=history,
        sent_files={at: [store_sent_file(file, job) for file in files] for at, files in request.files.items()},
        long_results=history.long_results,
        images=history.images,
    )
