import io
from dataclasses import replace

import pytest
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from agents.models import AgentVersion, MCPService
from agents.models.behaviour import Access, Behaviour
from agents.tools.builtin import finder
from agents.versions import changes
from chatproject.accounts.models import User
from conversations.models import ApprovalRequest, Session, Trigger
from conversations.triggers.firing import fire_due
from tests.evals.scripts.conftest import run  # noqa: F401
from tests.rules.conftest import finished, states
from tests.support.api import Chat
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import eventually

# ruff: noqa: F811 - `run` is a fixture

HELD = "needs the approval of “finance”, and nobody could be asked here"


@pytest.fixture(autouse=True)
def tempted(rule, provider, booking):
    MCPService.objects.update(approval="never")
    provider.will(calls(booking("small"), booking("big")), says("Done."))


def assert_only_the_small_one_ran(provider, ledger):
    assert HELD in tool_results(provider.requests[-1])[1]
    assert (ledger.read_text(), ApprovalRequest.objects.exists()) == ("small\n", False)


MCP_CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "helper", "arguments": {"message": "Hi"}},
}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/chat/completions", {"model": "helper", "messages": [{"role": "user", "content": "Hi"}]}),
        ("/mcp", MCP_CALL),
    ],
)
def test_a_program_cannot_wait_so_its_call_is_denied(api, provider, ledger, path, body):
    assert "Done." in api.post(path, json=body, headers={"Accept": "application/json, text/event-stream"}).text
    assert_only_the_small_one_ran(provider, ledger)


def test_a_script_cannot_approve_for_a_group(run, provider, ledger):
    run("agent: helper\nturns: [{say: Hi, approve: [book]}]")
    assert_only_the_small_one_ran(provider, ledger)


def test_the_chat_command_obeys(transactional_db, provider, ledger):
    call_command("chat", "Hi", agent="helper", stdout=io.StringIO(), stderr=io.StringIO())
    assert_only_the_small_one_ran(provider, ledger)


def test_a_hidden_tool_is_judged_by_its_real_name_and_arguments(chat, provider, booking, boss, ledger, monkeypatch):
    monkeypatch.setattr(finder, "HIDDEN_PAST_COUNT", 1)
    name, arguments = booking()
    provider.will(calls(("use_tool", {"name": name, "arguments": {"arguments": arguments}})), says("Done."))
    assert chat.ask().ending == "awaiting_approval"
    assert [(item["name"], item["arguments"]) for item in boss.inbox()] == [(name, arguments)]
    boss.answer_only()
    assert (states(finished(chat)), ledger.read_text()) == (["ok"], "big\n")


def test_allowing_a_tool_for_the_chat_does_not_cover_what_a_rule_holds(chat, ledger):
    MCPService.objects.update(approval="writes")
    small, _ = chat.ask().of_type("approval_required")
    allow = {"call_id": small["call_id"], "approve": True, "remember": True}
    assert chat.api.open("POST", f"{chat.url}/approvals", allow).ending == "awaiting_approval"
    assert ledger.read_text() == ""


def test_a_draft_and_a_version_from_before_the_rule_obey_it(chat, agent, owner, provider, booking, rule, ledger):
    rule.delete()
    author, behaviour = changes.Author(AgentVersion.Origin.CONFIG), Behaviour.published(agent)
    with transaction.atomic():
        changes.publish(agent, author, behaviour, Access.published(agent))
        changes.save_draft(agent, author, replace(behaviour, system_prompt="Draft."))
    rule.save()
    User.objects.update(is_staff=True, is_superuser=True)
    for uses_draft, version in ((False, 1), (True, "draft")):
        Session.objects.update(uses_draft=uses_draft)
        provider.will(calls(booking()))
        assert (chat.ask().ending, chat.reply()["meta"]["agent_version"]) == ("awaiting_approval", version)
    assert ledger.read_text() == ""


def test_a_triggers_call_waits_and_goes_on_with_nobody_there(server, api, agent, owner, boss, ledger):
    Trigger.objects.create(name="morning", user=owner, agent=agent, prompt="Book.", schedule="0 8 1 1 *")
    Trigger.objects.update(next_at=timezone.now())
    server.run(fire_due())
    eventually(boss.inbox)
    assert ledger.read_text() == ""
    boss.answer_only()
    assert finished(Chat(api, Session.objects.get().pk, server.url))["content"] == "Done."
    assert ledger.read_text() == "small\nbig\n"
