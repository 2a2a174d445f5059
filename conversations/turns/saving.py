"""The writes of a running turn. Each is one transaction, and counts only while its owner token does."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from django.db import connection
from django.db.models.functions import Now

from agents.parts import Part, ToolEnded, ToolStarted, dump_parts
from agents.reply import Reply, merged
from conversations.models import Answer, Checkpoint, Message, Status, ToolRun, Turn
from conversations.positions import extent
from conversations.turns.job import Ending, Job

Verdict = Literal["go_on", "stop", "lost"]


@dataclass(frozen=True)
class Unsaved:
    job: Job
    start: int
    parts: list[Part]

    @property
    def end(self) -> int:
        return self.start + extent(self.parts)


def save_progress(batch: Sequence[Unsaved]) -> list[Verdict]:
    """Save new parts, renew heartbeats, and say for each turn whether it should go on."""
    rows = _lock([each.job for each in batch])
    verdicts: list[Verdict] = []
    checkpoints = []
    for each in batch:
        row = rows.get(each.job.owner)
        verdicts.append(_verdict(each.job, row))
        if row and each.parts:
            _record_tool_runs(each.job, each.parts)
            if row.message_id:
                parts = dump_parts(merged(each.parts))
                checkpoints.append(Checkpoint(message_id=row.message_id, start=each.start, end=each.end, parts=parts))
    Checkpoint.objects.bulk_create(checkpoints)
    # This also takes back a turn that was marked interrupted while its owner was only stalled.
    Turn.objects.filter(pk__in=[row.turn_id for row in rows.values()]).update(
        heartbeat_at=Now(), status=Status.RUNNING, error=""
    )
    return verdicts


def save_ending(unsaved: Unsaved, ending: Ending) -> Ending | None:
    """Commit the whole reply, and return how it ended. None means that the turn is no longer ours."""
    job = unsaved.job
    row = _lock([job]).get(job.owner)
    if not row:
        return None
    reply = Reply(job.reply.parts)
    if ending.status == Status.AWAITING_APPROVAL and _verdict(job, row) == "stop":
        ending = Ending(Status.STOPPED)
        reply.close_calls()
    _record_tool_runs(job, unsaved.parts)
    if row.message_id:
        Message(pk=row.message_id).store(reply.parts)
        if reply.calls:
            Answer.objects.filter(message=row.message_id).delete()
    Turn.objects.filter(pk=job.turn_id).update(
        status=ending.status, error=ending.error, error_detail=ending.detail, owner=None, **reply.usage
    )
    return ending


@dataclass(frozen=True)
class _Row:
    turn_id: int
    message_id: int | None
    stop_requested: bool
    user_is_active: bool | None


def _lock(jobs: Sequence[Job]) -> dict[uuid.UUID, _Row]:
    """Lock the turns that these jobs still own."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            # A process that freezes right here must not keep others from taking its turns over.
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '8s'")
    owners = {job.owner for job in jobs}
    turns = Turn.objects.filter(pk__in=[job.turn_id for job in jobs]).order_by("pk")
    found = turns.select_for_update(of=["self"], no_key=True).values_list(
        "owner", "pk", "message", "stop_requested", "user__is_active"
    )
    return {row[0]: _Row(*row[1:]) for row in found if row[0] in owners}


def _verdict(job: Job, row: _Row | None) -> Verdict:
    if not row:
        return "lost"
    chat_was_deleted = row.message_id != job.message_id
    return "stop" if row.stop_requested or chat_was_deleted or not row.user_is_active else "go_on"


def _record_tool_runs(job: Job, parts: list[Part]) -> None:
    calls = {part.call_id: job.reply.calls[part.call_id] for part in parts if isinstance(part, ToolStarted | ToolEnded)}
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
        if call.started
    ]
    if runs:
        ToolRun.objects.bulk_create(
            runs, update_conflicts=True, unique_fields=["turn", "call_id"], update_fields=["outcome", "duration_ms"]
        )
