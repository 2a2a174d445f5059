"""The records of tool calls: one for each that may change something or needed approval, rewritten as it goes on.

It is committed with the call's start, as "unknown", and only then is the call sent. So a crash can cost the outcome,
and never the record.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone

from agents.models import PersonalKey
from agents.placeholders import KEY, names_in_config
from agents.runtime.parts import ApprovalDecided, ApprovalRequested, Part, ToolEnded, ToolPostponed, ToolStarted
from agents.runtime.reply import Call, Reply
from agents.runtime.snapshots import AgentSnapshot
from agents.tools.secret_values import secrets_of
from chatproject.accounts.models import User
from chatproject.core import prepared
from chatproject.core.inserts import Insert
from conversations.audit.records import as_subject, unsaved_record
from conversations.audit.values import MIN_KEY_CHARS, kept_arguments
from conversations.models import AuditRecord, Message, Source, Trigger, signals
from conversations.models.audit import NAME_SEPARATOR, Decider, Kind, Outcome

_DECIDERS = {
    "owner": Decider.OWNER,
    "withdrawn": Decider.OWNER,
    "approver": Decider.APPROVER,
    "allowance": Decider.ALLOWANCE,
    "nobody_to_ask": Decider.NOBODY,
    "no_approvers": Decider.NOBODY,
}
_DENIALS = {"withdrawn": Outcome.WITHDRAWN, "expired": Outcome.EXPIRED, "lapsed": Outcome.EXPIRED}
_Step = ApprovalRequested | ApprovalDecided | ToolStarted | ToolPostponed | ToolEnded
_PROGRESS = ["at", "outcome", "decided_by", "decided_as", "details"]
_insert = Insert(AuditRecord, unique_fields=["turn_id", "call_id"], update_fields=[*_PROGRESS, "agent_version"])


@dataclass(frozen=True)
class Origin:
    """The turn that makes the calls."""

    user: User
    agent: AgentSnapshot
    source: str
    turn_id: int
    session_id: int | None


def record_calls(origin: Origin, reply: Reply, parts: list[Part]) -> None:
    """Bring the records up to date with these new parts, in the transaction that saves them. Safe to repeat."""
    steps = [part for part in parts if isinstance(part, _Step)]
    calls = {part.call_id: call for part in steps if _is_recorded(call := reply.calls[part.call_id])}
    may_be_new = {part.call_id for part in steps if not isinstance(part, ToolEnded)}
    if whole := [call for call in calls.values() if call.id in may_be_new]:
        secrets, own_keys, facts = _known_secrets(origin.agent), _own_keys(origin), _facts_of(origin)
        _insert([_record_of(call, facts, kept_arguments(call.request.arguments, secrets, own_keys)) for call in whole])
    for call in (call for call in calls.values() if call.id not in may_be_new):
        if call.started:
            _set_outcome(origin.turn_id, call.id, _outcome(call), timezone.now())
        elif call.approved is not False:  # a denial was the end of it already
            _update(origin.turn_id, call, origin.source)


def record_late_results(turn_id: int, reply: Reply) -> None:
    """For a process that has lost its turn. It can save nothing of the reply, but it knows what its calls came to."""
    for call in reply.calls.values():
        if call.started and _is_recorded(call) and call.state in ("ok", "error"):
            unknown = AuditRecord.objects.filter(turn_id=turn_id, call_id=call.id, outcome=Outcome.UNKNOWN)
            unknown.update(outcome=call.state, at=timezone.now())


@receiver(signals.call_decided)
def _record_decision(message: Message, decision: ApprovalDecided, **kwargs: Any) -> None:
    _update(message.turn.pk, message.reply.calls[decision.call_id], message.turn.source, decided_at=timezone.now())


@receiver(signals.turn_abandoned)
def _record_abandoned_calls(turn_id: int, **kwargs: Any) -> None:
    _waiting(turn_id).update(outcome=Outcome.ABANDONED, at=timezone.now())


@receiver(signals.turn_ended)
def _record_unrun_calls(turn_id: int, reply: Reply, **kwargs: Any) -> None:
    """A turn can also end without the task that ran it, as after a crash."""
    for call in reply.calls.values():
        if _is_recorded(call) and not call.started and call.approved is not False:
            _waiting(turn_id).filter(call_id=call.id).update(outcome=_unrun_outcome(call), at=timezone.now())


def _waiting(turn_id: int) -> QuerySet[AuditRecord]:
    return AuditRecord.objects.filter(turn_id=turn_id, outcome=Outcome.WAITING)


def _is_recorded(call: Call) -> bool:
    was_tried = call.started or call.postponements > 0
    return call.asked or bool(call.decisions) or (was_tried and not call.request.read_only)


def _known_secrets(agent: AgentSnapshot) -> set[str]:
    """Those of all its services, since a model can carry one from a result into another service's call."""
    secrets = {secret for service in agent.services for secret in secrets_of(service)}
    return secrets | {llm.api_key for llm in agent.llm.with_fallbacks if len(llm.api_key) >= MIN_KEY_CHARS}


