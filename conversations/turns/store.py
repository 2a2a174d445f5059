"""The writes of a running turn. Each is one transaction, and counts only while its owner token does."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from django.db import connection, transaction
from django.db.models import CharField, QuerySet
from django.db.models.functions import Coalesce, Now

from agents.runtime.parts import (
    Part,
    QuestionAsked,
    RoundRecord,
    ToolEnded,
    ToolPostponed,
    ToolRequeued,
    ToolStarted,
    dump_parts,
)
from agents.runtime.positions import extent
from agents.runtime.reply import Reply, merged
from chatproject.core import prepared
from chatproject.core.database import OUTAGES, transact
from chatproject.core.inserts import Insert
from conversations.audit.calls import Origin, record_calls, record_late_results
from conversations.models import Answer, Checkpoint, Message, Round, Status, ToolRun, Turn, signals
from conversations.turns.job import Ending, Job
from conversations.turns.requests import open_requests
from conversations.usage import ledger, sent

logger = logging.getLogger(__name__)

T = TypeVar("T")
Verdict = Literal["go_on", "stop", "lost"]

# A stateless turn saves no text to estimate from after a crash, so its round is updated as it grows by this much.
METERED_CHARS = 1000
OUTAGE_SECONDS = 600  # how long a turn waits for the database to come back

_insert_checkpoints = Insert(Checkpoint)
_insert_tool_runs = Insert(ToolRun, unique_fields=["turn", "call_id"], update_fields=["outcome", "duration_ms"])


@dataclass(frozen=True)
class Unsaved:
    job: Job
    index: int  # of its first part in the reply
    start: int  # that part's position
    parts: list[Part]

    @property
    def end(self) -> int:
        return self.start + extent(self.parts)


class Writer:
    """Knows how much of a running reply is saved, and saves the rest, however long the database is away."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._saved_count, self._saved_extent = len(job.reply.parts), extent(job.reply.parts)

    def unsaved(self, count: int | None = None) -> Unsaved:
        """What is not saved of the reply's first `count` parts, or of all."""
        parts = self._job.reply.parts[self._saved_count : count]
        return Unsaved(self._job, self._saved_count, self._saved_extent, parts)

    def note_saved(self, saved: Unsaved) -> None:
        """A checkpoint can report after a later write has."""
        if (count := saved.index + len(saved.parts)) > self._saved_count:
            self._saved_count, self._saved_extent = count, saved.end

    async def save(self) -> Verdict:
        unsaved = self.unsaved()
        (verdict,) = await _through_outages(save_progress, [unsaved])
        self.note_saved(unsaved)
        return verdict

    async def end(self, ending: Ending, requests: Sequence[sent.Request] = ()) -> Ending | None:
        return await _through_outages(save_ending, self.unsaved(), ending, requests)


async def _through_outages(write: Callable[..., T], *args: Any) -> T:
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return await transact(write, *args)
        except OUTAGES:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.5)


def save_progress(batch: Sequence[Unsaved]) -> list[Verdict]:
    """Save new parts, renew heartbeats, and say for each turn whether it should go on."""
    rows = lock_turns([each.job for each in batch])
    verdicts: list[Verdict] = []
    checkpoints, rounds = [], []
    for each in batch:
        row = rows.get(each.job.owner)
        verdicts.append(_verdict(each.job, row))
        if row and each.parts:
            _record_tool_runs(each.job, each.parts)
            _audit(each.job, each.parts)
            if any(isinstance(part, ToolStarted | ToolEnded) for part in each.parts):
                _keep_handover(each.job, row, is_complete=False)
            rounds += _changed_rounds(each, row)
            if row.message_id:
                parts = dump_parts(merged(each.parts))
                checkpoints.append(Checkpoint(message_id=row.message_id, start=each.start, end=each.end, parts=parts))
    _insert_checkpoints(checkpoints)
    ledger.record(rounds)
    _renew({row.turn_id for row in rows.values()})
    return verdicts


@prepared.Update
def _renew(turn_ids: set[int]) -> tuple[QuerySet[Turn], dict[str, Any]]:
    """This also takes back a turn that was marked interrupted while its owner was only stalled."""
    return Turn.objects.filter(pk__in=turn_ids), {"heartbeat_at": Now(), "status": Status.RUNNING, "error": ""}


def save_ending(unsaved: Unsaved, ending: Ending, requests: Sequence[sent.Request] = ()) -> Ending | None:
    """Commit the whole reply, and return how it ended. None means that the turn is no longer ours."""
    job = unsaved.job
    row = lock_turns([job]).get(job.owner)
    if not row:  # perhaps an earlier try did commit, and only the database's answer was lost
        record_late_results(job.turn_id, job.reply)
        ended = Turn.objects.filter(pk=job.turn_id, started_at=job.started_at, owner=None).first()
        return Ending.of(ended) if ended else None
    reply = Reply(job.reply.parts)
    was_deleted = row.message_id != job.message_id or row.user_id is None
    # Nobody would answer the request for approval, and an error's detail would outlive the chat or user that it quotes.
    if was_deleted or (ending.status == Status.AWAITING_APPROVAL and _verdict(job, row) == "stop"):
        ending = Ending(Status.STOPPED)
        reply.close_calls()
    _record_tool_runs(job, unsaved.parts)
    _audit(job, unsaved.parts)
    _keep_handover(job, row, is_complete=ending.status == Status.COMPLETE)
    if row.message_id:
        Message(pk=row.message_id).store(reply.parts)
        if any(isinstance(part, QuestionAsked) for part in reply.parts):
            Answer.objects.filter(message=row.message_id).delete()
        if requests:
            _keep_requests(job, requests)
    if ending.status == Status.AWAITING_APPROVAL:
        open_requests(job.turn_id, reply)
    close_turn(job.turn_id, ending, [row.round(part) for part in reply.rounds], reply=reply)
    return ending


