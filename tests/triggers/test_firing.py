import asyncio
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models import Rule
from chatproject.accounts.joining import join
from chatproject.accounts.models import OutgoingMail, User
from chatproject.core.database import transact
from chatproject.core.deletion import delete_in_batches
from conversations.models import ApprovalRequest, Budget, Session, Trigger, TriggerRun, Turn
from conversations.triggers import actions, firing
from conversations.triggers.firing import fire_due, prepare_due
from conversations.triggers.outcomes import MAX_FAILURES, follow_runs
from conversations.turns import elicitation
from conversations.turns.approvers import decide_request
from tests.support.api import SESSIONS, Chat
from tests.support.provider import calls, fails, finish, says
from tests.triggers.conftest import make_due, outcomes


def test_a_time_fires_once_and_its_user_carries_on_in_the_unread_chat(morning, server, api, provider, settle, mails):
    provider.will(says("Two refunds."))
    make_due(morning)

    async def race():
        await asyncio.gather(*(fire_due() for _ in range(4)))

    server.run(race())
    settle()
    (item,) = api.get(SESSIONS).json()["items"]
    assert item["unread"] and item["title"].startswith("morning · 20")
    assert outcomes(morning) == [("complete", 1)] and mails() == []
    assert Trigger.objects.get().next_at > timezone.now()
    assert not api.patch(f"{SESSIONS}/{item['id']}", json={"unread": False}).json()["unread"]
    assert Chat(api, item["id"], server.url).ask("And then?").ending == "complete"
    assert [each["content"] for each in provider.requests[-1]["messages"][1:3]] == ["List the refunds.", "Two refunds."]


def test_a_crash_before_the_commit_leaves_the_time_due_and_nothing_else(morning, server):
    def crash():
        assert prepare_due(morning.pk).job
        raise ZeroDivisionError

    make_due(morning)
    with pytest.raises(ZeroDivisionError):
        server.run(transact(crash))
    assert Trigger.objects.get().next_at < timezone.now()
    assert not (TriggerRun.objects.exists() or Session.objects.exists() or Turn.objects.exists())


def test_a_run_whose_process_died_is_found_and_fails(morning, server, mails):
    make_due(morning)
    server.run(transact(prepare_due, morning.pk))  # and nothing runs it
    server.run(follow_runs())
    assert outcomes(morning) == [("running", 1)]
    Turn.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
    for _sweep in range(3):
        server.run(follow_runs())
    assert outcomes(morning) == [("failed", 1)] and mails() == ["“morning” has failed"]
    assert "The server stopped" in OutgoingMail.objects.get().body and Turn.objects.get().owner is None


def test_after_downtime_it_runs_once_and_shows_what_was_missed(morning, server, provider, settle):
    provider.will(says("Late."))
    this_hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    Trigger.objects.update(schedule="0 * * * *", next_at=this_hour - timedelta(hours=30))
    server.run(fire_due())
    settle()
    assert outcomes(morning) == [("skipped", 30), ("complete", 1)] and morning.runs.first().due_at == this_hour


def test_times_are_skipped_while_a_run_goes_on(morning, tick, settle, provider, gate, mails):
    provider.will(says("Slow", gate))
    for _time in range(3):
        tick(morning)
    gate.set()
    settle()
    tick(morning)
    settle()
    assert outcomes(morning) == [("complete", 1), ("skipped", 2), ("complete", 1)] and mails() == []


def test_a_call_waits_for_its_user_who_is_told_once(
    morning, tick, settle, server, api, provider, workbench, ledger, mails
):
    book = calls(("book", {"ledger": str(ledger)}))
    provider.will(book, book, says("Booked."))
    chat = Chat(api, tick(morning).session_id, server.url)
    settle()
    tick(morning), tick(morning), settle()
    assert outcomes(morning) == [("awaiting_approval", 1), ("skipped", 2)] and ledger.read_text() == ""
    for _call in range(2):  # the second brings no mail, since they have only just decided the first
        chat.decide(chat.reply()["meta"]["pending_approvals"][0]["call_id"]).finish()
        settle()
    assert outcomes(morning)[0] == ("complete", 1) and ledger.read_text() == "booked\n" * 2
    assert mails() == ["“morning” needs your approval", "“morning” was skipped"]


def test_a_run_obeys_a_rule_and_goes_on_with_its_user_away(
    morning, stranger, tick, settle, server, provider, workbench, mails
):
    Rule.objects.create(service=workbench, tool="add", approvers=stranger.groups.create(name="managers"))
    provider.will(calls(("add", {"a": 1, "b": 2})), says("Three."))
    tick(morning), settle()
    assert mails() == ["“morning” is waiting for approval"] and "managers" in OutgoingMail.objects.get().body
    Session.objects.update(is_unread=False)
    server.run(decide_request(stranger, ApprovalRequest.objects.get().pk, approve=True))
    settle()
    assert outcomes(morning) == [("complete", 1)] and Session.objects.get().is_unread


