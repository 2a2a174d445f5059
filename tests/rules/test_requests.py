import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone, translation

from agents.models import Agent, MCPService, Rule, Tool
from chatproject.accounts.joining import join
from chatproject.accounts.models import User
from chatproject.core.deletion import delete_in_batches
from conversations.models import ApprovalRequest, AuditRecord, Budget, Message
from conversations.turns.approvers import sweep_requests
from tests.rules.conftest import Approver, finished, states
from tests.support.provider import calls, says, tool_results


def test_a_second_person_approves_and_the_turn_goes_on(chat, ask_to_book, boss, ledger):
    ask_to_book()
    assert chat.reply()["meta"]["pending_approvals"][0]["waits_for"] == ["finance"]
    (item,) = boss.inbox()
    shown = item["name"], item["arguments"], item["requested_by"], item["agent"]
    assert shown == ("book", {"ledger": str(ledger), "entry": "big"}, "owner", "helper")
    assert boss.get(f"{chat.url}/messages").status_code == 404
    assert ledger.read_text() == ""
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(boss.answer, [item] * 3)) == [204, 409, 409]
    assert finished(chat)["content"] == "Done."
    assert (ledger.read_text(), boss.inbox()) == ("big\n", [])


def test_only_another_active_member_decides(server, chat, ask_to_book, boss, member_of, owner, finance, ledger):
    outsider, leaver = member_of("outsider"), member_of("leaver", finance)
    User.objects.filter(username__in=["owner", "outsider"]).update(is_superuser=True, is_staff=True)
    owner.groups.add(finance)
    (call_id,) = ask_to_book()
    (item,) = leaver.inbox()
    leaver.user.groups.clear()
    with Approver(server, owner) as requester:
        for nobody in (requester, outsider, leaver):
            assert (nobody.inbox(), nobody.answer(item), nobody.answer(item, False)) == ([], 404, 404)
    assert chat.decide(call_id).status == 403
    remembered = {"call_id": call_id, "approve": True, "remember": True}
    assert chat.api.post(f"{chat.url}/approvals", json=remembered).status_code == 403
    assert (boss.answer(item, "yes"), boss.answer(item, comment="x" * 2001), boss.answer({"id": 2**70})) == (
        400,
        413,
        404,
    )
    User.objects.filter(username="boss").update(is_active=False)
    assert boss.answer(item) == 401
    assert (chat.reply()["status"], ledger.read_text()) == ("awaiting_approval", "")


def test_each_group_must_approve(chat, ask_to_book, boss, member_of, rule, finance, ledger):
    legal, board = Group.objects.create(name="legal"), Group.objects.create(name="board")
    for group in (legal, board, finance):
        Rule.objects.create(service=rule.service, tool="book", approvers=group)
    lawyer = member_of("lawyer", legal, board)
    ask_to_book()
    boss.answer_only()
    assert chat.reply()["meta"]["pending_approvals"][0]["waits_for"] == ["board", "legal"]
    assert ledger.read_text() == ""
    lawyer.answer_only()
    assert (states(finished(chat)), ledger.read_text()) == (["ok"], "big\n")


def test_one_denial_ends_it_and_the_model_learns_why(chat, ask_to_book, boss, member_of, rule, ledger, provider):
    legal = Group.objects.create(name="legal")
    Rule.objects.create(service=rule.service, tool="book", approvers=legal)
    lawyer = member_of("lawyer", legal)
    ask_to_book()
    (item,) = lawyer.inbox()
    boss.answer_only(False, comment="Too {much}")
    assert (states(finished(chat)), lawyer.answer(item), ledger.read_text()) == (["denied"], 409, "")
    assert "boss denied it" in (told := tool_results(provider.requests[-1])[0]) and "Too {much}" in told