def _own_keys(origin: Origin) -> list[str]:
    services = [service.id for service in origin.agent.services if KEY in names_in_config(service.config)]
    if not services:
        return []
    return list(PersonalKey.objects.filter(user=origin.user.pk, service__in=services).values_list("value", flat=True))


def _facts_of(origin: Origin) -> dict[str, Any]:
    """What all the records of a turn say."""
    facts = {
        "user_id": origin.user.pk,
        "user": origin.user.username,
        "via": origin.source,
        "agent": origin.agent.slug,
        "agent_version": origin.agent.version or "",
        "session_id": origin.session_id,
        "turn_id": origin.turn_id,
    }
    if origin.user.runner_id:  # a script runs as a member of a group, and its person answers for that
        runner = User.objects.filter(pk=origin.user.runner_id)
        facts["affected_user"] = runner.values_list("username", flat=True).first() or ""
    if origin.source == Source.TRIGGER and (trigger := Trigger.objects.filter(runs__turn=origin.turn_id).first()):
        facts |= as_subject(trigger)  # someone else may have written its prompt
    return facts


def _record_of(call: Call, facts: dict[str, Any], arguments: Any) -> AuditRecord:
    progress = _progress(call, facts["via"])
    return unsaved_record(
        kind=Kind.CALL,
        service=call.request.service,
        tool=call.request.name,
        arguments=arguments,
        requested_at=progress["at"],
        decided_at=progress["at"] if call.decisions else None,
        call_id=call.id,
        **facts,
        **progress,
    )


def _update(turn_id: int, call: Call, source: str, **more: Any) -> None:
    fitted = unsaved_record(**_progress(call, source))
    values = {name: getattr(fitted, name) for name in _PROGRESS}
    AuditRecord.objects.filter(turn_id=turn_id, call_id=call.id).update(**values, **more)


@prepared.Update
def _set_outcome(turn_id: int, call_id: str, outcome: str, now: datetime) -> tuple[QuerySet, dict[str, Any]]:
    return AuditRecord.objects.filter(turn_id=turn_id, call_id=call_id), {"outcome": outcome, "at": now}


def _progress(call: Call, source: str) -> dict[str, Any]:
    # A denial is its author's alone. The details have the approvals that came before it.
    deciding = call.decisions[-1:] if call.approved is False else call.decisions
    overruled = [decision.by for decision in call.decisions if decision.approvers and decision not in deciding]
    details = {
        "approved_earlier_by": NAME_SEPARATOR.join(dict.fromkeys(overruled)),
        "waits_for": [group.name for group in call.waits_for],
        "decisions": [_described(decision) for decision in call.decisions if decision.approvers or decision.reason],
        "why_not_run": call.end.result if call.end and call.state == "skipped" and not call.started else "",
    }
    return {
        "at": timezone.now(),
        "outcome": _outcome(call),
        "decided_by": NAME_SEPARATOR.join(dict.fromkeys(decision.by for decision in deciding if decision.by)),
        "decided_as": _decider(call, source),
        "details": {name: value for name, value in details.items() if value},
    }


def _described(decision: ApprovalDecided) -> dict[str, Any]:
    optional = {"by": decision.by, "for": [group.name for group in decision.approvers], "reason": decision.reason}
    return {"approved": decision.approved} | {name: value for name, value in optional.items() if value}


def _decider(call: Call, source: str) -> str:
    if not call.decisions:
        return ""
    decision = call.decisions[-1]
    if decision.how:
        return _DECIDERS.get(decision.how, "")
    if call.asked:  # an earlier release stored it
        return Decider.OWNER
    return Decider.LIST if decision.approved or source == Source.SCRIPT else Decider.NOBODY


def _outcome(call: Call) -> str:
    if call.started:
        return call.end.outcome if call.end else Outcome.UNKNOWN
    if call.approved is False:
        return _DENIALS.get(call.decisions[-1].how, Outcome.DENIED)
    return _unrun_outcome(call) if call.end else Outcome.WAITING


def _unrun_outcome(call: Call) -> str:
    return Outcome.SKIPPED if call.approved else Outcome.ABANDONED