def test_a_tools_question_does_not_hold_a_run_up(morning, tick, settle, provider, workbench, monkeypatch, mails):
    monkeypatch.setattr(elicitation, "UNWATCHED_ANSWER_SECONDS", 0)
    provider.will(calls(("plan", {})), says("No answer."))
    tick(morning), settle()
    assert "stopped waiting" in morning.runs.get().note and mails() == ["“morning” has run, with a problem"]


@pytest.mark.parametrize("cause", ["is used up", "is not open to owner", "went wrong"])
def test_a_refusal_is_a_failed_run_and_is_mailed(cause, morning, agent, tick, mails, monkeypatch):
    if cause == "is used up":
        Budget.objects.create(name="none", max_tokens=0)
    elif cause == "went wrong":
        monkeypatch.setattr(firing, "prepare_message", lambda request: 1 / 0)
    else:
        agent.everyone = False
        agent.save()
    run = tick(morning)
    assert run.outcome == "failed" and cause in run.note and cause in OutgoingMail.objects.get().body
    assert not Session.objects.exists() and morning.next_at > timezone.now()


def test_a_reply_that_was_cut_short_is_a_failure(morning, tick, settle, provider):
    provider.will(says("Half")[:-2] + finish("length"))
    tick(morning), settle()
    assert morning.runs.values_list("outcome", "note").get() == ("failed", "The model reached its output limit.")


def test_repeated_failure_pauses_it_and_a_success_starts_the_count_anew(morning, owner, tick, settle, provider, mails):
    provider.will(fails(400, "No."), says("Fine."), fails(400, "No."))
    for _time in range(2 + MAX_FAILURES + 1):
        tick(morning), settle()
    morning.refresh_from_db()
    assert (morning.runs.count(), morning.pause, morning.next_at) == (2 + MAX_FAILURES, "failures", None)
    assert mails() == ["“morning” has failed"] * MAX_FAILURES + ["“morning” has failed again, and is paused"]
    actions.resume(owner, morning.pk)
    morning.refresh_from_db()
    assert morning.failures == 0 and morning.next_at > timezone.now()


def test_a_mail_for_every_run_holds_a_link_and_none_of_the_reply(morning, owner, tick, settle, provider, mails):
    provider.will(says("See https://elsewhere.example/?secret"))
    actions.choose_mail(owner, morning.pk, every_run=True)
    run = tick(morning)
    settle(), settle()
    mail = OutgoingMail.objects.get()
    assert mail.path == f"/chats/{run.session_id}/" and "elsewhere" not in mail.body


def test_deleting_the_chat_of_a_run_frees_its_schedule(morning, tick, settle, api, provider, gate, mails):
    provider.will(says("Slow", gate))
    api.delete(f"{SESSIONS}/{tick(morning).session_id}").raise_for_status()
    settle()
    assert outcomes(morning) == [("stopped", 1)] and mails() == []


@pytest.mark.parametrize("with_signal", [True, False])
def test_a_deactivated_users_triggers_stop_and_stay_paused(with_signal, morning, owner, tick):
    User.objects.update(is_active=False)
    if with_signal:
        User.objects.get().save()
    assert tick(morning) is None
    owner.save()
    assert tick(morning) is None and morning.pause == "deactivated"


def test_triggers_follow_a_joined_account_and_go_with_a_deleted_one(
    morning, owner, stranger, root, tick, settle, provider
):
    provider.will(says("Fine."))
    tick(morning), settle()
    join(root.user, stranger, owner)
    assert tick(morning).turn.user == stranger
    settle()
    delete_in_batches(User.objects.filter(pk=stranger.pk))
    assert not Trigger.objects.exists() and not TriggerRun.objects.exists()


def test_old_runs_are_forgotten(morning, agent, tick):
    Budget.objects.create(name="none", max_tokens=0)
    tick(morning)
    TriggerRun.objects.update(started_at=timezone.now() - firing.RUNS_KEPT_FOR)
    assert [tick(morning)] == list(morning.runs.all())


def test_saving_an_object_that_was_read_before_a_run_does_not_bring_its_time_back(morning, server):
    Budget.objects.create(name="none", max_tokens=0)
    make_due(morning)
    stale = Trigger.objects.get()
    server.run(fire_due())
    stale.save()
    assert Trigger.objects.filter(next_at__gt=timezone.now(), failures=1).exists()