@pytest.mark.parametrize("owner_is_last", [True, False])
def test_a_round_waits_for_all_of_its_deciders(chat, ask_to_book, boss, ledger, owner_is_last):
    _, own, _ = ask_to_book("big one", "small", "big two")
    first, second = boss.inbox()
    steps = [lambda: chat.decide(own).finish(), lambda: boss.answer(second), lambda: boss.answer(first, False)]
    for step in reversed(steps) if owner_is_last else steps:
        assert ledger.read_text() == ""
        step()
    assert (states(finished(chat)), ledger.read_text()) == (["denied", "ok", "ok"], "small\nbig two\n")


@pytest.mark.parametrize(("leave", "status"), [("withdraw", 409), ("stop", 409), ("ask", 409), ("delete", 404)])
def test_a_request_ends_with_its_requesters_wish(chat, ask_to_book, boss, ledger, leave, status):
    (call_id,) = ask_to_book()
    (item,) = boss.inbox()
    ways = {"withdraw": lambda: chat.decide(call_id, False).finish(), "delete": lambda: chat.api.delete(chat.url)}
    (ways.get(leave) or getattr(chat, leave))()
    assert (boss.inbox(), boss.answer(item), ledger.read_text()) == ([], status, "")
    assert ApprovalRequest.objects.exists() == (leave != "delete")


def test_an_approval_does_not_outlive_a_stop(chat, ask_to_book, boss, ledger, provider, booking):
    ask_to_book("big", "small")
    boss.answer_only()
    chat.stop()
    provider.will(calls(booking()))
    assert chat.carry_on().ending == "awaiting_approval"
    assert (states(chat.reply()), len(boss.inbox()), ledger.read_text()) == (["skipped", "denied"], 1, "")


def test_a_request_expires(server, chat, ask_to_book, boss, ledger, provider):
    ask_to_book()
    (item,) = boss.inbox()
    server.run(sweep_requests(timezone.now() + timedelta(days=6.9)))
    assert chat.reply()["status"] == "awaiting_approval"
    ApprovalRequest.objects.update(expires_at=timezone.now())
    assert (boss.inbox(), boss.answer(item)) == ([], 409)  # even before a sweep comes by
    server.run(sweep_requests(timezone.now() + timedelta(days=7)))
    assert (states(finished(chat)), ledger.read_text()) == (["denied"], "")
    assert "nobody decided in time" in tool_results(provider.requests[-1])[0]


def test_an_approval_lapses_if_its_round_is_kept_waiting(server, chat, ask_to_book, boss, ledger, provider):
    _, own = ask_to_book("big", "small")
    boss.answer_only()
    decided_at = ApprovalRequest.objects.get().decided_at
    server.run(sweep_requests(decided_at + timedelta(days=6.9)))
    assert Message.objects.get(role="assistant").reply.open_calls[0].approved
    server.run(sweep_requests(decided_at + timedelta(days=7)))
    chat.decide(own).finish()
    assert (states(finished(chat)), ledger.read_text()) == (["denied", "ok"], "small\n")
    assert "lapsed" in tool_results(provider.requests[-1])[0]
    assert AuditRecord.objects.filter(tool="book", outcome="expired").count() == 1


def test_a_renamed_group_still_decides_and_a_deleted_one_denies(
    server, chat, ask_to_book, boss, finance, ledger, provider, booking
):
    ask_to_book()
    finance.name = "money"
    finance.save()
    assert len(boss.inbox()) == 1
    delete_in_batches(Group.objects.all())
    Group.objects.create(name="money").user_set.add(boss.user)
    server.run(sweep_requests())
    assert states(finished(chat)) == ["denied"]
    provider.will(calls(booking()), says("Done."))
    assert "“money”, a group that no longer exists" in chat.ask().of_type("tool_end")[0]["result"]
    assert ledger.read_text() == ""


def test_the_requesters_access_is_checked_again(chat, ask_to_book, boss, ledger):
    ask_to_book()
    Agent.objects.update(everyone=False)
    User.objects.filter(username="owner").update(language="zh-hans")
    boss.answer_only()
    reply = finished(chat)
    assert (reply["status"], states(reply), ledger.read_text()) == ("failed", ["skipped"], "")
    with translation.override("zh-hans"):
        error = translation.gettext("This chat's agent is no longer open to you. You can still read the chat.")
    assert reply["meta"]["error"] == error and not error.isascii()