def _keep_requests(job: Job, requests: Sequence[sent.Request]) -> None:
    try:
        with transaction.atomic():
            sent.store(requests)
    except OUTAGES:
        raise
    except Exception:  # the reply matters more than this record of it
        logger.exception("The requests of turn %s could not be kept", job.turn_id)


def close_turn(
    turn_id: int, ending: Ending, rounds: Sequence[Round], owner: uuid.UUID | None = None, *, reply: Reply
) -> None:
    """The last write of an attempt. Call it with the turn locked. An `owner` may still take the turn back."""
    ledger.close(rounds)
    tokens = sum(each.prompt_tokens for each in rounds), sum(each.completion_tokens for each in rounds)
    last_writer = next((each.llm for each in reversed(rounds) if each.completion_tokens), None)
    _update_turn(turn_id, last_writer, ending.status, ending.error, ending.detail, owner, *tokens)
    if ending.status != Status.AWAITING_APPROVAL:
        signals.turn_ended.send(Turn, turn_id=turn_id, ending=ending, reply=reply)
    elif reply.waiting_calls:
        signals.turn_waits.send(Turn, turn_id=turn_id, reply=reply)


@prepared.Update
def _update_turn(turn_id: int, llm: str, *values: Any) -> tuple[QuerySet[Turn], dict[str, Any]]:
    names = "status", "error", "error_detail", "owner", "prompt_tokens", "completion_tokens"
    changes = dict(zip(names, values, strict=True))
    return Turn.objects.filter(pk=turn_id), changes | {"llm": Coalesce(llm, "llm", output_field=CharField())}


@dataclass(frozen=True)
class _Row:
    turn_id: int
    message_id: int | None
    stop_requested: bool
    user_is_active: bool | None
    user_id: int | None
    runner_id: int | None  # see `User.payer_id`
    agent_id: int | None

    def round(self, part: RoundRecord) -> Round:
        return ledger.as_row(part, self.turn_id, self.runner_id or self.user_id, self.agent_id)


def lock_turns(jobs: Sequence[Job]) -> dict[uuid.UUID, _Row]:
    """Lock the turns that these jobs still own."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            # A process that freezes right here must not keep others from taking its turns over.
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '8s'")
    owners = {job.owner for job in jobs}
    found = _locked_turns.all({job.turn_id for job in jobs})
    return {row[0]: _Row(*row[1:]) for row in found if row[0] in owners}


@prepared.Select
def _locked_turns(turn_ids: set[int]) -> QuerySet[Turn, Any]:
    turns = Turn.objects.filter(pk__in=turn_ids).order_by("pk").select_for_update(of=["self"], no_key=True)
    of_user = "user__is_active", "user", "user__runner"
    return turns.values_list("owner", "pk", "message", "stop_requested", *of_user, "agent")


def _verdict(job: Job, row: _Row | None) -> Verdict:
    if not row:
        return "lost"
    chat_was_deleted = row.message_id != job.message_id
    return "stop" if row.stop_requested or chat_was_deleted or not row.user_is_active else "go_on"


def _changed_rounds(unsaved: Unsaved, row: _Row) -> list[Round]:
    numbers = {part.number for part in unsaved.parts if isinstance(part, RoundRecord)}
    if not row.message_id and unsaved.start // METERED_CHARS < unsaved.end // METERED_CHARS:
        return [row.round(part) for part in unsaved.job.reply.rounds]
    return [row.round(part) for part in unsaved.job.reply.rounds if part.number in numbers] if numbers else []


def _audit(job: Job, parts: list[Part]) -> None:
    if job.reply.calls and not job.stand_in:  # a script that replays recordings calls nothing
        record_calls(Origin(job.caller.user, job.agent, job.source, job.turn_id, job.session_id), job.reply, parts)


def _keep_handover(job: Job, row: _Row, is_complete: bool) -> None:
    if not (job.client_history and job.reply.calls and row.user_id and row.agent_id):
        return
    reply = Reply(job.reply.parts[:])  # the turn goes on in another thread
    if handover := job.client_history.carrier.row(reply, is_complete, job.long_results, job.images):
        handover.user_id, handover.agent_id = row.user_id, row.agent_id
        handover.save()


def _record_tool_runs(job: Job, parts: list[Part]) -> None:
    steps = [part for part in parts if isinstance(part, ToolStarted | ToolPostponed | ToolEnded)]
    calls = {part.call_id: job.reply.calls[part.call_id] for part in steps}
    requeued = {part.call_id for part in parts if isinstance(part, ToolRequeued)}  # "skipped" until they start again
    runs = [
        ToolRun(
            turn_id=job.turn_id,
            call_id=call.id,
            service=call.request.service,
            name=call.request.name,
            outcome=call.ending().outcome,
            duration_ms=call.ending().duration_ms,
        )
        for call in calls.values()
        if call.started or call.postponements or call.id in requeued
    ]
    _insert_tool_runs(runs)
