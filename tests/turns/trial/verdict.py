"""Compares the ledger, the model's log and the clients' answers with one another, and with the audit record."""

from collections import defaultdict

from conversations.models import Session
from tests.turns.trial.world import OWNER

REFUSALS = {"deny": "denied", "withdraw": "withdrawn", "expire": "expired", "move on": "abandoned"}


def faults(world, audit):
    """`audit` is what `export_audit` printed."""
    records = defaultdict(list)
    for record in audit:
        records[record["arguments"]["entry"]].append(record)
    for stray in world.strays:
        yield f"an effect that nobody asked for: {stray}"
    for story in world.stories.values():
        for fault in _of_start(story):
            yield f"{fault}: {story}"
    for entry, call in world.calls.items():
        record = records[entry][-1] if records[entry] else {}
        for fault in [*_of_effects(call), *_of_decisions(call, record), *_of_records(call, records[entry])]:
            yield f"{fault}: {call.story}, {call.arguments}, {call.attempts}, told {call.told}, on record {record}"


def _of_start(story):
    chats = set(Session.objects.filter(title__regex=rf"^{story.name}( |$)").values_list("pk", flat=True))
    if len(chats | story.promised_chats) != 1 or len(story.openings) > 1 + story.continuations:
        yield "started twice"
    if story.trigger and [run.times for run in story.trigger.runs.all()] != [1]:
        yield "fired twice"


def _of_effects(call):
    if len(call.effects) > 1:
        yield "ran twice"
    if any(arguments != call.arguments for _, arguments in call.effects + call.shown):
        yield "other arguments than the model's"
    for moment, _ in call.effects:
        approved = {each.seat for each in _possible(call) if each.approves and each.sent < moment}
        if not approved >= set(call.seats):
            yield "ran unapproved"
        if any(each.verb in ("deny", "withdraw") for each in _promised(call)):
            yield "ran though it was denied"
    if len(call.told) > 1:
        yield "the model was told two things"
    for result in call.told:
        if "outcome is unknown" not in result and (result == "done") != bool(call.effects):
            yield "the model was told wrong"


def _of_decisions(call, record):
    promised, outcome = _promised(call), record.get("outcome")
    decisions = [each for each in promised if each.verb != "move on"]
    for seat in call.seats:
        if sum(each.seat == seat or each.verb == "withdraw" for each in decisions) > 1:
            yield "decided twice"
    for each in decisions:
        if not each.approves and (outcome, record.get("decided_by")) != (REFUSALS[each.verb], each.by):
            yield "a denial was lost"
        if not each.approves and not any(each.reason in result for result in call.told):
            yield "a denial did not reach the model"
        if each.approves and each.reason not in str(record.get("details")):
            yield "an approval is not on record"
    if any(each.answer == "promised" for each in _allowances(call)) and call.shown:
        yield "an allowance was lost"

    objections = {REFUSALS[each.verb] for each in _possible(call) if not each.approves}
    is_approved = {each.seat for each in promised if each.approves} >= set(call.seats)
    if is_approved:
        objections &= {"abandoned"}  # a new message also ends a reply that has yet to go on
    if "abandoned" in objections:
        objections.add("skipped")
    # A call that is cut off between its record and its effect is not sent again. Nobody could know that this is safe.
    was_cut_off = outcome == "unknown" and any("outcome is unknown" in result for result in call.told)
    if call.attempts and not (call.effects or was_cut_off or outcome in objections):
        yield "an approval was lost"


def _of_records(call, records):
    if len(records) > 1 or (not records and (call.effects or call.shown)):
        yield f"{len(records)} audit records"
    for record in records:
        facts = record["user"], record["tool"], record["arguments"]
        if facts != (call.story.owner.user.username, call.tool, call.arguments):
            yield "the audit record has another call"
        if record["outcome"] == "waiting":
            yield "the audit record still waits"
        if record["outcome"] != "unknown" and (record["outcome"] == "ok") != bool(call.effects):
            yield "the audit record has the wrong outcome"
        if call.effects:
            named = set(filter(None, record["decided_by"].split(", ")))
            approvers = {each.by for each in _possible(call) if each.approves}
            if len(named) != len(call.seats) or not named <= approvers:
                yield "the audit record has the wrong approvers"


def _promised(call):
    return [each for each in call.attempts if each.answer == "promised"]


def _possible(call):
    """A request whose answer was lost may have taken effect."""
    return [each for each in call.attempts + _allowances(call) if each.answer != "refused"]


def _allowances(call):
    """Those that were given at the chat's earlier calls, if one can cover this call."""
    earlier = call.story.calls[: call.story.calls.index(call)] if call.seats == [OWNER] else []
    return [each for other in earlier for each in other.attempts if each.verb == "allow"]