def test_a_deactivated_requesters_call_never_runs(ask_to_book, boss, owner, ledger):
    ask_to_book()
    (item,) = boss.inbox()
    owner.is_active = False
    owner.save()
    assert (boss.answer(item), ledger.read_text()) == (409, "")


def test_a_tool_that_now_leads_elsewhere_does_not_run(
    chat, ask_to_book, boss, workbench, ledger, provider, monkeypatch
):
    ask_to_book()
    monkeypatch.setitem(sys.modules, "live_workbench", sys.modules[workbench.config["module"]])
    workbench.config["module"] = "live_workbench"
    workbench.save()
    boss.answer_only()
    assert (states(finished(chat)), ledger.read_text()) == (["skipped"], "")
    assert "has changed" in tool_results(provider.requests[-1])[0]


def test_a_tool_whose_definition_has_changed_does_not_run(chat, ask_to_book, boss, ledger, provider):
    ask_to_book()
    message = Message.objects.get(role="assistant")
    (asked,) = (part for part in message.parts if part["kind"] == "tool_requested")
    assert Tool.objects.get(name="book").accepted_digests[0].startswith(asked["tool_identity"][:16])
    asked["tool_identity"] = "0" * 16 + asked["tool_identity"][16:]  # as if it had had another one then
    message.save()
    boss.answer_only()
    assert (states(finished(chat)), ledger.read_text()) == (["skipped"], "")


def test_limits_cost_the_requester_no_decision(chat, ask_to_book, boss, ledger, settings):
    withdrawn, _ = ask_to_book("big one", "big two")
    settings.MAX_TURNS_PER_MINUTE = 1
    Budget.objects.create(name="tiny", max_tokens=1)
    assert chat.decide(withdrawn, False).status == 200
    boss.answer_only()
    reply = finished(chat)
    assert (states(reply), ledger.read_text()) == (["denied", "ok"], "big two\n")
    assert "used up" in reply["meta"]["error"]


def test_joining_two_accounts_voids_what_one_approved_for_the_other(chat, ask_to_book, boss, owner, ledger):
    _, own = ask_to_book("big", "small")
    boss.answer_only()
    join(User.objects.create_superuser("root"), owner, boss.user)
    assert chat.decide(own).status == 409
    assert (chat.reply()["status"], ledger.read_text()) == ("stopped", "")


def test_a_rule_that_is_added_while_the_owner_decides_holds(chat, ask_to_book, boss, ledger):
    (call_id,) = ask_to_book("small")
    Rule.objects.update(when="")
    assert chat.decide(call_id).ending == "awaiting_approval"
    assert (chat.decide(call_id).status, ledger.read_text()) == (403, "")
    boss.answer_only()
    assert states(finished(chat)) == ["ok"]


def test_a_rule_that_is_added_while_an_earlier_call_runs_holds(
    chat, provider, workbench, finance, boss, booking, ledger, tmp_path
):
    MCPService.objects.update(approval="never")
    provider.will(calls(("wait_for", {"path": str(tmp_path / "go")}), booking()), says("Done."))
    stream = chat.send()
    stream.until("tool_start")
    Rule.objects.create(service=workbench, tool="book", approvers=finance)
    (tmp_path / "go").touch()
    assert (stream.ending, ledger.read_text()) == ("awaiting_approval", "")
    boss.answer_only()
    assert states(finished(chat)) == ["ok", "ok"]


def test_a_rule_holds_for_a_read_only_tool_that_is_allowed(chat, provider, workbench, finance):
    MCPService.objects.update(approval="never")
    Rule.objects.create(service=workbench, tool="add", when="a > 500", approvers=finance)
    provider.will(calls(("add", {"a": 5, "b": 1})), calls(("add", {"a": "501", "b": 1})))
    assert chat.ask().ending == "awaiting_approval"
    assert states(chat.reply()) == ["ok"]
